"""Each folder here is named after a pass, and holds IR text beside what it should be after that pass.

A constant written as `data=elided` gets random elements.
"""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tenon
from support import assert_close, assert_matches_file, random

CASES = sorted(Path(__file__).parent.glob("*/*.tir"))
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}/{case.stem}")
SYMBOL_SIZE = 3


def sizes(text):
    return [int(size) if size.isdigit() else SYMBOL_SIZE for size in re.findall(r"\w+", text)]


def with_weights(case, folder):
    def fill(match):
        return f'{match[1]}hex"{random(*sizes(match[2]), seed=match.start()).tobytes().hex()}"'

    path = folder / case.name
    path.write_text(re.sub(r"(float32\[(.*)\] = constant data=)elided", fill, case.read_text()))
    return path


def inputs(case, condition):
    feeds = {}
    for seed, (name, dtype, shape) in enumerate(re.findall(r"^input %(\w+): (\w+)\[(.*)\]", case.read_text(), re.M)):
        values = random(*sizes(shape), seed=seed)
        if dtype == "bool":
            values = np.full(values.shape, condition)
        elif "int" in dtype:
            values = np.asarray(np.abs(values) * 30 + 1)
        feeds[name] = values.astype(dtype)
    return feeds


def print_ir(command, path, *options):
    done = subprocess.run([command, "ir", path, *options], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@each_case
def test_gives_the_expected_text(case, tenon_command, tmp_path):
    text = print_ir(tenon_command, with_weights(case, tmp_path), "--after", case.parent.name)
    assert_matches_file(text, case.with_suffix(".expected"))


@each_case
def test_keeps_the_answers(case, tmp_path):
    path = with_weights(case, tmp_path)
    plain, optimised = (tenon.compile(path, opt_level=level) for level in (0, 3))
    for condition in (False, True):
        feeds = inputs(case, condition)
        actual = optimised.run(feeds)
        for name, expected in plain.run(feeds).items():
            assert_close(actual[name], expected, 1e-5, name)


def test_powers_keep_special_values():
    x = np.array([-np.inf, -2, -0.0, 0, 2, np.inf, np.nan, 1e-30], np.float32)
    outputs = tenon.compile(Path(__file__).parent / "simplify/powers.tir").run({"x": x, "f16": x.astype(np.float16)})
    root = np.array([np.inf, np.nan, 0, 0, np.sqrt(2), np.inf, np.nan, 1e-15], np.float32)
    np.testing.assert_allclose(outputs["root"], root, rtol=1e-6)
    assert not np.signbit(outputs["root"][2])


def test_whole_quotients_stay_whole():
    x = np.array([-41, -82, 47, 94], np.float32)
    outputs = tenon.compile(Path(__file__).parent / "reassociate/delicate.tir").run({"x": x, "c": np.array(True)})
    assert outputs["floor"][:2].tolist() == [1, 2]
    assert outputs["integer"][2:].tolist() == [1, 2]


def test_an_unknown_pass_is_refused_with_the_list(tenon_command):
    command = [tenon_command, "ir", CASES[0], "--after", "layuot"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "no pass named 'layuot'" in done.stderr
    assert "simplify, layout" in done.stderr
