"""Whole TFLite files: control flow, variables, signatures, forms of weights, and damage."""

import itertools

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tenon
from support import assert_close, random, refusal
from tenon import tvm
from tenon.tvm import relay
from tflite_cases import CASES, RELU, SAME, integers, lstm_options, lstm_weights, weights, window
from tflite_support import File, Subgraph, Tensor, constant, litert, options, result, table, variable

X = random(2, 8)


def check(file, *feeds, tolerance=1e-4, resolver="BUILTIN_REF"):
    compiled, reference = tenon.compile(bytes(file)), litert(file, resolver)
    for feed in feeds or [file.main.feeds]:
        assert_close(list(compiled.run(feed).values()), reference(feed), tolerance)
    return compiled


def dense(matrix, x=X, **more):
    file = File()
    inputs = [file.main.input(x, name="x", **more), matrix, None]
    file.main.give(file.main.add("FULLY_CONNECTED", inputs, result(name="y"), options("FullyConnected")))
    return file


def test_a_dynamic_axis_takes_any_size():
    check(dense(weights(3, 8), signature=[-1, 8]), [X], [random(5, 8)])


def test_a_quantized_network_runs_in_integers():
    file, scale = File(), 0.05
    y = file.main.input(integers(1, 8, 8, 16), scale=scale, zero=-3)
    for _ in range(2):
        filters = constant(integers(16, 3, 3, 16), scale=np.linspace(3e-4, 6e-4, 16))
        bias = constant(np.arange(16) * 99, np.int32, scale=filters.scale * scale)
        how = window("Conv2D", SAME, fusedActivationFunction=RELU)
        y = file.main.add("CONV_2D", [y, filters, bias], result(np.int8, scale, -128), how)
    file.main.give(y)
    convolutions = [line for line in tenon.ir(bytes(file)).splitlines() if " conv(" in line]
    assert len(convolutions) == 2 and all(": int32[" in line for line in convolutions)
    actual = tenon.compile(bytes(file))(*file.main.feeds)
    np.testing.assert_allclose(np.int32(actual), litert(file)(file.main.feeds)[0], rtol=0, atol=1)


@pytest.mark.parametrize("bits", [8, 4])
def test_dynamic_range_weights(bits):
    """The input may be rounded to 8 bits, so each term may be off by half a step of it."""
    values, scales, x = integers(6, 64) >> (8 - bits), np.linspace(0.01, 0.02, 6, dtype=np.float32), random(2, 64)
    nibbles = values.reshape(-1, 2).view(np.uint8) & 15
    packing = {"kind": "INT4", "stored": nibbles[:, 0] | nibbles[:, 1] << 4} if bits == 4 else {}
    real = np.float64(values) * scales[:, None]
    actual = tenon.compile(bytes(dense(constant(values, scale=scales, **packing), x)))(x)
    assert np.all(abs(actual - x @ real.T) <= abs(real).sum(1) * abs(x).max() / 254)


