"""Text of the user's that an artifact carries."""

import pickle

import numpy as np
import pytest

import tenon
from support import make_model, node

METADATA = {"größe": "3 x 4\n", "empty": ""}


def relu(shape):
    return make_model([node("Relu", ["x"], ["y"])], {"x": (np.float32, shape)}, ["y"])


def read(model):
    return [model.metadata(key) for key in (*METADATA, "absent")]


@pytest.mark.parametrize("target", ["llvm", "llvm -mcpu=all"])
def test_it_is_saved_with_the_model(tmp_path, target):
    tenon.compile(relu([2]), target=target, metadata=METADATA).save(tmp_path / "model.so")
    assert read(tenon.load(tmp_path / "model.so")) == [*METADATA.values(), None]


def test_a_model_that_waits_for_its_shapes_has_it_too():
    model = tenon.compile(relu(None), target="llvm", metadata=METADATA)
    assert read(pickle.loads(pickle.dumps(model))) == [*METADATA.values(), None]
