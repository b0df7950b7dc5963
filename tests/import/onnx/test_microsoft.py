"""The operators of the domain com.microsoft, against ONNX Runtime."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import tenon
from onnx_cases import Cases, integers
from support import assert_close, make_model, node, random, reference, refusal

RUNS = [(2, 3, 4), (1, 1, 9), (3, 18, 1)]  # batch, length, past


class Microsoft(Cases):
    def add(self, op, *operands, domain="com.microsoft", **attributes):
        return super().add(op, *operands, domain=domain, **attributes)

    def varying(self, *shape, make=None):
        """An input whose shape may hold "batch", "length", "past" and "total"."""
        runs = [{"batch": b, "length": n, "past": p, "total": n + p} for b, n, p in RUNS]
        make = make or (lambda *sizes: random(*sizes, seed=len(self.declared)))
        return self.input(*(make(*(run.get(size, size) for size in shape)) for run in runs), shape=shape)

    def check_within_a_step(self):
        """Requantized values may round the other way, but few do."""
        for opt_level in (0, 3):
            compiled = tenon.compile(self.model(), opt_level=opt_level)
            for feed in self.feeds():
                actual = compiled.run(feed)
                for name, expected in reference(self.model(), feed).items():
                    assert (actual[name].dtype, actual[name].shape) == (expected.dtype, expected.shape), name
                    steps = np.abs(actual[name].astype(int) - expected)
                    assert steps.max() <= 1, name
                    assert steps.sum() <= 1 + 0.02 * steps.size, name


def bytes_(*shape, dtype=np.uint8):
    return integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, *shape, dtype=dtype)


def small(*shape):
    """Weights whose products cannot saturate ONNX Runtime's 16-bit sums."""
    return integers(-60, 60, *shape, dtype=np.int8)


def scales(*shape):
    return np.abs(random(*shape)) / 50 + np.float32(0.01)


def zeros_and_ones(*shape):
    mask = integers(0, 2, *shape, dtype=np.int32)
    mask[..., 0] = 1
    return mask


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_qlinear_operators(dtype):
    cases = Microsoft()
    x = cases.varying("batch", 6, 7, 5, make=lambda *shape: bytes_(*shape, dtype=dtype)), np.float32(0.031), dtype(90)
    other, to = (bytes_(7, 1, dtype=dtype), np.float32(0.0173), dtype(20)), (np.float32(0.0437), dtype(70))
    unit = np.float32(1 / 256), dtype(np.iinfo(dtype).min)
    cases.add("QLinearAdd", *x, *other, *to)
    cases.add("QLinearAdd", *x, *other, to[0])
    cases.add("QLinearMul", *x, *other, *to)
    cases.add("QLinearSigmoid", *x, *unit)
    cases.add("QLinearLeakyRelu", *x, *to, alpha=0.3)
    for last in (0, 1):
        window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1], "count_include_pad": last}
        cases.add("QLinearAveragePool", *x, *to, channels_last=last, **window)
        cases.add("QLinearGlobalAveragePool", *x, *to, channels_last=last)
    cases.add("QLinearConcat", *to, *x, x[0], *other[1:], axis=-2)
    cases.add("QLinearSoftmax", *x, *unit, axis=2, opset=13)
    cases.add("QLinearSoftmax", *x, *unit, axis=2, opset=11)
    cases.add("QLinearWhere", random(6, 7, 5) > 0, *x, *other, *to)
    parameters = scales(6), bytes_(6, dtype=dtype)
    cases.add("QuantizeLinear", cases.step("DequantizeLinear", *x, domain="com.microsoft"), *parameters, axis=1)
    matrix = cases.varying("length", 9, make=lambda *shape: bytes_(*shape, dtype=dtype)), *x[1:]
    cases.add("QGemm", *matrix, small(9, 4), np.float32(0.003), np.int8(0), integers(-900, 900, 4, dtype=np.int32), *to)
    cases.check_within_a_step()