@pytest.mark.parametrize(("block", "index_type"), [(1, "Uint8Vector"), (4, "Int32Vector")])
def test_sparse_weights(block, index_type):
    mask = random(3, 8 // block, seed=1) > 0
    blocks = random(3, 8 // block, block) * mask[..., None]
    kind = getattr(schema.SparseIndexVector, index_type)
    lists = {"arraySegments": np.cumsum([0, *mask.sum(1)]), "arrayIndices": mask.nonzero()[1]}
    lists = {name: table(index_type, values=each.tolist()) for name, each in lists.items()}
    levels = [{"denseSize": 3}, {"format": 1, "arraySegmentsType": kind, "arrayIndicesType": kind, **lists}]
    levels = [table("DimensionMetadata", **each) for each in levels + [{"denseSize": block}] * (block > 1)]
    sparsity = table(
        "SparsityParameters", traversalOrder=list(range(len(levels))), blockMap=[1] * (block > 1), dimMetadata=levels
    )
    file, matrix = File(), constant(blocks.reshape(3, 8), sparsity=sparsity, stored=blocks[mask])
    file.main.give(file.main.add("MUL", [random(8), file.main.add("DENSIFY", [matrix])], None, options("Mul")))
    check(file)
    assert_close(tenon.compile(bytes(dense(matrix)))(X), X @ matrix.array.T)
    lists["arrayIndices"].values[0] = 8
    assert "does not fit its shape" in refusal(tenon.check, bytes(file)).message


def test_mediapipe_s_transposed_convolution():
    file, how = File(), np.int32([1, 2, 2]).tobytes()
    inputs = [random(1, 3, 4, 5), weights(2, 2, 2, 5), weights(2)]
    file.main.give(file.main.add("Convolution2DTransposeBias", inputs, result(shape=(1, 6, 8, 2)), how))
    x, filters, bias = inputs[0], inputs[1].array, inputs[2].array
    assert_close(tenon.compile(bytes(file))(x), np.einsum("nhwc,oijc->nhiwjo", x, filters).reshape(1, 6, 8, 2) + bias)


def test_a_bidirectional_lstm_is_one_in_each_direction():
    """LiteRT's own kernel gives other answers from one interpreter to the next."""
    x, directions, expected = random(2, 3, 4), (lstm_weights(), lstm_weights()), []
    for tensors, step in zip(directions, (1, -1), strict=True):
        file, inputs = File(), [x[:, ::step].copy(), *tensors, variable(2, 5), variable(2, 5)]
        file.main.give(
            file.main.add("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, None, lstm_options("UnidirectionalSequenceLSTM"))
        )
        reference = litert(file)
        expected.append([reference(file.main.feeds)[0][:, ::step] for _ in range(2)])
    file, how = File(), lstm_options("BidirectionalSequenceLSTM", timeMajor=False, mergeOutputs=True)
    inputs = [x, *directions[0], *directions[1], *(variable(2, 5) for _ in range(4)), *[None] * 9]
    file.main.give(file.main.add("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, None, how))
    compiled = tenon.compile(bytes(file))
    assert_close([compiled(x), compiled(x)], list(np.concatenate(expected, axis=-1)))


def unary_subgraph(file, op):
    graph = Subgraph(file)
    return graph.give(graph.add(op, [X], result(shape=X.shape)))


def test_a_branch():
    file = File()
    how = options(
        "If", thenSubgraphIndex=unary_subgraph(file, "NEG").index, elseSubgraphIndex=unary_subgraph(file, "EXP").index
    )
    file.main.give(file.main.add("IF", [np.array([True]), X], None, how))
    check(file, [np.array([True]), X], [np.array([False]), X])


def test_a_loop_whose_value_grows():
    file = File()
    test, body = Subgraph(file), Subgraph(file)
    test.give(test.add("GREATER", [np.int32(0), constant(0)], result(bool)))
    test.input(X)
    left, x = body.input(np.int32(0)), body.input(X)
    longer = body.add("CONCATENATION", [x, body.add("TANH", [x])], None, options("Concatenation"))
    body.give(body.add("SUB", [left, constant(1)], result(np.int32), options("Sub")), longer)
    how = options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
    file.main.give(*file.main.add("WHILE", [np.int32(0), X], [result(np.int32), result()], how))
    check(file, [np.array(3, np.int32), X], [np.array(0, np.int32), X])


def test_a_composite_operator_is_its_decomposition():
    file = File()
    how = options("StableHLOComposite", name="my.exp", decompositionSubgraphIndex=unary_subgraph(file, "EXP").index)
    file.main.give(file.main.add("STABLEHLO_COMPOSITE", [X], None, how))
    assert_close(tenon.compile(bytes(file))(X), np.exp(X))
    how.decompositionSubgraphIndex = 0
    assert refusal(tenon.check, bytes(file)).code == "too-large"


def handle(graph, name):
    return graph.add("VAR_HANDLE", [], result(kind="RESOURCE"), options("VarHandle", sharedName=name))


def test_resource_variables_are_state_only_if_they_change():
    file = File()
    main, start = file.main, Subgraph(file)
    for name in ("total", "gain"):
        start.add("ASSIGN_VARIABLE", [handle(start, name), weights(2, 8)], [])
    main.add("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=start.index))
    total = handle(main, "total")
    scaled = main.add("MUL", [X, main.add("READ_VARIABLE", [handle(main, "gain")])], None, options("Mul"))
    y = main.add("ADD", [scaled, main.add("READ_VARIABLE", [total])], None, options("Add"))
    main.add("ASSIGN_VARIABLE", [total, y], [])
    main.give(y)
    compiled = check(file, [X], [X], [-X])
    assert list(compiled.state) == ["total"]
    compiled.reset()
    assert_close(compiled(X), litert(file)([X])[0])


def test_signatures():
    file = File()
    file.main.give(file.main.add("NEG", [X]))
    (training := Subgraph(file)).give(training.add("FlexRestore", [X]))
    for key, graph in {"negate": file.main, "grow": unary_subgraph(file, "EXP"), "train": training}.items():
        ports = {
            "inputs": [table("TensorMap", name="x", tensorIndex=0)],
            "outputs": [table("TensorMap", name="y", tensorIndex=1)],
        }
        file.model.signatureDefs.append(table("SignatureDef", signatureKey=key, subgraphIndex=graph.index, **ports))
    assert_close(tenon.compile(bytes(file), signature="grow").run({"x": X})["y"], np.exp(X))
    for signature in (None, "gro"):
        assert "'negate', 'grow', 'train'" in refusal(tenon.check, bytes(file), signature=signature).help
    assert "has no signatures" in refusal(tenon.check, b"def @main(%x: float32) { %x }", signature="grow").message


def test_weights_have_names_and_can_be_replaced():
    file, other = dense(constant(random(3, 8), name="w")), random(3, 8, seed=1)
    np.testing.assert_array_equal(tenon.weights(bytes(file))["w"], random(3, 8))
    assert_close(tenon.compile(bytes(file), params={"w": other})(X), X @ other.T)


def test_from_tflite():
    file = dense(weights(3, 8))
    model = schema.Model.GetRootAsModel(bytearray(bytes(file)), 0)
    mod, params = relay.frontend.from_tflite(model, shape_dict={"x": (2, 8)}, dtype_dict={"x": "float32"})
    for same in (mod, relay.fromtext(relay.build_module.bind_params_by_name(mod["main"], params).astext())):
        module = relay.build(same, "llvm", params=params if same is mod else None)["default"](tvm.cpu())
        module.run(x=X)
        assert_close(module.get_output(0).numpy(), litert(file)([X])[0])


def test_every_missing_operator_is_named_at_once():
    file = File()
    for op in ("FlexErf", "LSH_PROJECTION", "FlexErf", "ABS"):
        file.main.give(file.main.add(op, [X]))
    assert refusal(tenon.check, bytes(file)).message.endswith("FlexErf (2 nodes), LSH_PROJECTION (1 node)")


@pytest.mark.parametrize("name", CASES)
def test_a_scalar_in_place_of_any_input_gives_no_crash(name):
    op, inputs, *rest = CASES[name]
    for index in range(len(inputs)):
        file = File()
        outputs = file.main.add(op, [*inputs[:index], np.int32(1), *inputs[index + 1 :]], *rest)
        file.main.give(outputs[0] if isinstance(outputs, list) else outputs)
        try:
            assert tenon.check(bytes(file)).outputs
        except tenon.TenonError as error:
            assert error.code != "internal"


def test_an_error_names_the_layer_and_its_operator():
    error = refusal(tenon.check, bytes(dense(weights(3, 7))))
    assert (error.code, error.layer, error.op) == ("shape-mismatch", "y", "FULLY_CONNECTED")


@pytest.mark.parametrize(
    ("tensor", "words"),
    [
        (constant(X, stored=X[0]), "data that does not fit"),
        (constant(integers(2, 8), scale=[1, 2, 3]), "scales or zero points that do not fit"),
        (constant(integers(2, 8), scale=1, zero=200), "scales or zero points that do not fit"),
        (constant(X, kind="STRING"), "holds strings"),
        (Tensor(X, "result"), "nothing before it gives"),
    ],
)
def test_a_bad_tensor_is_refused(tensor, words):
    assert words in refusal(tenon.check, bytes(dense(tensor))).message


def test_a_file_that_is_cut_or_changed_anywhere_gives_no_crash():
    contents, codes = bytes(dense(constant(integers(3, 8), scale=[1, 2, 3]))), set()
    for length in range(8, len(contents) - 8):
        assert refusal(tenon.check, contents[:length]).code == "truncated-file"
    for place, byte in itertools.product(range(8, len(contents)), (0x7F, 0xFF)):
        try:
            tenon.check(contents[:place] + bytes([byte]) + contents[place + 1 :])
        except tenon.TenonError as error:
            codes.add(error.code)
    assert "truncated-file" in codes and "internal" not in codes
