"""Int8 matmuls and convolutions, against NumPy in 64 bits: ONNX Runtime's sums saturate on some CPUs."""

import itertools
import os
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tenon
from schedule.harness import Machine, Suite

TYPES = list(itertools.product((np.uint8, np.int8), repeat=2))
INT8 = ".* in int8"
VARIANTS = {
    "core-avx2": {"avx2", "fma"},
    "alderlake": {"avx2", "fma", "avx_vnni"},
    "skylake-avx512": {"avx512bw", "avx512dq", "avx512vl"},
    "cascadelake": {"avx512_vnni"},
}


def random_bytes(generator, dtype, *shape):
    """A third of them are extreme."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = generator.integers(low, high + 1, shape)
    return np.where(generator.random(shape) < 1 / 3, generator.choice([low, high], shape), values).astype(dtype)


def convolve(x, w, strides, dilations, pads, group):
    x = np.pad(x, [(0, 0), (0, 0), pads[::2], pads[1::2]])
    reach = [(size - 1) * dilation + 1 for size, dilation in zip(w.shape[2:], dilations, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, reach, axis=(2, 3))
    windows = windows[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]
    parts = zip(np.split(windows, group, axis=1), np.split(w, group), strict=True)
    return np.concatenate([np.einsum("ncyxij,ocij->noyx", a, b) for a, b in parts], axis=1)


def random_convolution(generator, types):
    group = int(generator.choice([1, 1, 2, 5]))
    channels, outputs = (int(n) for n in generator.integers([1, 1], [21, 40]))
    geometry = {
        "strides": generator.integers(1, 3, 2).tolist(),
        "dilations": generator.integers(1, 3, 2).tolist(),
        "pads": generator.integers(0, 3, 4).tolist(),
        "group": group,
    }
    x = random_bytes(generator, types[0], 2, group * channels, *generator.integers(5, 10, 2))
    w = random_bytes(generator, types[1], group * outputs, channels, *generator.integers(1, 4, 2))
    return x, w, geometry


@pytest.fixture(params=["llvm", *(f"llvm -mcpu={name}" for name in VARIANTS)])
def any_machine(request, tmp_path):
    """A variant that this CPU cannot run is skipped by name."""
    lacking = VARIANTS.get(request.param.partition("=")[2], set()) - set(Path("/proc/cpuinfo").read_text().split())
    if lacking:
        pytest.skip(f"'{request.param}' needs {', '.join(sorted(lacking))}")
    return Machine(request.param, tmp_path)


def test_integer_results_are_exact(any_machine):
    generator, suite, expected = np.random.default_rng(1), Suite(), []
    for types in TYPES:
        for _ in range(2):
            x, w, geometry = random_convolution(generator, types)
            x_zero, w_zero = (random_bytes(generator, dtype) for dtype in types)
            suite.keep(
                suite.takes(INT8, suite.step("ConvInteger", suite.input(x), suite.input(w), x_zero, w_zero, **geometry))
            )
            expected.append(convolve(x.astype(np.int64) - x_zero, w.astype(np.int64) - w_zero, **geometry))
    for types, (rows, depth, columns) in zip(
        TYPES, [(1, 1030, 65), (9, 33, 130), (29, 4, 1100), (7, 3, 17)], strict=True
    ):
        a, b = random_bytes(generator, types[0], rows, depth), random_bytes(generator, types[1], depth, columns)
        a_zero, b_zero = random_bytes(generator, types[0]), random_bytes(generator, types[1], columns)
        right = b if b.size > 4096 else suite.input(b)
        suite.keep(suite.takes(INT8, suite.step("MatMulInteger", suite.input(a), right, suite.input(a_zero), b_zero)))
        expected.append((a.astype(np.int64) - a_zero) @ (b.astype(np.int64) - b_zero))
    any_machine.check(suite, oracle=lambda _: [sums.astype(np.int32) for sums in expected])


def add_exact_convolution(suite, generator, algorithm, x, w, *, constant_zero=True, channels_last=False, **geometry):
    """Adds a ConvInteger of constant weights, and returns its result. A tuple for `x` is a dynamic input's runs."""
    runs = x if isinstance(x, tuple) else (x,)
    geometry = {"strides": [1, 1], "dilations": [1, 1], "pads": [0] * 4, "group": 1} | geometry
    x_zero, w_zero = random_bytes(generator, runs[0].dtype), random_bytes(generator, w.dtype) * (w.dtype == np.uint8)
    if channels_last:
        left = suite.step("Transpose", suite.input(x.transpose(0, 2, 3, 1).copy()), perm=[0, 3, 1, 2])
    else:
        left = suite.input(*runs, shape=[*runs[0].shape[:2], "h", "w"] if len(runs) > 1 else None)
    zero = x_zero if constant_zero else suite.input(x_zero)
    suite.keep(suite.takes(algorithm, suite.step("ConvInteger", left, w, zero, w_zero, **geometry)))
    return [convolve(run.astype(np.int64) - x_zero, w.astype(np.int64) - w_zero, **geometry) for run in runs]


