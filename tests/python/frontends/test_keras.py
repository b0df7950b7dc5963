"""Keras models, live and from files, against Keras itself. Set KERAS_BACKEND to try another backend."""

import os
import subprocess
from functools import reduce

import numpy as np
import pytest

import tenon
from support import assert_close, random, refusal
from tenon.tvm import relay

pytestmark = pytest.mark.frameworks
os.environ.setdefault("KERAS_BACKEND", "torch")


@pytest.fixture(scope="module")
def keras():
    import keras

    keras.utils.set_random_seed(0)
    return keras


def predict(keras, model, inputs):
    return keras.tree.map_structure(keras.ops.convert_to_numpy, model(inputs, training=False))


@pytest.fixture(scope="module")
def cnn(keras):
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((12, 10, 3), name="image"),
            layers.Conv2D(6, 3, strides=2, padding="same", activation="relu"),
            layers.BatchNormalization(moving_mean_initializer="uniform"),
            layers.LayerNormalization(),
            layers.Flatten(),
            layers.Dropout(0.5),
            layers.Dense(4, name="scores"),
        ]
    )
    return model


@pytest.fixture(scope="module")
def tiny(keras):
    image = keras.Input((6, 5, 3), name="image")
    return keras.Model(image, keras.layers.Conv2D(4, 3, name="features")(image))


def test_a_live_model_takes_any_batch_under_its_own_names(keras, cnn):
    source = tenon.convert(cnn)
    model = tenon.compile(source)
    assert keras.backend.backend() == "jax" or "scores/" in tenon.ir(source)
    assert [str(port) for port in (*model.inputs, *model.outputs)] == [
        "image: float32[batch, 12, 10, 3]",
        "scores: float32[batch, 4]",
    ]
    for batch in (1, 3):
        x = random(batch, 12, 10, 3)
        assert_close(model(x), predict(keras, cnn, x))


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_a_file_is_compiled_in_python_and_explained_by_the_command(keras, tiny, tmp_path, tenon_command, name):
    tiny.save(tmp_path / name)
    x = random(2, 6, 5, 3)
    model = tenon.compile(tmp_path / name, example_inputs=x)
    assert_close(model(x), predict(keras, tiny, x))
    assert refusal(model.save, tmp_path / name).code == "output-is-input"
    result = subprocess.run([tenon_command, "check", tmp_path / name], capture_output=True, text=True)
    assert result.returncode == 1
    assert "Keras" in result.stderr and "--trust" in result.stderr


def test_dicts_are_named_by_their_keys_and_an_unread_input_stays(keras):
    left, right, unread = (keras.Input((3,)) for _ in range(3))
    inputs = {"right": right, "left": left, "unread": unread}

    class Pair(keras.Model):
        def call(self, inputs):
            return {"sum": inputs["left"] + inputs["right"], "left": inputs["left"] - 2 * inputs["right"]}

    pair, feed = Pair(), {name: random(2, 3, seed=seed) for seed, name in enumerate(inputs)}
    expected = predict(keras, pair, feed)
    actual = tenon.compile(pair, example_inputs=feed).run(feed)
    assert list(actual) == ["left:0", "sum"]
    assert_close(actual["left:0"], expected["left"])
    assert_close(actual["sum"], expected["sum"])


def test_a_masked_recurrent_layer_takes_any_batch(keras):
    layers = keras.layers
    words = keras.Sequential([keras.Input((3,), dtype="int32"), layers.Embedding(9, 4, mask_zero=True), layers.LSTM(3)])
    x = np.int32([[1, 5, 0], [8, 0, 0], [2, 3, 4], [7, 7, 1]])
    assert_close(tenon.compile(words)(x), predict(keras, words, x))


