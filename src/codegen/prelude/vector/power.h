/* pow on vectors. It works in float64, so a result that float32 can hold, such as 10^2, is exact. */
#ifndef TENON_CODEGEN_PRELUDE_VECTOR_POWER_H
#define TENON_CODEGEN_PRELUDE_VECTOR_POWER_H

#include "codegen/prelude/vector/math.h"

/* Two registers. No function takes one, since that would depend on the calling convention. */
typedef double tn_doubles __attribute__((vector_size(8 * TN_LANES)));
typedef uint64_t tn_longs __attribute__((vector_size(8 * TN_LANES)));

/* For a finite x above 0. With x = 2^n m, ln(m) = 2 atanh(s) where s = (m - 1) / (m + 1). Both series are Taylor's. */
TN_INLINE tn_vf32 tn_positive_power(tn_vf32 x, tn_vf32 y) {
    const double shifter = 0x1.8p52 + 1023, ln2 = 0.6931471805599453;
    tn_vbool is_subnormal = x < 0x1p-126F;
    x *= tn_select_vf32(is_subnormal, tn_splat_vf32(0x1p23F), tn_splat_vf32(1));
    tn_vu32 exponent = ((tn_vu32)x - (tn_vu32)tn_splat_vf32(0.707106781F)) & 0xff800000U;
    tn_vf32 n = tn_vf32_from_vi32(((tn_vi32)exponent >> 23) - (is_subnormal & 23));
    tn_doubles m = __builtin_convertvector((tn_vf32)((tn_vu32)x - exponent), tn_doubles);
    tn_doubles s = (m - 1) / (m + 1), q = s * s, qq = q * q;
    tn_doubles series =
        (1 + q * (1. / 3)) + qq * ((1. / 5 + q * (1. / 7)) + qq * (1. / 9 + q * (1. / 11) + qq * (1. / 13)));
    tn_doubles bits = __builtin_convertvector(n, tn_doubles) + s * (2 / ln2) * series;
    bits *= __builtin_convertvector(y, tn_doubles);

    tn_doubles shifted = bits + shifter, r = (bits - (shifted - shifter)) * ln2, rr = r * r;
    series = (1. / 24 + r * (1. / 120)) + rr * (1. / 720 + r * (1. / 5040) + rr * (1. / 40320));
    series = (1 + r) + rr * ((1. / 2 + r * (1. / 6)) + rr * series);
    tn_vf32 power = __builtin_convertvector(series * (tn_doubles)((tn_longs)shifted << 52), tn_vf32);
    tn_vf32 rough = __builtin_convertvector(bits, tn_vf32);
    power = tn_select_vf32(rough > 200, tn_splat_vf32(__builtin_inff()), power);
    return tn_select_vf32(rough < -200, tn_splat_vf32(0), power);
}

/* The C library takes the lanes that hold a NaN or an infinity. */
TN_INLINE tn_vf32 tn_pow_vf32(tn_vf32 x, tn_vf32 y) {
    tn_vf32 size = tn_abs_vf32(x), half = 0.5F * y;
    tn_vf32 of_zero = tn_select_vf32(y < 0, tn_splat_vf32(__builtin_inff()), tn_vf32_from_vbool(y == 0));
    tn_vf32 power = tn_select_vf32(size == 0, of_zero, tn_positive_power(size, y));
    tn_vbool is_whole = tn_round_vf32(y) == y, is_odd = is_whole & (tn_round_vf32(half) != half);
    power = (tn_vf32)((tn_vi32)power | ((tn_vi32)x & is_odd & INT32_MIN) | ((x < 0) & ~is_whole));
    tn_vbool is_special = ~((size < __builtin_inff()) & (tn_abs_vf32(y) < __builtin_inff()));
    if (__builtin_expect(tn_any(is_special), 0))
        for (int lane = 0; lane < TN_LANES; lane++)
            if (is_special[lane])
                power[lane] = tn_pow_f32(x[lane], y[lane]);
    return power;
}

#endif