def check_sums(machine, suite, expected):
    runs = itertools.count()

    def oracle(_):
        run = next(runs)
        return [sums[run % len(sums)].astype(np.int32) for sums in expected]

    machine.check(suite, oracle=oracle)


def test_depthwise_and_shallow_sums_are_exact(any_machine):
    generator, suite = np.random.default_rng(4), Suite()

    def add(algorithm, x_shape, w_shape, **options):
        shapes = x_shape if isinstance(x_shape, list) else [x_shape]
        runs = tuple(random_bytes(generator, np.uint8, *shape) for shape in shapes)
        x, w = runs if len(runs) > 1 else runs[0], random_bytes(generator, np.int8, *w_shape)
        return add_exact_convolution(suite, generator, algorithm, x, w, **options)

    expected = [
        add("depthwise 3x3 in int8", (2, 19, 4, 5), (19, 1, 3, 3), group=19, pads=[1] * 4, constant_zero=False),
        add("depthwise 5x2 in int8", (1, 3, 7, 6), (3, 1, 5, 2), group=3, pads=[2, 0, 3, 1], strides=[2, 2]),
        add("small groups 3x1 in int8", (1, 18, 5, 3), (18, 2, 3, 1), group=9, dilations=[2, 1], channels_last=True),
        add(INT8, (1, 3, 4, 21), (10, 3, 3, 3), pads=[1] * 4),  # planes of an image become words
        add(INT8, (1, 3, 4, 5), (5, 3, 2, 3), channels_last=True),  # a run of nine bytes crosses pixels
        add(INT8, (1, 10, 2, 4), (5, 10, 2, 2), dilations=[1, 2], channels_last=True),
        add(INT8, (1, 5, 3, 3), (15, 1, 2, 2), group=5),  # a channel multiplier
        add("depthwise 2x14 in int8", (1, 9, 3, 30), (9, 1, 2, 14), group=9, pads=[2, 7, 1, 9]),
    ]
    check_sums(any_machine, suite, expected)


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("seed", range(4))
def test_random_shallow_convolutions_are_exact(any_machine, monkeypatch, compiler, seed):
    monkeypatch.setenv("TENON_CC", os.environ.get("TENON_CC", compiler))
    generator, suite, expected = np.random.default_rng([seed, len(compiler)]), Suite(), []
    for number in range(12):
        types, channels = TYPES[generator.integers(4)], int(generator.choice([1, 1, 1, 2, 3, 4, 5, 8]))
        group = int(generator.choice([1, 2, 3, 9, 17, 32] if number % 3 else [1]))
        outputs = channels * int(generator.choice([1, 1, 1, 2] if group > 1 else [1, 7]))
        w = random_bytes(generator, types[1], group * outputs, channels, *generator.choice([1, 2, 3, 3, 5], 2))
        sizes = [(9, 22), (11, 9)] if number < 2 else [(generator.integers(9, 12), generator.choice([9, 14, 30, 103]))]
        runs = tuple(random_bytes(generator, types[0], 1 + seed % 2, group * channels, *size) for size in sizes)
        options = {
            "strides": generator.integers(1, 4, 2).tolist(),
            "dilations": generator.choice([1, 1, 2], 2).tolist(),
            "pads": (generator.integers(0, 4, 4) * (generator.random() < 0.7)).tolist(),
            "constant_zero": generator.random() < 0.7,
            "channels_last": number >= 2 and generator.random() < 0.5,
        }
        x = runs if number < 2 else runs[0]
        expected.append(add_exact_convolution(suite, generator, INT8, x, w, group=group, **options))
    check_sums(any_machine, suite, expected)