def test_an_export_that_holds_for_some_sizes_only_is_refused(keras):
    if keras.backend.backend() != "torch":
        pytest.skip("only this backend lets a layer branch on an open size")

    class ByParity(keras.Layer):
        def call(self, x):
            return x + 1 if x.shape[1] is not None and x.shape[1] % 2 else x - 1

    error = refusal(tenon.compile, keras.Sequential([keras.Input((None,), name="x"), ByParity()]))
    assert error.code == "export-failed"
    assert "only for the sizes" in error.message and "shapes={'x': (1, 128)}" in error.help


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"shapes": {"image": (1, 3, 12, 10)}}, "shape-mismatch", "channels-first: give (1, 12, 10, 3)"),
        ({"example_inputs": random(1, 3, 12, 10)}, "shape-mismatch", "channels-first"),
        ({"shapes": {"image": (12, 10, 3)}}, "rank-mismatch", "batch axis is missing"),
        ({"shapes": {"imag": (1, 12, 10, 3)}}, "unknown-input", "'image'"),
        ({"example_inputs": [random(1), random(1)]}, "invalid-argument", "takes 1"),
        ({"dynamic_shapes": {}}, "invalid-argument", "shapes="),
    ],
)
def test_wrong_arguments(cnn, options, code, words):
    error = refusal(tenon.compile, cnn, **options)
    assert error.code == code and words in str(error)


def test_a_model_that_is_not_built(keras):
    assert "keras.Input" in refusal(tenon.compile, keras.Sequential([keras.layers.Dense(2)])).help


def test_a_stateful_layer_is_refused(keras):
    model = keras.Sequential([keras.Input((2, 3), batch_size=1), keras.layers.GRU(2, stateful=True, name="memory")])
    assert refusal(tenon.compile, model).layer == "memory"


def test_files_that_hold_no_loadable_model(keras, tiny, tmp_path):
    tiny.save_weights(tmp_path / "only.weights.h5")
    assert "load_weights" in refusal(tenon.compile, tmp_path / "only.weights.h5").help

    keras.Sequential([keras.Input((2,)), keras.layers.Lambda(lambda x: x * 2)]).save(tmp_path / "code.keras")
    assert "safe_mode=False" in refusal(tenon.compile, tmp_path / "code.keras").help

    for name in ("cut.keras", "cut.h5"):
        tiny.save(tmp_path / name)
        os.truncate(tmp_path / name, 300)
        assert f"cannot load '{tmp_path / name}'" in refusal(tenon.compile, tmp_path / name).message

    (tmp_path / "pointer.h5").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "Git LFS" in refusal(tenon.compile, tmp_path / "pointer.h5").message
    assert refusal(tenon.compile, tmp_path / "absent.keras").code == "unreadable-file"