def test_quantized_products_with_float_results():
    cases = Microsoft()
    a, x = cases.varying("length", 9, make=bytes_), cases.varying("batch", "length", 9)
    scale, zero, bias = np.float32(0.02), np.uint8(100), integers(-900, 900, 4, dtype=np.int32)
    cases.add("QGemm", a, scale, zero, small(4, 9), scales(4), small(4), bias, transB=1, alpha=0.5)
    cases.add("QGemm", a, scale, zero, small(9, 9), scales(9), small(9))
    cases.add("MatMulIntegerToFloat", a, small(9, 4), scale, scales(4), zero, small(4), random(4))
    cases.add("MatMulIntegerToFloat", a, small(9, 4), scale, scale)
    cases.add("DynamicQuantizeMatMul", x, small(9, 4), scales(4), small(4), random(4))
    cases.add("DynamicQuantizeMatMul", x, small(9, 4), scale)
    cases.check()


def test_weights_of_few_bits():
    cases = Microsoft()
    x = cases.varying("batch", "length", 72)
    for bits, block in ((4, 16), (4, 32), (8, 32), (2, 16)):
        blocks = -(-72 // block)
        sizes = {"K": 72, "N": 5, "bits": bits, "block_size": block}
        weights = bytes_(5, blocks, block * bits // 8), scales(5, blocks)
        cases.add("MatMulNBits", x, *weights, **sizes)
        cases.add("MatMulNBits", x, *weights, bytes_(5, -(-blocks * bits // 8)), None, random(5), **sizes)
        if bits == 4:
            cases.add("MatMulNBits", x, *weights, random(5, blocks), **sizes)
    groups = integers(0, 2, 64, dtype=np.int32)
    x = cases.varying("length", 64)
    cases.add("MatMulNBits", x, bytes_(3, 2, 16), scales(3, 2), None, groups, K=64, N=3, bits=4, block_size=32)
    cases.check()


def test_embeddings_quantized_by_blocks():
    cases = Microsoft()
    rows = cases.varying("batch", "length", make=lambda *shape: integers(-5, 5, *shape))
    for bits in (4, 8):
        table, sizes = (bytes_(5, 48 * bits // 8), scales(5, 3)), {"bits": bits, "block_size": 16}
        cases.add("GatherBlockQuantized", table[0], rows, table[1], **sizes)
        cases.add("GatherBlockQuantized", table[0], rows, table[1], bytes_(5, -(-3 * bits // 8)), **sizes)
    for dtype, low in ((ml_dtypes.int4, -8), (ml_dtypes.uint4, 0)):
        data, zeros = (integers(low, low + 16, size, 6, 2).astype(dtype) for size in (20, 2))
        axes = {"gather_axis": 1, "quantize_axis": 0, "block_size": 16}
        cases.add("GatherBlockQuantized", data, rows, scales(2, 6, 2), **axes)
        cases.add("GatherBlockQuantized", data, rows, scales(2, 6, 2), zeros, **axes)
    cases.check()


def test_dynamically_quantized_lstm():
    cases = Microsoft()
    x = cases.varying("length", "batch", 6)
    for direction, count, each in (("forward", 1, ()), ("bidirectional", 2, (16,))):
        weights = small(count, 6, 16), small(count, 4, 16), random(count, 32), None, None, None, None
        parameters = scales(count, *each), np.zeros((count, *each), np.int8)
        cases.add("DynamicQuantizeLSTM", x, *weights, *parameters * 2, direction=direction, hidden_size=4, outputs=3)
    cases.check()


def test_a_session_starts_a_cache_whose_head_size_is_a_symbol():
    names = ["x", "", "", "keys", "values", "last", "total"]
    attend = node("GroupQueryAttention", names, ["y", "k", "v"], domain="com.microsoft", num_heads=2, kv_num_heads=1)
    cache = np.float32, ["batch", 1, "past", "size"]
    inputs = {"x": (np.float32, ["batch", "length", 32]), "keys": cache, "values": cache}
    model = make_model([attend], inputs | {"last": (np.int32, ["batch"]), "total": (np.int32, [])}, ["y", "k", "v"])
    session = tenon.compile(model).session({"keys": "k", "values": "v"})
    expected = dict.fromkeys("kv", random(1, 1, 0, 8))
    for length, total in ((3, 3), (1, 4)):
        feed = {"x": random(1, length, 32), "last": np.int32([total - 1]), "total": np.array(total, np.int32)}
        expected = reference(model, feed | {"keys": expected["k"], "values": expected["v"]})
        assert_close(session.run(feed)["y"], expected["y"])


def test_fused_operators():
    cases = Microsoft()
    x, image, matrix = cases.varying("batch", "length", 6), cases.varying("batch", 3, 5, 5), cases.varying("length", 6)
    cases.add("Gelu", x)
    cases.add("BiasGelu", x, random(6))
    cases.add("FastGelu", x, random(6))
    cases.add("QuickGelu", x)
    conv = image, random(3, 3, 3, 3), random(3)
    cases.add("FusedConv", *conv, image, activation="Relu", pads=[1] * 4)
    cases.add("FusedConv", *conv, activation="Sigmoid")
    for activation, parameters in (("Clip", [-0.5, 2.0]), ("HardSigmoid", [0.3, 0.4]), ("LeakyRelu", [0.2])):
        cases.add("FusedConv", *conv, activation=activation, activation_params=parameters)
    gemm = matrix, random(4, 6), random(4)
    for activation in ("Tanh", "Softplus", "Softsign"):
        cases.add("FusedGemm", *gemm, activation=activation, transB=1, beta=0.5)
    for activation in ("LeakyRelu", "Elu", "ThresholdedRelu"):
        cases.add("FusedGemm", *gemm, activation=activation, activation_alpha=0.3, transB=1)
    cases.add("FusedGemm", *gemm, activation="Selu", activation_alpha=1.5, activation_gamma=1.1, transB=1)
    cube = cases.input(random(4, 4, 4, 4))
    for flags in itertools.product((0, 1), repeat=3):
        attributes = dict(zip(("transA", "transBatchA", "transBatchB"), flags, strict=True))
        cases.add("FusedMatMul", cube, random(4, 4, 4, 4, seed=1), alpha=0.25, transB=flags[1], **attributes)
    cases.check()


def test_norms():
    cases = Microsoft()
    x, skip = cases.varying("batch", "length", 8), cases.varying("batch", "length", 8)
    scale, shift, bias = (random(8, seed=seed) for seed in range(3))
    cases.add("SkipLayerNormalization", x, cases.varying("length", 8), scale)
    for op, operands in (("SkipLayerNormalization", (shift, bias)), ("SkipSimplifiedLayerNormalization", (bias,))):
        cases.add(op, x, skip, scale, *operands, epsilon=0.01, outputs=4)
        cases.nodes[-1].output[1] = cases.nodes[-1].output[2] = ""
        del cases.outputs[-3:-1]
    cases.add("SimplifiedLayerNormalization", x, scale, domain="", epsilon=0.01, outputs=2)
    ids = cases.varying("batch", "length", make=lambda *shape: integers(0, 30, *shape, dtype=np.int32))
    flags = cases.varying("batch", "length", make=zeros_and_ones)
    words, positions = random(30, 8), random(32, 8)
    cases.add("EmbedLayerNormalization", ids, flags, words, positions, random(2, 8), scale, shift, flags, outputs=3)
    cases.add("EmbedLayerNormalization", ids, None, words, positions, None, scale, shift, None, ids, outputs=2)
    cases.check()


def test_attention_with_its_projections():
    cases = Microsoft()
    x, weights, bias = cases.varying("batch", "length", 6), random(6, 24), random(24)
    past, mask = cases.varying(2, "batch", 2, "past", 4), cases.varying("batch", "total", make=zeros_and_ones)
    ends = cases.input(*(integers(1, n + 1, b, dtype=np.int32) for b, n, _ in RUNS), shape=["batch"])
    bounds = cases.step("Concat", ends, cases.step("Div", ends, np.int32(2)), axis=0)
    for given in (None, ends, bounds, cases.varying("batch", "length", "length", make=zeros_and_ones)):
        cases.add("Attention", x, weights, bias, given, num_heads=2)
    cases.add("Attention", x, weights, bias, mask, past, num_heads=2, unidirectional=1, outputs=2)
    extra = cases.varying("batch", 2, "length", "length")
    cases.add("Attention", x, weights, bias, None, None, extra, num_heads=2, qkv_hidden_sizes=[10, 10, 4], scale=0.2)
    rounded = cases.varying("batch", "length", 6, make=bytes_), small(6, 24), bias, np.float32(0.01)
    cases.add("QAttention", *rounded, scales(24), ends, np.uint8(120), small(24), num_heads=2)
    cases.add(
        "QAttention", *rounded, np.float32(0.01), mask, None, None, past, num_heads=2, unidirectional=1, outputs=2
    )
    cases.check()


def test_multi_head_attention():
    cases = Microsoft()
    q, k, v = (cases.varying("batch", "length", 8) for _ in range(3))
    past = cases.varying("batch", 2, "past", 4), cases.varying("batch", 2, "past", 4)
    mask, extra = cases.varying("batch", "total", make=zeros_and_ones), cases.varying(1, 2, "length", "total")
    cases.add("MultiHeadAttention", q, k, v, random(24), mask, extra, *past, num_heads=2, unidirectional=1, outputs=3)
    cases.add(
        "MultiHeadAttention", q, cases.varying("batch", "past", 8), cases.varying("batch", "past", 6), num_heads=2
    )
    cases.add("MultiHeadAttention", q, *past, num_heads=2, scale=0.3)
    cases.add("MultiHeadAttention", q, *past, random(24), num_heads=2)
    longer = cases.varying("batch", "total", 8)
    cases.add("MultiHeadAttention", q, longer, longer, num_heads=2, unidirectional=1)
    cases.check()


def test_packed_operands_mean_the_same_as_separate_ones():
    packed, separate, cases = random(2, 5, 2, 3, 4), Microsoft(), Microsoft()
    parts = [packed[:, :, :, index].reshape(2, 5, 8) for index in range(3)]
    y = separate.add("MultiHeadAttention", *map(separate.input, parts), num_heads=2)
    expected = reference(separate.model(), separate.feeds()[0])[y]
    cases.add("MultiHeadAttention", cases.input(packed), num_heads=2)
    cases.add("MultiHeadAttention", cases.input(parts[0]), cases.input(packed[:, :, :, 1:]), num_heads=2)
    cases.expect(expected, expected)


def test_rotary_embedding():
    cases = Microsoft()
    positions = cases.varying("batch", "length", make=lambda *shape: integers(0, 40, *shape))
    merged, x = cases.varying("batch", "length", 24), cases.varying("batch", 3, "length", 8)
    caches = random(40, 4), random(40, 4, seed=1)
    cases.add("RotaryEmbedding", merged, positions, *caches)
    cases.add("RotaryEmbedding", x, cases.input(np.array([7])), *caches, interleaved=1)
    cases.add("RotaryEmbedding", merged, positions, random(40, 2), random(40, 2), num_heads=3, rotary_embedding_dim=4)
    cases.check()


def grouped_cases(runs):
    """Each run is the length of the query, the rows of the cache, and the length of each sequence afterwards."""
    cases = Microsoft()

    def given(*shape):
        sizes = [{"batch": len(after), "length": n, "past": rows, "total": max(after)} for n, rows, after in runs]
        seed = len(cases.declared)
        return cases.input(*(random(*(run.get(size, size) for size in shape), seed=seed) for run in sizes), shape=shape)

    parts = [given("batch", "length", width) for width in (64, 32, 32)]
    rest = [given("batch", 2, "past", 16), given("batch", 2, "past", 16)]
    rest.append(cases.input(*(np.array(after, np.int32) - 1 for _, _, after in runs), shape=["batch"]))
    rest.append(cases.input(*(np.array(max(after), np.int32) for _, _, after in runs)))
    return cases, given, parts, rest


def test_group_query_attention():
    cases, given, parts, rest = grouped_cases([(5, 0, [5, 5]), (1, 6, [7, 3, 5]), (3, 4, [7]), (1, 12, [6, 9])])
    caches, heads = (random(20, 8), random(20, 8, seed=1)), {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
    cases.add("GroupQueryAttention", *parts, *rest, **heads)
    cases.add("GroupQueryAttention", *parts, *rest, local_window_size=2, softcap=1.5, scale=0.4, **heads)
    cases.add("GroupQueryAttention", *parts, *rest, *caches, do_rotary=1, smooth_softmax=1, **heads)
    packed = given("batch", "length", 128), None, None
    cases.add("GroupQueryAttention", *packed, *rest, *caches, do_rotary=1, rotary_interleaved=1, **heads)
    bias = given("batch", 1, "length", "total")
    cases.add("GroupQueryAttention", *parts, *rest, None, None, None, bias, random(4), **heads)
    cases.check()


def test_a_padded_prompt_is_right_where_it_is_not_padding():
    cases, _, parts, rest = grouped_cases([(5, 0, [5, 2])])
    y = cases.add("GroupQueryAttention", *parts, *rest, num_heads=4, kv_num_heads=2, outputs=3)[0]
    feed = cases.feeds()[0]
    actual, expected = tenon.compile(cases.model()).run(feed)[y], reference(cases.model(), feed)[y]
    assert_close(actual[0], expected[0])
    assert_close(actual[1, :2], expected[1, :2])


def test_lengths_beyond_the_cache_end_the_run():
    cases, _, parts, rest = grouped_cases([(1, 4, [9])])
    cases.add("GroupQueryAttention", *parts, *rest, num_heads=4, kv_num_heads=2, name="culprit")
    error = refusal(tenon.compile(cases.model()).run, cases.feeds()[0])
    assert error.layer == "culprit"
    assert "'seqlens_k'" in error.message


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "words"),
    [
        ("Attention", [random(8, 24)], {"num_heads": 2, "do_rotary": 1}, "'do_rotary'"),
        ("Attention", [random(8, 25)], {"num_heads": 2}, "does not hold a query"),
        ("Attention", [random(8, 24)], {"num_heads": 0}, "must be at least 1"),
        ("MultiHeadAttention", [], {"num_heads": 2}, "rank 5"),
        ("MultiHeadAttention", [None, random(1, 2, 8)], {"num_heads": 2}, "no key"),
        ("GroupQueryAttention", [], {"num_heads": 2, "kv_num_heads": 1}, "cannot be left out"),
        ("MatMulNBits", [bytes_(2, 1, 4), scales(2)], {"K": 8, "N": 2, "block_size": 16}, "B must have 2 by 8"),
        ("MatMulNBits", [bytes_(2, 1, 6), scales(2)], {"K": 8, "N": 2, "block_size": 16, "bits": 3}, "3 bits"),
        ("FusedConv", [random(2, 2, 1)], {"activation": "Clip"}, "parameter"),
        ("FusedConv", [random(2, 2, 1)], {"activation": "Mish"}, "Tenon supports only"),
        ("SkipLayerNormalization", [random(3, 8), random(8)], {}, "the skip"),
    ],
)
def test_wrong_nodes_are_refused(op, operands, attributes, words):
    cases = Microsoft()
    cases.add(op, cases.input(random(1, 2, 8)), *operands, name="culprit", **attributes)
    error = cases.refusal()
    assert error.layer == "culprit"
    assert words in error.message