def test_activations_stay_quantized(any_machine):
    """Against the specification's formulas in float32, on every 8-bit value. Tables and maxima must be exact."""
    generator, suite, expected = np.random.default_rng(5), Suite(), []
    slopes = generator.uniform(0, 1, (19, 1, 1)).astype(np.float32)

    def real(x, scale, zero):
        return suite.step("DequantizeLinear", suite.input(x), np.float32(scale), zero), (
            x.astype(np.float32) - zero
        ) * np.float32(scale)

    def keep(name, values, scale, zero):
        suite.add("QuantizeLinear", name, np.float32(scale), zero)
        limits = np.iinfo(zero.dtype)
        expected.append(np.clip(np.round(values / np.float32(scale)) + zero, limits.min, limits.max).astype(zero.dtype))

    for source, target in TYPES:
        name, x = real(np.arange(259).astype(source), 0.031, source(77))
        keep(suite.step("Mul", name, suite.step("Tanh", name)), x * np.tanh(x), 0.023, target(5))
    for signs in (slopes, slopes - np.float32(0.5)):  # only the first keeps order
        name, x = real(random_bytes(generator, np.uint8, 1, 19, 4, 6), 0.25, np.uint8(130))
        pooled = suite.step("MaxPool", suite.step("PRelu", name, signs), kernel_shape=[2, 2], strides=[2, 2])
        keep(pooled, np.where(x < 0, x * signs, x).reshape(1, 19, 2, 2, 3, 2).max((3, 5)), 0.3, np.uint8(9))
    for zero in (np.uint8(0), np.uint8(101), np.uint8(254), np.int8(-3)):  # ties go to even before the zero point
        (a, x), (b, y) = (real(random_bytes(generator, np.uint8, 3, 37), scale, np.uint8(99)) for scale in (0.25, 0.5))
        keep(suite.step("Add", a, b), x + y, 0.5, zero)
        keep(suite.step("Relu", suite.step("Add", b, a)), np.maximum(x + y, 0), 0.5, zero)
        keep(suite.step("Concat", a, b, axis=1), np.concatenate([x, y], 1), 0.5, zero)
    any_machine.check(suite, oracle=lambda _: expected)


def test_extreme_sums_do_not_saturate(any_machine):
    suite = Suite()
    a, b = np.full((3, 4100), 255, np.uint8), np.tile(np.array([-128, 127], np.int8), (4100, 1))
    suite.keep(suite.takes(INT8, suite.step("MatMulInteger", suite.input(a), b)))
    any_machine.check(suite, oracle=lambda _: [(a.astype(np.int64) @ b).astype(np.int32)])


@pytest.mark.parametrize("largest", [64, 65])
def test_small_weights_are_multiplied_as_bytes(any_machine, largest):
    """255 * 64 * 2 is the last such sum that fits in an int16."""
    generator, suite = np.random.default_rng(6), Suite()
    a, b = random_bytes(generator, np.uint8, 13, 70), generator.choice([-largest, largest, 3], (70, 35)).astype(np.int8)
    a[0] = 255
    takes_pairs = largest == 64 and any_machine.target.endswith(("core-avx2", "skylake-avx512"))
    algorithm = "matmul in int8 with 7-bit" if takes_pairs else "matmul in int8,"
    suite.keep(suite.takes(algorithm, suite.step("MatMulInteger", suite.input(a), b)))
    any_machine.check(suite, oracle=lambda _: [a.astype(np.int32) @ b])