def test_a_missing_keras_is_named(python_command, tmp_path):
    (tmp_path / "model.h5").write_bytes(b"\x89HDF")
    script = "import sys, tenon; sys.modules['keras'] = None; tenon.compile('model.h5')"
    result = subprocess.run([*python_command, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "pip install keras" in result.stderr


def test_relay_makes_images_channels_first_unless_told_otherwise(keras, tiny):
    x = random(1, 6, 5, 3)
    y = predict(keras, tiny, x)

    def run(array, name="image", **options):
        mod, params = relay.frontend.from_keras(tiny, **options)
        return relay.create_executor("graph", mod, params=params).evaluate()(**{name: array}).numpy()

    assert_close(run(x.transpose(0, 3, 1, 2), "input_1", shape={"input_1": (1, 3, 6, 5)}), y.transpose(0, 3, 1, 2))
    assert_close(run(x, layout="NHWC"), y)
    assert 'layout="NHWC"' in refusal(run, x, shape={"image": x.shape}).help
    assert "channels-first" in refusal(run, x, shape={"image": (1, 3, 6, 5)}, layout="NHWC").help


def test_relay_orders_tensors_of_three_and_five_axes_as_their_layers_did(keras):
    """Sizes are equal where they can be, so that a wrong order shows only in the numbers."""
    layers = keras.layers
    head = keras.Sequential([keras.Input((2, 2, 4)), layers.Reshape((4, 4)), layers.Softmax()])
    # For each branch: its input's shape, its layers, and whether the input and the output are channels-first.
    branches = [
        ((2, 2, 3), [layers.Conv2D(4, 1), head], True, True),
        ((4, 4), [layers.Reshape((2, 2, 4))], True, True),
        ((3, 3), [lambda x: layers.Dot((1, 2))([x, layers.ReLU()(x)])], True, True),
        ((2, 2, 2, 2), [layers.Softmax()], True, True),
        ((5, 3), [layers.Conv1D(3, 3)], True, True),
        ((5, 3), [layers.Conv1D(3, 3), layers.BatchNormalization()], False, False),
        ((3, 3), [layers.SimpleRNN(3, return_sequences=True), layers.Softmax()], False, False),
        ((9,), [layers.Reshape((3, 3))], False, False),
        ((2, 2, 4), [layers.Reshape((4, 4)), layers.Dense(4)], True, False),
    ]
    inputs = [keras.Input(shape, name=f"x{index}") for index, (shape, *_) in enumerate(branches)]
    outputs = [reduce(lambda x, layer: layer(x), chain, x) for x, (_, chain, *_) in zip(inputs, branches, strict=True)]
    model, xs = keras.Model(inputs, outputs), [random(1, *shape) for shape, *_ in branches]
    fed = [np.moveaxis(x, -1, 1) if first else x for x, (*_, first, _) in zip(xs, branches, strict=True)]
    mod, _ = relay.frontend.from_keras(model, {f"x{index}": x.shape for index, x in enumerate(fed)})
    results = relay.create_executor("graph", mod).evaluate()(*fed)
    for result, y, (*_, first) in zip(results, predict(keras, model, xs), branches, strict=True):
        assert_close(result.numpy(), np.moveaxis(y, -1, 1) if first else y)


def test_relay_swaps_the_weights_of_a_new_model_for_trained_ones(keras):
    """The new model's biases are all equal, which exporters take for one weight."""

    def make():
        layers = keras.layers
        stack = [layers.Conv2D(4, 3), layers.BatchNormalization(), layers.ReLU(6), layers.Flatten()]
        return keras.Sequential([keras.Input((4, 4, 3)), *stack, layers.Dense(5), layers.Dense(5)])

    new, trained, x = make(), make(), random(1, 4, 4, 3)
    trained.set_weights([abs(random(*w.shape, seed=seed)) for seed, w in enumerate(trained.get_weights())])
    mod, own = relay.frontend.from_keras(new, {"x": x.shape}, layout="NHWC")
    _, params = relay.frontend.from_keras(trained, {"x": x.shape}, layout="NHWC")
    assert list(own) == list(params) and all(array.dtype == "float32" and array.shape for array in params.values())
    assert_close(relay.create_executor("graph", mod, params=params).evaluate()(x).numpy(), predict(keras, trained, x))


def test_relay_does_not_guess_the_channels_of_a_square_sequence(keras):
    model, x = keras.Sequential([keras.Input((4, 4)), keras.layers.Conv1D(2, 3)]), random(1, 4, 4)
    assert 'layout="NWC"' in refusal(relay.frontend.from_keras, model, {"x": x.shape}).help
    mod, _ = relay.frontend.from_keras(model, {"x": x.shape}, layout="NWC")
    assert_close(relay.create_executor("graph", mod).evaluate()(x).numpy(), predict(keras, model, x))


def test_recurrent_layers_of_any_direction_length_and_mask(keras):
    layers, x = keras.layers, keras.Input((None, 3))
    masked = layers.Masking()(x)
    results = [
        layers.LSTM(4, go_backwards=True, return_sequences=True, return_state=True)(masked),
        layers.GRU(2, reset_after=False, recurrent_activation="hard_sigmoid", bias_initializer="uniform")(x),
        layers.Bidirectional(layers.GRU(3, return_sequences=True, bias_initializer="uniform"))(masked),
        layers.SimpleRNN(2, "relu", use_bias=False)(masked),
    ]
    model = keras.Model(x, keras.tree.flatten(results))
    compiled = tenon.compile(model, opt_level=0)
    gapped = random(3, 7, 3) * np.array([[0, 1, 1, 0, 1, 0, 0], [1] * 7, [0] * 7], np.float32)[..., None]
    for inputs in (gapped, random(1, 2, 3)):
        for actual, wanted in zip(compiled(inputs), predict(keras, model, inputs), strict=True):
            assert_close(actual, wanted)
