"""Broken models and calls, as users make them. Each is a model, and the command that it is given to."""

import numpy as np
import onnx

from support import make_model, node

FLOAT, INT = np.float32, np.int64


def zeros(*shape, dtype=FLOAT):
    return np.zeros(shape, dtype)


def layer(op, name, *inputs, **attributes):
    return node(op, list(inputs), [name], name=name, **attributes)


def graph(nodes, inputs, weights=None, outputs=None, opset=17):
    """An input is a float32 shape, or (dtype, shape). The output is the last node's."""
    typed = {name: each if isinstance(each, tuple) else (FLOAT, each) for name, each in inputs.items()}
    return make_model(nodes, typed, outputs or [nodes[-1].output[0]], weights, opset)


def lenet(shape=("batch", 1, 28, 28), channels_last=False, dtype=FLOAT, **changed):
    """A small classifier of 28x28 images. `changed` gives weights other shapes."""
    shapes = {"conv1_w": (6, 1, 5, 5), "conv1_b": (6,), "conv2_w": (16, 6, 5, 5), "fc_w": (10, 256), "fc_b": (10,)}
    shapes |= dict.fromkeys(["bn_scale", "bn_shift", "bn_mean", "bn_variance"], (6,)) | changed
    nodes = [layer("Transpose", "to_nchw", "image", perm=[0, 3, 1, 2])] if channels_last else []
    nodes += [
        layer("Conv", "conv1", "to_nchw" if channels_last else "image", "conv1_w", "conv1_b"),
        layer("BatchNormalization", "bn", "conv1", "bn_scale", "bn_shift", "bn_mean", "bn_variance"),
        layer("Relu", "relu", "bn"),
        layer("MaxPool", "pool1", "relu", kernel_shape=[2, 2], strides=[2, 2]),
        layer("Conv", "conv2", "pool1", "conv2_w"),
        layer("MaxPool", "pool2", "conv2", kernel_shape=[2, 2], strides=[2, 2]),
        layer("Flatten", "flatten", "pool2"),
        layer("Gemm", "fc", "flatten", "fc_w", "fc_b", transB=1),
    ]
    return graph(nodes, {"image": (dtype, shape)}, {name: zeros(*each) for name, each in shapes.items()})


def encoder(heads=(0, 0, 4, 8), positions=("batch", "length"), ids=INT, **changed):
    """The start of a transformer with 32 features, of up to 16 tokens."""
    shapes = {"words": (100, 32), "gamma": (32,), "query_w": (32, 32), "key_w": (32, 32), "value_w": (32, 32)} | changed
    nodes = [
        layer("Gather", "embed", "words", "input_ids"),
        layer("Unsqueeze", "mask_3d", "attention_mask", "last_axis"),
        layer("Mul", "masked", "embed", "mask_3d"),
        layer("LayerNormalization", "norm", "masked", "gamma"),
        *(layer("MatMul", name, "norm", f"{name}_w") for name in ("query", "key", "value")),
        layer("Reshape", "split_heads", "query", "heads"),
    ]
    weights = {name: zeros(*each) for name, each in shapes.items()} | {"heads": INT(heads), "last_axis": INT([2])}
    inputs = {"input_ids": (ids, positions), "attention_mask": (FLOAT, positions)}
    return graph(nodes, inputs, weights, ["split_heads", "key", "value"])


def unet():
    nodes = [
        layer("MaxPool", "down", "image", kernel_shape=[2, 2], strides=[2, 2]),
        layer("ConvTranspose", "up", "down", "up_w", strides=[2, 2]),
        layer("Concat", "skip", "image", "up", axis=1),
    ]
    return graph(nodes, {"image": ["batch", 3, "h", "w"]}, {"up_w": zeros(3, 3, 2, 2)})


def residual():
    nodes = [layer("Conv", "widen", "x", "w", pads=[1, 1, 1, 1]), layer("Add", "shortcut", "widen", "x")]
    return graph(nodes, {"x": [1, 8, 14, 14]}, {"w": zeros(16, 8, 3, 3)})