def test_integer_winograd_is_exact(machine):
    generator, suite = np.random.default_rng(7), Suite()
    signs = np.array([1, 1, -1, 1, 1, -1])  # with the filters below, near the ends of what the transforms can give
    extreme = np.broadcast_to(np.where(np.tile(np.outer(signs, signs), (4, 4)) > 0, 255, 0), (1, 64, 24, 24))
    images = [random_bytes(generator, np.uint8, 1, 65, *size) for size in [(21, 18), (3, 4), (9, 30)]]
    heavy = np.full((48, 160, 3, 3), -128, np.int8)  # sums of 26 bits, of which F(4,3) would lose one
    cases = [
        (r"winograd F\(4,3\) in int8", extreme.astype(np.uint8), heavy[:, :64], {}),
        (r"winograd F\(2,3\) in int8", np.full((1, 160, 14, 14), 255, np.uint8), heavy, {"pads": [1] * 4}),
        ("winograd", tuple(images), random_bytes(generator, np.int8, 70, 65, 3, 3), {"pads": [1, 2, 0, 1]}),
    ]
    expected = [add_exact_convolution(suite, generator, name, x, w, **options) for name, x, w, options in cases]
    check_sums(machine, suite, expected)


def test_requantized_results_are_within_a_step(any_machine):
    generator, suite, expected = np.random.default_rng(2), Suite(), []
    for number, types in enumerate(TYPES * 2):
        x, w, geometry = random_convolution(generator, types)
        x_zero, y_zero = random_bytes(generator, types[0]), random_bytes(generator, types[0])
        w_zero = random_bytes(generator, types[1], len(w)) * types[1](number % 2)
        x_scale, w_scale = np.float32(0.03), generator.uniform(0.001, 0.002, len(w)).astype(np.float32)
        bias = generator.standard_normal(len(w)).astype(np.float32)
        sums = convolve(x.astype(np.int64) - x_zero, w.astype(np.int64) - w_zero[:, None, None, None], **geometry)
        real = sums * (np.float64(x_scale) * w_scale[:, None, None]) + bias[:, None, None]
        y_scale, limits = np.float32(real.std() / 60), np.iinfo(types[0])
        expected.append(np.clip(np.round(real / y_scale) + y_zero, limits.min, limits.max))

        left = suite.step("DequantizeLinear", suite.input(x), x_scale, x_zero)
        conv = suite.step("Conv", left, suite.step("DequantizeLinear", w, w_scale, w_zero, axis=0), bias, **geometry)
        suite.takes(INT8, conv)
        suite.add("QuantizeLinear", conv, y_scale, y_zero)
    (feed,) = suite.feeds()
    for actual, wanted in zip(tenon.load(any_machine.compile(suite)).run(feed).values(), expected, strict=True):
        assert np.abs(actual - wanted).max() <= 1
        assert np.mean(actual != wanted) < 0.01


