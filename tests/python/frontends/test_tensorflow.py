"""SavedModels, frozen graphs, functions and Keras 2 files, against TensorFlow."""

import numpy as np
import pytest

import tenon
from support import assert_close, random, refusal
from tenon import tvm
from tenon.tvm import relay
from tenon.tvm.contrib import graph_executor

tf = pytest.importorskip("tensorflow")
keras2 = pytest.importorskip("tf_keras")
pytestmark = pytest.mark.tensorflow
IMAGES = random(3, 8, 8, 2)


class Net(tf.Module):
    def __init__(self):
        self.kernel, self.calls = tf.Variable(random(3, 3, 2, 4, seed=1)), tf.Variable(0.0)

    @tf.function(input_signature=[tf.TensorSpec([None, 8, 8, 2], name="image")])
    def __call__(self, image):
        scores = tf.reduce_mean(tf.nn.relu(tf.nn.conv2d(image, self.kernel, 2, "SAME")), (1, 2))
        while tf.reduce_max(scores) > 0.1:
            scores = scores / 2
        return {"scores": scores, "best": tf.argmax(scores, 1)}

    @tf.function(input_signature=[tf.TensorSpec([])])
    def count(self, step):
        return self.calls.assign_add(step)


def assert_same(actual, expected):
    assert sorted(actual) == sorted(expected)
    for name, wanted in expected.items():
        assert_close(actual[name], np.asarray(wanted))


def test_a_saved_model_and_a_live_function(tmp_path):
    net = Net()
    tf.saved_model.save(net, str(tmp_path), signatures=net.__call__)
    for given in (tmp_path, tmp_path / "saved_model.pb", tf.saved_model.load(str(tmp_path)), net.__call__):
        model = tenon.compile(given, opt_level=0)
        for images in (IMAGES, IMAGES[:1]):
            assert_same(model.run({"image": images}), net(images))
    assert tenon.check(tmp_path, shapes={"image": (5, 8, 8, 2)}).outputs[1].shape == (5, 4)
    assert refusal(tenon.check, tmp_path, shapes={"imag": (5, 8, 8, 2)}).code == "unknown-input"


def test_a_write_to_a_variable_is_rejected():
    assert refusal(tenon.check, Net().count).code == "not-inference"


@pytest.fixture(scope="module")
def frozen():
    with tf.Graph().as_default() as graph:
        image = tf.compat.v1.placeholder(tf.float32, name="image")
        hidden = tf.nn.relu(tf.nn.conv2d(image, random(3, 3, 2, 4, seed=1), 1, "VALID"), name="hidden")
        tf.nn.softmax(tf.nn.max_pool2d(hidden, 2, 2, "SAME"), name="scores")
    with tf.compat.v1.Session(graph=graph) as session:
        return graph.as_graph_def(), session.run({"hidden": "hidden:0", "scores": "scores:0"}, {"image:0": IMAGES})


def test_a_frozen_graph(frozen, tmp_path):
    graph, expected = frozen
    (tmp_path / "frozen.pb").write_bytes(graph.SerializeToString())
    for given in (graph, tmp_path / "frozen.pb"):
        model = tenon.compile(given, shapes={"image": ("batch", 8, 8, 2)})
        assert_same(model.run({"image": IMAGES}), {"scores": expected["scores"]})


def test_relays_frontend(frozen):
    graph, expected = frozen
    module, params = relay.frontend.from_tensorflow(
        graph, shape={"image": IMAGES.shape}, outputs=["hidden", "scores:0"]
    )
    executor = graph_executor.GraphModule(relay.build(module, "llvm", params=params)["default"](tvm.cpu()))
    executor.run(image=IMAGES)
    for index, wanted in enumerate(expected.values()):
        assert_close(executor.get_output(index).numpy(), wanted)


@pytest.mark.parametrize("padding", ["same", "valid"])
@pytest.mark.parametrize("size", [8, None])
def test_keras_2_transposed_convolutions_with_output_padding(padding, size, tmp_path):
    image, layers = keras2.Input((size, size, 2)), keras2.layers
    settings = [(3, 2, 0), (3, 2, 1), (4, 3, 2), (2, 3, 1), (5, 2, None)]
    outputs = [layers.Conv2DTranspose(3, *each[:2], padding, output_padding=each[2]) for each in settings]
    outputs = [layer(image) for layer in outputs if padding == "valid" or layer.output_padding != (2, 2)]
    model = keras2.Model(image, outputs)
    model.save(tmp_path / "old.h5")
    for given in (model, tmp_path / "old.h5"):
        for actual, wanted in zip(tenon.compile(given, opt_level=0)(IMAGES), model(IMAGES), strict=True):
            assert_close(actual, wanted.numpy())


def test_a_keras_2_file_with_code_in_it_is_not_loaded(tmp_path):
    keras2.Sequential([keras2.layers.Lambda(lambda x: x * 2, input_shape=(3,))]).save(tmp_path / "code.h5")
    assert refusal(tenon.check, tmp_path / "code.h5").code == "invalid-model"
