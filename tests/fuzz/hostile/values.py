"""Arrays of the kinds that real data has and tidy tests lack."""

import numpy as np


def _box(g, shape):
    """A random part of an array, which spans some of its axes."""
    spans = [sorted(g.random.sample(range(size + 1), 2)) if size else [0, 0] for size in shape]
    wholes = [0.7 if axis < len(shape) - 2 else 0.2 for axis in range(len(shape))]
    return tuple(slice(None) if g.chance(whole) else slice(*span) for span, whole in zip(spans, wholes, strict=True))


def normal(g, shape):
    return g.numbers.standard_normal(shape)


def quarters(g, shape):
    return g.numbers.integers(-8, 9, shape) / 4


def pixels(g, shape):
    return g.numbers.integers(0, 256, shape) / g.pick(1, 255)


def flat(g, shape):
    return np.full(shape, g.pick(1, 1, 0.1, 3, 41))


def mask(g, shape):
    """Zeros and ones: a hole, or scattered."""
    if g.chance(0.3):
        return (g.numbers.random(shape) < g.pick(0.02, 0.5, 0.95)) * 1.0
    values = np.ones(shape)
    values[_box(g, shape)] = 0
    return values


def outliers(g, values, limits):
    for _ in range(g.pick(1, 1, 2)):
        size = g.pick(300, 3e3, 6e4) if limits.bits == 16 else g.pick(1e3, 1e5, 1e7, 1e7, 1e20, 1e20, limits.max)
        values.flat[g.random.randrange(values.size)] = g.pick(1, -1) * float(size)


def not_finite(g, values, limits):
    for _ in range(g.pick(1, 1, 2)):
        values.flat[g.random.randrange(values.size)] = g.pick(np.nan, np.nan, np.inf, -np.inf)


def zeros(g, values, limits):
    values[_box(g, values.shape)] = g.pick(0.0, 0.0, -0.0)


def subnormals(g, values, limits):
    values[_box(g, values.shape)] *= g.pick(4 * float(limits.smallest_subnormal), float(limits.tiny) / 4)


def mixed_scales(g, values, limits):
    """By row, channel or feature: one apart from the rest, or each its own."""
    lines = np.moveaxis(np.atleast_1d(values), g.random.randrange(max(values.ndim, 1)), -1)
    most = 2 if limits.bits == 16 else g.pick(2, 4, 9)
    if g.chance(0.5):
        lines[..., g.random.randrange(lines.shape[-1])] *= 10.0 ** g.pick(most, -most)
    else:
        lines *= 10 ** g.numbers.uniform(-most, most, lines.shape[-1])


def other_scale(g, values, limits):
    values *= g.pick(1e-3, 30, 300) if limits.bits == 16 else g.pick(1e-30, 1e-12, 1e-4, 30, 100, 1e4, 1e12)


def large_mean(g, values, limits):
    values += g.pick(100, 1000) if limits.bits == 16 else g.pick(300, 1e4, 101325, 1.7e9)


def fill_value(g, values, limits):
    """Where there is no data, or nothing to attend to."""
    values[_box(g, values.shape)] = g.pick(-np.inf, np.nan, -9999, float(limits.min))


FLAWS = (*[not_finite, outliers] * 3, *[mixed_scales, zeros] * 2, subnormals, other_scale, large_mean, fill_value)


def spoiled(g, values, dtype, count):
    """`values` with `count` flaws."""
    values = np.array(values, np.float64)
    for _ in range(count if values.size else 0):
        g.pick(*FLAWS)(g, values, np.finfo(np.float16 if dtype == np.float16 else np.float32))
    return values.astype(dtype)


def data(g, shape, dtype):
    kind = g.pick(normal, normal, normal, quarters, quarters, pixels, flat, mask) if all(shape) else normal
    return spoiled(g, kind(g, shape), dtype, g.pick(0, 1, 1, 1, 2))


def weights(g, shape, dtype, scale):
    kind = g.pick(normal, normal, normal, normal, quarters, quarters, flat, mask) if all(shape) else normal
    return spoiled(g, kind(g, shape) * scale, dtype, g.chance(0.12))
