/* Special functions, element by element in float64. Each comes from its series, recurrence or integral, so there are
 * no tables of fitted coefficients. */
#include "runtime/carried/carried.h"

#include <float.h>
#include <math.h>

#define PI 3.14159265358979323846
#define EULER_GAMMA 0.57721566490153286061

enum {
    MAX_TERMS = 1 << 20, /* of any series or recurrence; beyond it the result is a NaN */
    LARGE = 20,          /* from here on, asymptotic series reach float64's precision */
};

/* The Bernoulli numbers B2, B4, ... */
static const double bernoulli[] = {1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6};
enum { BERNOULLI_COUNT = sizeof bernoulli / sizeof bernoulli[0] };

static double digamma(double x) {
    if (x <= 0)
        return x == 0 ? copysign(INFINITY, -x) : x == floor(x) ? NAN : digamma(1 - x) - PI / tan(PI * fmod(x, 1));
    double sum = 0, power = 1;
    while (x < LARGE)
        sum -= 1 / x++;
    for (int k = 1; k <= BERNOULLI_COUNT; k++)
        sum -= bernoulli[k - 1] * (power /= x * x) / (2 * k);
    return sum + log(x) - 0.5 / x;
}

/* Hurwitz's, by Euler-Maclaurin summation. */
static double zeta(double s, double q) {
    if (s == 1 || (s > 1 && q <= 0 && q == floor(q)))
        return INFINITY;
    if (!(s > 1) || !(q > -MAX_TERMS) || (q < 0 && s != floor(s)))
        return NAN;
    double sum = 0;
    for (int k = 0; k < LARGE || q < LARGE; k++)
        sum += pow(q++, -s);
    double last = pow(q, -s), term = last * s / (2 * q);
    for (int k = 1; k <= BERNOULLI_COUNT && last > 0; k++) {
        sum += bernoulli[k - 1] * term;
        term *= (s + 2 * k - 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2) * q * q);
    }
    return sum + pow(q, 1 - s) / (s - 1) + last / 2;
}

static double polygamma(double x, double order) {
    return order == 0 ? digamma(x) : (fmod(order, 2) == 0 ? -1 : 1) * tgamma(order + 1) * zeta(order + 1, x);
}

/* The regularised incomplete gamma function: the lower by its series, and the upper by its continued fraction. */
static double incomplete_gamma(double a, double x, bool is_upper) {
    if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || isinf(a))))
        return NAN;
    if (a == 0 || x == 0 || isinf(a) || isinf(x))
        return (x > a) != is_upper;
    double factor = exp(a * log(x) - x - lgamma(a)), value = 1 / a;
    bool by_series = x < a + 1;
    double term = value, b = x + 1 - a, numerator = INFINITY, denominator = 1 / b;
    value = by_series ? value : denominator;
    for (int k = 1; k < MAX_TERMS; k++) {
        double old = value;
        if (by_series) {
            value += term *= x / (a + k);
        } else {
            b += 2;
            denominator = 1 / (b - k * (k - a) * denominator);
            numerator = b - k * (k - a) / numerator;
            value *= numerator * denominator;
        }
        if (fabs(value - old) <= DBL_EPSILON * fabs(old))
            return by_series == is_upper ? 1 - factor * value : factor * value;
    }
    return NAN;
}

static double scaled_erfc(double x) {
    if (!(x > LARGE))
        return exp(x * x) * erfc(x);
    double sum = 1, term = 1;
    for (int k = 1; k < 12; k++)
        sum += term *= (0.5 - k) / (x * x);
    return sum / (x * sqrt(PI));
}

/* The x for which erfc(x) is `tail`, from 0 to 1, and erf(x) is `rest`. Newton's method uses the more exact of them. */
static double invert_erf(double tail, double rest) {
    if (!(tail > 0))
        return tail == 0 ? INFINITY : NAN;
    double x = rest < 0.5 ? rest : sqrt(-log(tail));
    for (int step = 0; step < 8; step++)
        x += sqrt(PI) / 2 *
             (rest < 0.5 ? (rest - erf(x)) * exp(x * x) : (log(scaled_erfc(x)) - x * x - log(tail)) * scaled_erfc(x));
    return x;
}

