"""Pads that arrive at run time make every size a sum of several unknowns, which must not multiply out."""

import subprocess

import numpy as np
import onnx
import pytest

from support import check_model, make_model, node, random


@pytest.mark.parametrize("mode", ["constant", "edge"])
def test_pads_on_every_axis_make_a_small_program(mode, tenon_command, tmp_path):
    feeds = {"x": random(2, 3, 4, 5), "pads": np.array([1, 0, -1, 2, 0, 2, 1, -2])}
    model = make_model([node("Pad", ["x", "pads"], ["y"], mode=mode)], feeds, ["y"])
    check_model(model, feeds)
    onnx.save(model, tmp_path / "model.onnx")
    subprocess.run([tenon_command, "compile", "model.onnx", "-o", "y.so", "--keep-c", "c"], check=True, cwd=tmp_path)
    assert max(path.stat().st_size for path in (tmp_path / "c").iterdir()) < 200_000
