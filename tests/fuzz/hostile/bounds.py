"""Interval arithmetic in float64, which says what each element of a result may be.

An element has a lowest and a highest right value, which follow from its own terms alone. Both are NaN where it must be
NaN, and the same infinity where it must be that. From -inf to inf means that it is not judged: it overflows on the way,
ONNX does not define it, or rounding decides whether it is finite.

Beside these, `exact` holds the value that a plain loop gets with no rounding, or NaN. That value is demanded only where
it reaches a comparison, a sign, a cast, a logarithm or a divisor, which call `strict`.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

LAYER_ERROR = 1e-4  # of the sum of the terms' magnitudes, however many they are
STEP_ERROR = 2e-6  # relative, of one element-wise function
FLOAT32 = np.finfo(np.float32)
EPSILON, LARGEST, TINY, QUANTUM = map(float, (FLOAT32.eps, FLOAT32.max, FLOAT32.tiny, FLOAT32.smallest_subnormal))
# Multiples of 1 / GRID add up without rounding, in any order, while their magnitudes stay below GRID_LIMIT.
GRID, GRID_LIMIT = 256, 2**24 / 256


@dataclass(eq=False)
class Bounds:
    low: np.ndarray
    high: np.ndarray
    exact: np.ndarray
    __array_ufunc__ = None  # so that `array * bounds` comes to __rmul__

    @property
    def shape(self):
        return self.low.shape

    @property
    def is_given(self):
        """No arithmetic has touched it, so even its zeros have known signs."""
        return self.low is self.high

    @property
    def ends(self):
        return (self.low,) if self.is_given else (self.low, self.high)

    @cached_property
    def unjudged(self):
        return (self.low == -np.inf) & (self.high == np.inf)

    @cached_property
    def magnitude(self):
        """The largest that it may have, or 0 where it is not finite."""
        return finite_part(np.maximum(np.abs(self.low), np.abs(self.high)))

    @cached_property
    def middle(self):
        return self.low if self.is_given else np.where(self.unjudged, 0, (self.low + self.high) / 2)

    @property
    def radius(self):
        return finite_part(self.high - self.low) / 2

    def moved(self, move):
        """`move` rearranges an array."""
        if self.is_given:
            return given(move(self.low))
        return Bounds(*(np.asarray(move(each)) for each in (self.low, self.high, self.exact)))

    def strict(self):
        if self.is_given:
            return self
        known = np.isfinite(self.exact)
        return Bounds(np.where(known, self.exact, self.low), np.where(known, self.exact, self.high), self.exact)

    def inexact(self):
        return Bounds(self.low, self.high.view(), np.full(self.shape, np.nan))

    def unless(self, doubt):
        """The same, but not judged where `doubt` is true."""
        if not np.any(doubt):
            return self
        return Bounds(*map(np.where, [doubt] * 3, (-np.inf, np.inf, np.nan), (self.low, self.high, self.exact)))

    def widened(self, error):
        error = finite_part(error)
        return settled(self.low - error, self.high + error, self.exact)

    def rounded(self, error=STEP_ERROR, quantum=QUANTUM, dtype=np.float32):
        """Rounding keeps the sign and zero, and a subnormal result is off by `quantum` at most."""
        low = self.low * (1 - error * np.sign(self.low)) - quantum * (self.low != 0)
        high = self.high * (1 + error * np.sign(self.high)) + quantum * (self.high != 0)
        low, high = np.where((low < 0) & (self.low >= 0), 0, low), np.where((high > 0) & (self.high <= 0), 0, high)
        exact = np.where(self.exact.astype(dtype) == self.exact, self.exact, np.nan)
        return settled(low, high, exact).unless(self.magnitude > float(np.finfo(dtype).max))

    def __getitem__(self, index):
        return self.moved(lambda array: array[index])

    def reshape(self, *shape):
        return self.moved(lambda array: array.reshape(*shape))

    def swapaxes(self, first, second):
        return self.moved(lambda array: array.swapaxes(first, second))

    def __neg__(self):
        return Bounds(-self.high, -self.low, -self.exact)

    def __abs__(self):
        return apply(np.abs, self, turns=(0,))

    def __add__(self, other):
        other = given(other)
        total = settled(self.low + other.low, self.high + other.high, self.exact + other.exact)
        return total.unless(self.unjudged | other.unjudged).rounded()

    def __sub__(self, other):
        return self + -given(other)

    def __rsub__(self, other):
        return -self + other

    def __mul__(self, other):
        return (apply(np.square, self, turns=(0,)) if other is self else apply(np.multiply, self, other)).rounded()

    def __truediv__(self, other):
        divisor = given(other).strict()
        quotient = apply(np.divide, self, divisor)
        # A computed zero may have either sign, and so may the infinity that it makes.
        is_undefined = (divisor.low == divisor.high) & np.isnan(quotient.low)
        return quotient.unless(may_be_zero(divisor) & ~is_undefined & (not divisor.is_given)).rounded()

    def __rtruediv__(self, other):
        return given(other) / self

    def __matmul__(self, other):
        return contraction(np.matmul, self, other, self.shape[-1])

    __radd__, __rmul__ = __add__, __mul__


def given(values):
    if isinstance(values, Bounds):
        return values
    values = np.asarray(values, np.float64)
    return Bounds(values, values, values)


def joined(join, parts):
    return Bounds(*(join([getattr(x, name) for x in parts]) for name in ("low", "high", "exact")))


def finite_part(values):
    return np.where(np.isfinite(values), values, 0)


def may_be_zero(x, below=0):
    return (x.low <= below) & (x.high >= -below)


def settled(low, high, exact):
    """An element that is finite at one end alone is not judged."""
    doubt = ~np.isfinite(high - low) & (low != high) & ~(np.isnan(low) & np.isnan(high))
    return Bounds(np.asarray(low), np.asarray(high).view(), np.asarray(exact)).unless(doubt)


def apply(function, *operands, turns=()):
    """An element-wise function, unrounded. It is monotonic in each operand, but for the `turns` of the first."""
    operands = list(map(given, operands))
    points, first = [x.ends for x in operands], operands[0]
    if not first.is_given:
        points[0] += tuple(np.clip(turn, first.low, first.high) for turn in turns)
    results = [np.asarray(function(*corner), np.float64) for corner in itertools.product(*points)]
    exact = [x.exact for x in operands]
    exact = np.where(reduce(np.logical_and, map(np.isfinite, exact)), function(*exact), np.nan)
    # Where only some results are NaN, only the lower end is.
    result = settled(reduce(np.minimum, results), reduce(np.fmax, results), exact)
    return result.unless(reduce(np.logical_or, (x.unjudged for x in operands)))


def select(condition, first, second):
    """Where the condition is undecided, either choice is right."""
    first, second = given(first), given(second)
    either = np.minimum(first.low, second.low), np.fmax(first.high, second.high), np.nan
    choices = zip((first.low, first.high, first.exact), (second.low, second.high, second.exact), either, strict=True)
    return settled(*(np.where(condition.low > 0, a, np.where(condition.high == 0, b, c)) for a, b, c in choices))


def truth(surely, possibly):
    low, high = np.asarray(surely, np.float64), np.asarray(surely | possibly, np.float64)
    return Bounds(low, high, np.where(low == high, low, np.nan))


def less(a, b, compare=np.less):
    a, b = given(a), given(b)
    doubt = a.unjudged | b.unjudged
    return truth(compare(a.high, b.low) & ~doubt, compare(a.low, b.high) | doubt)


def extreme(function, x):
    """`function` takes the largest or the least of some elements for each of its results."""
    result = settled(function(x.low), function(x.high), function(x.exact))
    if not x.unjudged.any():
        return result
    return result.unless(np.isnan(function(np.where(x.unjudged, np.nan, 0))))


def sum_error(count):
    """A short sum is held to the worst that a plain loop can do, which is less than a layer is allowed."""
    return min(LAYER_ERROR, (count + 16) * EPSILON)


def on_grid(x, grid):
    return np.where(x.exact * grid % 1 == 0, x.exact, np.nan)


def total(add, x, count):
    """`add` sums at most `count` elements for each of its results."""
    magnitude = add(x.magnitude)
    exact = np.where(magnitude < GRID_LIMIT, add(on_grid(x, GRID)), np.nan)
    result = settled(add(x.low), add(x.high), exact).widened(sum_error(count) * magnitude)
    return result.unless((magnitude > LARGEST) | (x.unjudged.any() and add(x.unjudged * 1.0) > 0))


def _reach(x):
    """The largest magnitude of an operand, plus the subnormal part that a contraction may flush."""
    return x.magnitude + np.minimum(x.magnitude, TINY) * may_be_zero(x, TINY)


def contraction(multiply, a, b, count, error=None, skips_zeros=False):
    """`multiply` sums at most `count` products of an element of `a` and one of `b` for each of its results.

    With `skips_zeros`, a product of a zero of `a` and a NaN or an infinity may be left out, as padding and masks are.
    """
    value, reach = multiply(a.middle, b.middle), multiply(_reach(a), _reach(b))
    magnitude = multiply(*(finite_part(np.abs(x.middle)) for x in (a, b)))
    radius = np.abs(reach - magnitude) + (error or sum_error(count)) * reach + count * TINY * (reach > 0)
    doubt = reach > LARGEST
    for x, other, product in ((a, b, multiply), (b, a, lambda right, left: multiply(left, right))):
        if x.unjudged.any():
            doubt |= product(x.unjudged * 1.0, np.ones(other.shape)) > 0
        skips = skips_zeros and x is b
        if (vast := ~np.isfinite(x.middle) if skips else np.isinf(x.middle)).any():
            doubt |= product(vast * 1.0, may_be_zero(other, TINY) * (skips | (other.magnitude > 0)) * 1.0) > 0
    factors = [on_grid(x, GRID**0.5) for x in (a, b)]
    exact = multiply(*factors) if all(np.isfinite(x).any() for x in factors) else np.nan
    return settled(value - radius, value + radius, np.where(reach < GRID_LIMIT, exact, np.nan)).unless(doubt)