def positional():
    nodes = [layer("Add", "add_positions", "tokens", "positions")]
    return graph(nodes, {"tokens": ["batch", "length", 32]}, {"positions": zeros(1, 50, 32)})


def three_projections(dtype=FLOAT):
    nodes = [layer("MatMul", name, "x", f"{name}_w") for name in "qkv"]
    return graph(nodes, {"x": (dtype, [1, 9, 32])}, {f"{name}_w": zeros(32, 8) for name in "qkv"}, list("qkv"))


def two_heads():
    nodes = [
        layer("Gemm", "classes", "features", "classes_w"),
        layer("Softmax", "probabilities", "classes"),
        layer("Gemm", "boxes", "features", "boxes_w"),
        layer("Concat", "detections", "probabilities", "boxes", axis=1),
    ]
    return graph(nodes, {"features": [1, 64]}, {"classes_w": zeros(128, 80), "boxes_w": zeros(4, 64)})


def single(op, shape, *weights, dtype=FLOAT, opset=17, **attributes):
    """One layer, named after its operator, on the input x and the weights w1, w2 and so on."""
    named = {f"w{index}": weight for index, weight in enumerate(weights, 1)}
    return graph([layer(op, op.lower(), "x", *named, **attributes)], {"x": (dtype, shape)}, named, opset=opset)


def split():
    nodes = [node("Split", ["x", "sizes"], ["boxes", "scores"], name="split", axis=1)]
    return graph(nodes, {"x": [1, 85]}, {"sizes": INT([4, 80])})


def unsupported():
    nodes = [
        layer("Swish", "act1", "x", domain="ai.example"),
        layer("Swish", "act2", "act1", domain="ai.example"),
        layer("Decode", "decode", "act2", domain="ai.example"),
    ]
    return graph(nodes, {"x": [1, 8]})


def weights_left_behind():
    model = single("MatMul", [1, 8], zeros(8, 4))
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "../model.onnx.data")
    model.graph.initializer[0].ClearField("raw_data")
    return model


KERAS = lenet(("batch", 28, 28, 1), channels_last=True)
ANY_SIZE = lenet(("batch", 1, "h", "w"))
IMAGE = [1, 3, 8, 8]

