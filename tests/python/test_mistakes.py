"""The first mistakes of someone who comes from ONNX Runtime or PyTorch: each message names the fix."""

import re

import numpy as np
import pytest
from PIL import Image

import tenon
from support import make_model, node, refusal
from tenon._binding.advice import in_python_terms

X = np.zeros((1, 3, 4, 6), np.float32)


def negation(x):
    return make_model([node("Neg", ["x"], ["y"])], {"x": x}, ["y"])


SOURCE = negation(X)


@pytest.fixture(scope="module")
def model():
    return tenon.compile(SOURCE)


@pytest.mark.parametrize(
    ("mistake", "kind", "fix"),
    [
        (lambda model: model.run(None, {"x": X}), TypeError, "model.run(feeds)"),
        (lambda model: model({"x": X}), tenon.TenonError, "model.run(feeds)"),
        (lambda model: model("cat.jpg"), tenon.TenonError, "read the file"),
        (lambda model: model.run([1, 2, 3]), tenon.TenonError, "np.array(values)"),
        (lambda model: model(X[..., :5]), tenon.TenonError, 'shapes={"x": (1, 3, 4, 5)}'),
        (lambda model: model([1, 2, 3]), tenon.TenonError, "reshape the array to float32[1x3x4x6]"),
        (lambda model: model.get_inputs(), AttributeError, "model.inputs"),
        (lambda model: model.to("cuda"), AttributeError, 'target="cuda"'),
        (lambda model: model.on_device("cuda"), TypeError, 'target="cuda"'),
        (lambda model: model.on_device(0), tenon.TenonError, 'target="cuda"'),
        (lambda _: tenon.compile(SOURCE, device="cuda"), TypeError, 'target="cuda"'),
        (lambda _: tenon.load(__file__), tenon.TenonError, "tenon.compile(path)"),
        (lambda _: tenon.load("model.so", device="cuda:0"), TypeError, "the index of a GPU"),
        (lambda _: tenon.compile(SOURCE, providers=["CUDAExecutionProvider"]), TypeError, 'target="cuda"'),
        (lambda _: tenon.compile(SOURCE, optlevel=2), TypeError, "did you mean 'opt_level'?"),
        (lambda _: tenon.compile(SOURCE, shapes=(1, 3, 4, 6)), TypeError, '{"x": (1, 3, 4, 6)}'),
        (lambda _: tenon.compile(SOURCE, threads="4"), TypeError, "threads must be an integer"),
        (lambda _: tenon.check(SOURCE, shaeps={}), TypeError, "did you mean 'shapes'?"),
        (lambda _: tenon.check(SOURCE, threads=2), TypeError, "does not load the model"),
        (lambda _: tenon.InferenceSession("model.onnx"), AttributeError, "tenon.compile(path)"),
    ],
)
def test_the_message_names_the_fix(model, mistake, kind, fix):
    with pytest.raises(kind, match=re.escape(fix)):
        mistake(model)


@pytest.mark.parametrize("x", [X, np.zeros((1, 4, 6, 1), np.float32), np.zeros((4, 6, 3), np.int32)], ids=np.shape)
def test_the_advice_for_a_pil_image_works(x):
    model, image = tenon.compile(negation(x)), Image.new("RGBA", (9, 7))
    recipe = re.search("convert it with (.*), and then", refusal(model, image).help)[1]
    assert model(eval(recipe, {"np": np, "image": image})).shape == x.shape


def test_a_pil_image_of_the_right_shape_is_an_array():
    model = tenon.compile(negation(np.zeros((4, 6, 3), np.int32)))
    assert (model(Image.new("RGB", (6, 4), (1, 2, 3))) == [-1, -2, -3]).all()


@pytest.mark.parametrize(
    ("command", "python"),
    [
        ("use --shape x=batch,-1,3; or not", 'use shapes={"x": ("batch", None, 3)}; or not'),
        ("use --shape a/b:0=5", 'use shapes={"a/b:0": (5,)}'),
        ("add --shape x=SIZES, with", 'add shapes={"x": SIZES}, with'),
        ("--const a=VALUES --const b=VALUES --shape c=()", 'constants={"a": VALUES, "b": VALUES} shapes={"c": ()}'),
        ("supply it in C with --operator", "supply it in C with operators="),
        ("convert 'models--cc/x.pb'", "convert 'models--cc/x.pb'"),
        ("run it with --strip-all-gnu", "run it with --strip-all-gnu"),
    ],
)
def test_advice_names_arguments_and_not_options(command, python):
    assert in_python_terms(command) == python
