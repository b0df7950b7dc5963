"""Tensor cores. With no GPU, cuda_on_cpu.h stands in for them, with the PTX specification's layouts."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

import tenon
from gpu.binaries import kernels_of
from gpu.suites import TILES, GpuSuite, attention, gemm_forms, tile_edges
from number_cases import extreme_attention
from onnx_cases import integers
from support import assert_close, random, reference, refusal

pytestmark = pytest.mark.gpu
DEEPEST_STEP = 64


def to_tf32(values):
    return ((values.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)


ROUNDINGS = {
    "float16": (lambda values: values.astype(np.float16), "f32.f16.f16.f32"),
    "bfloat16": (lambda values: values.astype(ml_dtypes.bfloat16), "f32.bf16.bf16.f32"),
    "tf32": (to_tf32, "f32.tf32.tf32.f32"),
}


def rounded_first(suite, rounding):
    """ONNX Runtime in float32, on rounded operands. Sums in any narrower type would miss it by far."""
    model = suite.model()
    weights = {node.input[1] for node in model.graph.node if node.op_type in ("Conv", "MatMul")}
    for tensor in model.graph.initializer:
        if tensor.name in weights:
            rounded = rounding(numpy_helper.to_array(tensor)).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(rounded, tensor.name))
    return lambda feed: reference(model, {name: rounding(x).astype(np.float32) for name, x in feed.items()}).values()


def only_tiled(suite):
    untiled = [name for name, choice in suite.choices.items() if choice.startswith("threads")]
    users = {node.output[0] for node in suite.nodes if node.input[0] in untiled}
    suite.outputs = [name for name in suite.outputs if name not in users and name not in untiled]
    suite.algorithms = {name: pattern for name, pattern in suite.algorithms.items() if name not in untiled}
    return suite


def check_precision(cuda, suite, precision):
    rounding, instruction = ROUNDINGS[precision]
    cuda.check(suite, rounded_first(suite, rounding), precision=precision)
    tiled = [kernel for kernel in kernels_of(cuda.path) if "bar.sync" in kernel.ptx]
    assert tiled and all(instruction in kernel.ptx for kernel in tiled)


def test_each_tile(cuda):
    check_precision(cuda, tile_edges(TILES, DEEPEST_STEP, edges=[4]), "float16")


@pytest.mark.parametrize("precision", ["bfloat16", "tf32"])
def test_other_formats(cuda, precision):
    check_precision(cuda, tile_edges([(32, 64)], DEEPEST_STEP, edges=[1, 4]), precision)


def test_forms(cuda):
    check_precision(cuda, only_tiled(gemm_forms()), "float16")


def test_float16_without_tensor_cores(opencl):
    suite = tile_edges([(32, 64)], DEEPEST_STEP, edges=[1, 4])
    opencl.check(suite, rounded_first(suite, ROUNDINGS["float16"][0]), precision="float16")


def test_float32_stays_float32(cuda):
    cuda.build_suite(tile_edges([(64, 64)], DEEPEST_STEP, edges=[0]))
    assert not any("mma" in kernel.ptx for kernel in kernels_of(cuda.path))


def test_tf32_keeps_nans_and_infinities(cuda):
    x = random(16, 8)
    x[0, 0], x[1, 1], x[2, 2] = np.uint32(0x7FFFFFFF).view(np.float32), np.inf, -np.inf
    suite = GpuSuite()
    suite.tiled((16, 64), suite.add("MatMul", suite.input(x), random(8, 8)))
    cuda.check(suite, tolerance=2e-3, precision="tf32")


def check_float16_attention(cuda, sizes=((2, 17, 65, 8), (1, (3, 33, 1), (70, 1, 520), 40))):
    """Each of its few roundings is worth 5e-4."""
    suite = attention(np.float16, sizes=sizes)
    model = suite.model()
    for value in model.graph.input:
        value.type.tensor_type.elem_type = onnx.TensorProto.DOUBLE
    exact = ReferenceEvaluator(model)

    def oracle(feed):
        return [y.astype(np.float16) for y in exact.run(None, {name: x.astype(np.float64) for name, x in feed.items()})]

    cuda.check(suite, oracle, tolerance=3e-3)
    assert all("f32.f16.f16.f32" in kernel.ptx for kernel in kernels_of(cuda.path) if "bar.sync" in kernel.ptx)


def test_a_float16_model(cuda):
    check_float16_attention(cuda)


@pytest.mark.slow
def test_float16_attention_of_every_width_and_height(cuda):
    widths = [(1, 18, 70, width) for width in (1, 15, 16, 17, 64, 80, 128, 136)]
    check_float16_attention(cuda, [*widths, (140, 65, 9, 16), (70, 100, 130, 8)])


@pytest.mark.parametrize(
    "precision",
    ["bfloat16", pytest.param("float16", marks=pytest.mark.slow), pytest.param("tf32", marks=pytest.mark.slow)],
)
def test_extreme_attention(cuda, precision):
    """Float16 cannot hold its largest values."""
    suite = extreme_attention(largest=6e4 if precision == "float16" else 3e38)
    suite.wanted = {name: (expected, 2e-2, 0) for name, (expected, _, _) in suite.wanted.items()}
    cuda.build_suite(suite, precision)
    suite.judge(cuda.run(suite.feeds())[0])


def check_bytes(gpu):
    suite, expected = GpuSuite(), []
    for rows, terms, columns in ((33, 144, 68), (5, 67, 3)):
        a, b = integers(0, 256, rows, terms, dtype=np.uint8), integers(-128, 128, terms, columns, dtype=np.int8)
        suite.tiled((32, 64), suite.add("MatMulInteger", suite.input(a), b))
        expected.append(a.astype(np.int32) @ b.astype(np.int32))
    gpu.check(suite, lambda _: expected)


def test_bytes_are_exact(gpu):
    check_bytes(gpu)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ROUNDINGS)
def test_every_edge(cuda, precision):
    check_precision(cuda, tile_edges(TILES, DEEPEST_STEP), precision)


def test_float16_stores_matmul_operands_in_16_bits(gpu):
    """An output stays float32, and so do weights that a folded scale takes out of float16's range."""
    suite = GpuSuite()
    first = suite.add("MatMul", suite.random(64, 32), random(32, 32))
    hidden = suite.step("Relu", suite.step("MatMul", first, random(32, 256)))
    last = suite.step("MatMul", suite.step("Reshape", hidden, np.array([128, 128])), random(128, 8))
    suite.add("Mul", last, np.float32(1e30))
    gpu.check(suite, tolerance=2e-3, precision="float16")
    tenon.explain(suite.model(), gpu.folder / "page.html", target=gpu.target, precision="float16")
    assert "float16[64x256]" in (gpu.folder / "page.html").read_text()