# The name of each: the model, or the bytes of its file; then the command, in which x.npy may be given an array.
MISTAKES = {
    "channels_first_for_keras": (KERAS, "check --shape image=1x1x28x28"),
    "channels_first_with_no_declared_shape": (lenet(None, channels_last=True), "check --shape image=1x1x28x28"),
    "channels_last_for_pytorch": (lenet(), "check --shape image=1x28x28x1"),
    "no_batch_axis": (lenet(), "check --shape image=1x28x28"),
    "no_batch_axis_and_channels_last": (lenet(), "check --shape image=28x28x1"),
    "no_shape_at_all": (lenet(None), "check"),
    "colour_for_a_grey_model": (lenet(), "check --shape image=1x3x28x28"),
    "colour_with_no_declared_shape": (lenet(None), "check --shape image=1x3x28x28"),
    "image_too_large_for_the_dense_layer": (ANY_SIZE, "check --shape image=1x1x64x64"),
    "image_too_large_with_channels_last": (lenet(None, channels_last=True), "check --shape image=batch,32,32,1"),
    "image_too_small_for_a_window": (ANY_SIZE, "check --shape image=1x1x10x10"),
    "flattened_image": (lenet(), "check --shape image=1x784"),
    "odd_size_for_a_skip_connection": (unet(), "check --shape image=1x3x33x33"),
    "sequence_longer_than_its_positions": (positional(), "check --shape tokens=1x64x32"),
    "mask_of_another_length": (encoder(), "check --shape input_ids=1x12 --shape attention_mask=1x16"),
    "one_cause_in_three_layers": (three_projections(), "check --shape x=1x9x64"),
    "two_independent_faults": (two_heads(), "check"),
    "weights_of_a_wider_model": (lenet(conv2_w=(16, 12, 5, 5)), "check"),
    "weights_in_tensorflow_order": (lenet(conv1_w=(5, 5, 1, 6)), "check"),
    "bias_of_another_layer": (lenet(conv1_b=(16,)), "check"),
    "one_bias_for_every_channel": (lenet(conv1_b=(1,)), "check"),
    "batch_norm_left_unpruned": (lenet(bn_scale=(8,)), "check"),
    "dense_weights_not_transposed": (lenet(fc_w=(256, 10)), "check"),
    "head_replaced_but_not_its_bias": (lenet(fc_w=(2, 256)), "check"),
    "shortcut_without_a_projection": (residual(), "check"),
    "heads_that_do_not_divide": (encoder(heads=(0, 0, 5, 6), positions=(1, 12)), "check"),
    "layer_norm_of_another_width": (encoder(gamma=(48,)), "check"),
    "batch_size_fixed_in_a_reshape": (single("Reshape", ["batch", 4, 4], INT([1, 16])), "check --shape x=8x4x4"),
    "groups_forgotten": (single("Conv", [1, 8, 8, 8], zeros(8, 1, 3, 3)), "check"),
    "transposed_convolution_with_swapped_weights": (single("ConvTranspose", IMAGE, zeros(8, 3, 2, 2)), "check"),
    "mean_for_channels_last": (single("Sub", IMAGE, zeros(3)), "check"),
    "squeeze_of_a_real_axis": (single("Squeeze", [4, 10], INT([0])), "check"),
    "split_that_does_not_add_up": (split(), "check"),
    "axis_counted_from_one": (single("Softmax", [1, 10], axis=2), "check"),
    "permutation_without_the_batch": (single("Transpose", IMAGE, perm=[2, 0, 1]), "check"),
    "pixels_left_as_bytes": (lenet(dtype=np.uint8), "check"),
    "constant_from_numpy_in_float64": (single("Mul", [1, 4], zeros(4, dtype=np.float64)), "check"),
    "half_precision_input_for_three_layers": (three_projections(np.float16), "check"),
    "token_ids_as_floats": (encoder(ids=FLOAT), "check"),
    "integer_mask_for_where": (single("Where", [4], zeros(4), zeros(4), dtype=INT), "check"),
    "attribute_of_an_older_opset": (single("Squeeze", [1, 10], axes=[0]), "check"),
    "operator_of_a_newer_opset": (single("Gelu", [1, 10]), "check"),
    "keras_padding_name": (single("MaxPool", IMAGE, kernel_shape=[2, 2], auto_pad="same"), "check"),
    "custom_operators": (unsupported(), "check"),
    "layer_deleted_by_hand": (graph([layer("Relu", "relu", "dropout")], {"x": [4]}), "check"),
    "axes_from_an_input": (graph([layer("ReduceSum", "sum", "x", "axes")], {"x": [2, 3], "axes": (INT, [1])}), "check"),
    "weights_in_another_folder": (weights_left_behind(), "check"),
    "download_cut_short": (lenet().SerializeToString()[:5000], "check"),
    "git_lfs_pointer": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1234\n", "check"),
    "misspelt_input": (encoder(), "check --shape input_id=1x12"),
    "misspelt_option": (lenet(), "check --shpae image=1x1x28x28"),
    "misspelt_target": (lenet(), "check --target natvie"),
    "cpu_as_a_target": (lenet(), "check --target haswel"),
    "stars_in_a_shape": (lenet(), "check --shape image=1*1*28*28"),
    "array_with_channels_first": (KERAS, "run --input x.npy", zeros(1, 1, 28, 28)),
    "array_without_a_batch_axis": (lenet(), "run --input x.npy", zeros(1, 28, 28)),
    "array_of_fractions_for_token_ids": (single("Neg", [2], dtype=INT), "run --input x.npy", FLOAT([0.5, 1])),
    "input_left_out": (encoder(), "run --input input_ids=x.npy", zeros(1, 12, dtype=INT)),
    "array_of_a_size_that_fails_at_run_time": (ANY_SIZE, "run -O0 --input x.npy", zeros(1, 1, 64, 64)),
}