/* Hankel's series in 1 / x for Bessel functions. sums[i] gets the terms whose number is i modulo 4. */
static void hankel_series(double order, double x, double sums[4]) {
    double term = sums[0] = 1;
    sums[1] = sums[2] = sums[3] = 0;
    for (int k = 1; k < 2 * LARGE && k < 2 * x; k++)
        sums[k % 4] += term *= (4 * order * order - (2 * k - 1) * (2 * k - 1)) / (8 * k * x);
}

/* J for a `shift` of 0, and Y for one of 1. */
static double oscillating_bessel(double order, double x, int shift) {
    double sums[4], lag = (order + shift + 0.5) * PI / 2;
    hankel_series(order, x, sums);
    double cosine = cos(x) * cos(lag) + sin(x) * sin(lag), sine = sin(x) * cos(lag) - cos(x) * sin(lag);
    return sqrt(2 / (PI * x)) * ((sums[0] - sums[2]) * cosine - (sums[1] - sums[3]) * sine);
}

/* Of order 0 or 1, for x >= 0. Miller's backward recurrence gives every J, and Neumann's series gives Y from those. */
static double bessel(int order, double x, bool is_second_kind) {
    if (!(x < LARGE))
        return oscillating_bessel(order, x, is_second_kind);
    double j[2] = {1, x / 2}, series[2] = {0, 0}, scale = 1;
    if (x > 1e-8) {
        j[0] = 1e-300;
        j[1] = scale = 0;
        for (int n = 2 * (int)x + LARGE + 4; n > 0; n--) {
            int k = n / 2;
            scale += n % 2 ? 0 : 2 * j[0];
            series[n % 2] += !k ? 0 : (k % 2 ? -j[0] : j[0]) * (n % 2 ? (double)n / (k * (k + 1)) : 2.0 / k);
            double lower = 2 * n / x * j[0] - j[1];
            j[1] = j[0];
            j[0] = lower;
        }
        scale += j[0];
    }
    if (!is_second_kind)
        return j[order] / scale;
    double sum = (log(x / 2) + EULER_GAMMA - order) * j[order] - (order ? j[0] / x : 0) - series[order];
    return x == 0 ? -INFINITY : 2 / PI * sum / scale;
}

/* I times exp(-|x|), of order 0 or 1. */
static double scaled_bessel_i(int order, double x) {
    double size = fabs(x), sums[4], term = order ? size / 2 : 1, sum = term;
    if (size < LARGE) {
        for (int k = 1; k < 3 * LARGE; k++)
            sum += term *= size * size / (4 * k * (k + order));
        sum *= exp(-size);
    } else {
        hankel_series(order, size, sums);
        sum = (sums[0] - sums[1] + sums[2] - sums[3]) / sqrt(2 * PI * size);
    }
    return order ? copysign(sum, x) : sum;
}

/* K times exp(x), by the trapezoidal rule on the integral of exp(x - x cosh t) cosh(order t). */
static double scaled_bessel_k(double order, double x) {
    if (!(x > 0) || isinf(x))
        return x == 0 ? INFINITY : x > 0 ? 0 : NAN;
    double step = fmin(0.2, 0.5 / sqrt(x)), sum = 0.5, exponent = 0;
    for (int k = 1; exponent < 3 * LARGE; k++) {
        exponent = 2 * x * pow(sinh(k * step / 2), 2);
        sum += exp(-exponent) * cosh(order * k * step);
    }
    return sum * step;
}

static double airy(double x) {
    double size = fabs(x), phase = 2 * size * sqrt(size) / 3;
    if (x > 1)
        return sqrt(x / 3) / PI * scaled_bessel_k(1.0 / 3, phase) * exp(-phase);
    if (!(x > -7))
        return sqrt(size) / 3 * (oscillating_bessel(1.0 / 3, phase, 0) + oscillating_bessel(-1.0 / 3, phase, 0));
    double even = 1 / (cbrt(9) * tgamma(2.0 / 3)), odd = -x / (cbrt(3) * tgamma(1.0 / 3)), sum = 0;
    for (int k = 3; k < 6 * LARGE; k += 3) {
        sum += even + odd;
        even *= x * x * x / (k * (k - 1));
        odd *= x * x * x / (k * (k + 1));
    }
    return sum;
}