def test_weight_only_quantized_weights_are_unpacked_in_registers(any_machine):
    generator, suite = np.random.default_rng(3), Suite()
    suite.opset = 21
    cases = [
        (ml_dtypes.int4, 16, (1, 3)),
        (ml_dtypes.uint4, 64, (1, 12)),
        (np.int8, 0, (2, 8)),
        (np.uint8, 32, (9, 40)),
    ]
    weights = []
    for (dtype, block, rows), columns in zip(cases, (130, 47, 64, 33), strict=True):
        low, high = ml_dtypes.iinfo(dtype).min, ml_dtypes.iinfo(dtype).max
        coarse = (192 // block, columns) if block else (columns,)
        stored, zero = (generator.integers(low, high + 1, shape) for shape in ((192, columns), coarse))
        scale = generator.uniform(0.5, 2, coarse).astype(np.float32)
        spread = [np.repeat(part, block, axis=0) if block else part for part in (zero, scale)]
        weights.append((stored - spread[0]) * spread[1].astype(np.float64))
        layout = {"axis": 0, "block_size": block} if block else {"axis": 1}
        right = suite.step("DequantizeLinear", stored.astype(dtype), scale, zero.astype(dtype), **layout)
        algorithm = f"matmul with {ml_dtypes.iinfo(dtype).bits}-bit weights"
        suite.keep(suite.takes(algorithm, suite.step("MatMul", suite.random(rows, 192), right)))
    any_machine.check(
        suite, oracle=lambda feed: [(x @ w).astype(np.float32) for x, w in zip(feed.values(), weights, strict=True)]
    )


def test_an_infinite_scale_is_not_taken_out_of_the_sum(machine):
    suite, scale = Suite(), np.float32([1, np.inf])
    left = suite.step("DequantizeLinear", suite.input(np.uint8([[2, 0, 1, 1]])), np.float32(1))
    suite.add("MatMul", left, suite.step("DequantizeLinear", np.ones((4, 2), np.int8), scale, axis=1))
    machine.check(suite, oracle=lambda _: [np.float32([[4, np.nan]])])


def test_a_subnormal_scale_keeps_its_normal_weights(machine):
    suite, scale = Suite(), np.ldexp(np.arange(1, 17), -132).astype(np.float32)
    x, stored = np.full((1, 32), 2.0**120, np.float32), np.full((32, 16), 64, np.int8)
    suite.add("MatMul", suite.input(x), suite.step("DequantizeLinear", stored, scale, axis=1))
    machine.check(suite, oracle=lambda feed: [(x @ (stored * scale.astype(np.float64))).astype(np.float32)])


def test_a_quantized_weight_of_zero_ignores_an_outlier(machine):
    generator, suite = np.random.default_rng(3), Suite()
    x, scale = generator.normal(size=(1, 64)).astype(np.float32), generator.uniform(0.5, 2, 32).astype(np.float32)
    stored, zero = (generator.integers(1, 256, shape, np.uint8) for shape in ((64, 32), 32))
    x[0, 5], stored[5] = 1e9, zero
    right = suite.step("DequantizeLinear", stored, scale, zero)
    suite.keep(suite.takes("matmul with 8-bit weights", suite.step("MatMul", suite.input(x, shape=["n", 64]), right)))
    machine.check(suite, oracle=lambda _: [(x @ ((stored.astype(float) - zero) * scale)).astype(np.float32)])


def test_a_long_quantized_panel_is_dequantized_in_chunks(machine):
    generator, suite = np.random.default_rng(8), Suite()
    stored, scale = generator.integers(-128, 128, (4096, 21), np.int8), np.float32(0.01)
    x = suite.random((1, 3, 50), 4096)
    suite.keep(suite.takes("matmul with 8-bit", suite.step("MatMul", x, suite.step("DequantizeLinear", stored, scale))))
    machine.check(suite, oracle=lambda feed: [np.float32(feed[x] @ (stored * np.float64(scale)))])


def test_activations_are_quantized_by_blocks_only_on_request(any_machine):
    generator, suite, cases = np.random.default_rng(9), Suite(), []
    for bits, block, has_zeros, level in [(4, 32, False, 4), (4, 16, True, 4), (8, 128, True, 4), (4, 32, True, 0)]:
        depth, columns = 256, 37
        stored = generator.choice([0, 2**bits - 1, 5], (columns, depth // block, block)).astype(np.uint8)
        scales = generator.uniform(0.5, 2, (*stored.shape[:2], 1)).astype(np.float32)
        zeros = generator.integers(0, 2**bits, scales.shape, np.uint8) if has_zeros else np.uint8(2 ** (bits - 1))
        packed = [
            part[..., ::2] | part[..., 1::2] << 4 if bits == 4 else part
            for part in (stored, (zeros + 0 * stored)[..., 0])
        ]
        x = suite.random((1, 0, 2, 5, 23), depth)
        sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block, "accuracy_level": level}
        operands = [x, packed[0], scales.ravel(), *[packed[1].ravel()] * has_zeros]
        name = suite.step("MatMulNBits", *operands, domain="com.microsoft", **sizes)
        suite.keep(suite.takes(f"matmul {'in int8 ' * (level == 4)}with {bits}-bit", name))
        cases.append(
            (x, min(block, 32) * (level == 4), ((stored - np.float64(zeros)) * scales).reshape(columns, depth))
        )
        suite.examples[x][3][1], suite.examples[x][3][2], suite.examples[x][3][3, 7] = 0, 1, np.nan

    def rounded(x, block):
        blocks = x.reshape(len(x), x.shape[1] // block, block)
        peaks = np.maximum(np.abs(blocks).max(2, keepdims=True), np.float32(1e-30))
        return (np.rint(blocks * (np.float32(127) / peaks)) * np.float64(peaks) / 127).reshape(x.shape)

    def oracle(feed):
        return [np.float32((rounded(feed[x], block) if block else feed[x]) @ weights.T) for x, block, weights in cases]

    any_machine.check(suite, oracle=oracle)