@pytest.mark.parametrize("scale", [1e5, 1e3], ids=["an input", "a stored activation"])
def test_an_activation_beyond_float16_stops_the_run(gpu, scale):
    """Behind the ReLU, an overflow to minus infinity would look like an ordinary 0."""
    suite = GpuSuite()
    hidden = suite.step("MatMul", suite.random(20, 32), 40 * random(32, 32))
    suite.add("Relu", suite.step("MatMul", hidden, random(32, 8)))
    model, x = gpu.compile(suite.model(), "--precision", "float16"), random(20, 32)
    error = refusal(model, x * np.float32(scale))
    assert (error.code, error.layer) == ("float16-overflow", hidden) and "bfloat16" in error.message
    assert_close(model(x), *reference(suite.model(), {"x0": x}).values(), 2e-3)
    x[3, 0] = np.inf
    assert np.isfinite(np.delete(model(x), 3, axis=0)).all()


def test_a_mean_fits_float16_where_its_sum_would_not(gpu):
    suite = GpuSuite()
    features = suite.step("Conv", suite.input(30 + random(1, 8, 56, 56)), abs(random(8, 8, 1, 1)))
    suite.add("Conv", suite.step("GlobalAveragePool", features), random(4, 8, 1, 1))
    gpu.check(suite, tolerance=2e-3, precision="float16")