/* By the three-term recurrence of each family. A negative degree gives 0. */
static double polynomial(int function, double x, double degree) {
    const double firsts[] = {x, 2 * x, 2 * x - 1, 2 * x + 1, 2 * x, x, 1 - x, x};
    double before = 1, value = firsts[function - ABI_CHEBYSHEV_T];
    if (!(degree >= 1 && degree <= MAX_TERMS))
        return degree > MAX_TERMS ? NAN : degree > -1;
    for (int k = 1; k < (int)degree; k++) {
        double next = function == ABI_HERMITE      ? 2 * (x * value - k * before)
                      : function == ABI_HERMITE_HE ? x * value - k * before
                      : function == ABI_LAGUERRE   ? ((2 * k + 1 - x) * value - k * before) / (k + 1)
                      : function == ABI_LEGENDRE   ? ((2 * k + 1) * x * value - k * before) / (k + 1)
                                                   : 2 * x * value - before;
        before = value;
        value = next;
    }
    return value;
}

static double binary_exponent(double x) {
    int exponent = 0;
    (void)frexp(x, &exponent);
    return isfinite(x) ? exponent : 0;
}

static double evaluate(int function, double x, double y, bool is_float32) {
    switch (function) {
    case ABI_LOG_GAMMA:
        return lgamma(x);
    case ABI_POLYGAMMA:
        return polygamma(x, y);
    case ABI_ZETA:
        return zeta(x, y);
    case ABI_LOWER_GAMMA:
    case ABI_UPPER_GAMMA:
        return incomplete_gamma(x, y, function == ABI_UPPER_GAMMA);
    case ABI_ERFC:
        return erfc(x);
    case ABI_SCALED_ERFC:
        return scaled_erfc(x);
    case ABI_INVERSE_ERF:
        return copysign(invert_erf(1 - fabs(x), fabs(x)), x);
    case ABI_NORMAL_QUANTILE:
        return copysign(sqrt(2) * invert_erf(2 * (x < 0.5 ? x : 1 - x), fabs(2 * x - 1)), x - 0.5);
    case ABI_BESSEL_J:
        return bessel(y != 0, fabs(x), false) * (y != 0 && x < 0 ? -1 : 1);
    case ABI_BESSEL_Y:
        return x < 0 ? NAN : bessel(y != 0, x, true);
    case ABI_BESSEL_I:
        return scaled_bessel_i(y != 0, x) * exp(fabs(x));
    case ABI_SCALED_BESSEL_I:
        return scaled_bessel_i(y != 0, x);
    case ABI_BESSEL_K:
        return scaled_bessel_k(y != 0, x) * exp(-x);
    case ABI_SCALED_BESSEL_K:
        return scaled_bessel_k(y != 0, x);
    case ABI_AIRY:
        return airy(x);
    case ABI_NEXT_AFTER:
        return is_float32 ? nextafterf((float)x, (float)y) : nextafter(x, y);
    case ABI_MANTISSA:
        return ldexp(x, -(int)binary_exponent(x));
    case ABI_EXPONENT:
        return binary_exponent(x);
    default:
        return polynomial(function, x, y);
    }
}

static RoutinePlan plan(const AbiOperand *tensors, const int64_t *parameters) {
    (void)parameters;
    return (RoutinePlan){tensors[0].dims[0], routine_grain(200), 0};
}

static void run(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    (void)scratch;
    const AbiOperand *tensors = job->tensors;
    for (int64_t i = begin; i < end; i++)
        real_store(&tensors[2], i,
                   evaluate((int)job->parameters[0], real_load(&tensors[0], i), real_load(&tensors[1], i),
                            tensors[0].dtype == TENON_FLOAT32));
}

CARRIED const Routine routine_special = {plan, run};
