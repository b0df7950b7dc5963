/* The circular and hyperbolic functions, and their inverses, on vectors. Each has a relative error below 6e-7, and
 * propagates a NaN. The coefficients are minimax fits of the relative error. */
#ifndef TENON_CODEGEN_PRELUDE_VECTOR_TRIGONOMETRY_H
#define TENON_CODEGEN_PRELUDE_VECTOR_TRIGONOMETRY_H

#include "codegen/prelude/vector/math.h"

#define TN_HALF_PI 1.57079633F

TN_INLINE tn_vf32 tn_times_sign(tn_vf32 a, tn_vf32 sign) {
    return (tn_vf32)((tn_vi32)a ^ ((tn_vi32)sign & INT32_MIN));
}

/* sin(x + phase * pi / 2), for a phase of 0 or 1 and x from 0 to 2^15. Each part of pi / 2 but the last is short, so
 * that its product with the number of quarter turns is exact. */
TN_INLINE tn_vf32 tn_near_sine(tn_vf32 x, float phase) {
    const float shifter = 0x1.8p23F;
    tn_vf32 shifted = tn_horner(x, tn_splat_vf32(0.318309886F), phase / 2) + shifter;
    tn_vf32 quarters = tn_horner(shifted - shifter, tn_splat_vf32(2), -phase);
    x = tn_fma_vf32(quarters, tn_splat_vf32(-0x1.92p0F), x);
    x = tn_fma_vf32(quarters, tn_splat_vf32(-0x1.fbp-12F), x);
    x = tn_fma_vf32(quarters, tn_splat_vf32(-0x1.51p-22F), x);
    x = tn_fma_vf32(quarters, tn_splat_vf32(-0x1.0b4612p-34F), x);
    tn_vf32 square = x * x, sum = tn_horner(tn_splat_vf32(2.60428203e-06F), square, -0.000198089591F);
    sum = tn_horner(sum, square, 0.00833305799F);
    sum = tn_horner(sum, square, -0.166666593F);
    sum = tn_clamp_vf32(tn_fma_vf32(sum, square * x, x), -1, 1);
    return (tn_vf32)((tn_vu32)sum ^ (tn_vu32)shifted << 31);
}

/* The C library takes the lanes that are too large for that. */
#define TN_PERIODIC(name, near)                              \
    TN_INLINE tn_vf32 tn_##name##_vf32(tn_vf32 x) {          \
        tn_vf32 size = tn_abs_vf32(x), result = (near);      \
        if (__builtin_expect(tn_any(size > 0x1p15F), 0))     \
            for (int lane = 0; lane < TN_LANES; lane++)      \
                if (size[lane] > 0x1p15F)                    \
                    result[lane] = tn_##name##_f32(x[lane]); \
        return result;                                       \
    }

/* The polynomial is a little short of 1 at a quarter turn. */
TN_INLINE tn_vf32 tn_near_cosine(tn_vf32 size) {
    return tn_select_vf32(size < 0x1p-12F, tn_splat_vf32(1), tn_near_sine(size, 1));
}

TN_PERIODIC(sin, tn_times_sign(tn_near_sine(size, 0), x))
TN_PERIODIC(cos, tn_near_cosine(size))
TN_PERIODIC(tan, tn_times_sign(tn_near_sine(size, 0), x) / tn_near_cosine(size))

/* atan(x) = pi / 2 - atan(1 / x) */
TN_INLINE tn_vf32 tn_atan_vf32(tn_vf32 x) {
    tn_vf32 size = tn_abs_vf32(x);
    tn_vbool is_large = size > 1;
    size = tn_select_vf32(is_large, 1 / size, size);
    tn_vf32 square = size * size, sum = tn_horner(tn_splat_vf32(0.00292069104F), square, -0.0163679232F);
    sum = tn_horner(sum, square, 0.0432118529F);
    sum = tn_horner(sum, square, -0.075522136F);
    sum = tn_horner(sum, square, 0.106660043F);
    sum = tn_horner(sum, square, -0.142110552F);
    sum = tn_horner(sum, square, 0.199937728F);
    sum = tn_horner(sum, square, -0.333331527F);
    sum = tn_fma_vf32(sum, square * size, size);
    return tn_times_sign(tn_select_vf32(is_large, TN_HALF_PI - sum, sum), x);
}

/* asin(x) up to 1/2. Above that it is acos(x), as 2 asin(sqrt((1 - x) / 2)). */
TN_INLINE tn_vf32 tn_small_angle(tn_vf32 size) {
    tn_vbool is_large = size > 0.5F;
    tn_vf32 square = tn_select_vf32(is_large, 0.5F - 0.5F * size, size * size);
    size = tn_select_vf32(is_large, 2 * tn_sqrt_vf32(square), size);
    tn_vf32 sum = tn_horner(tn_splat_vf32(0.0421663079F), square, 0.024179515F);
    sum = tn_horner(sum, square, 0.0454703759F);
    sum = tn_horner(sum, square, 0.0749529764F);
    sum = tn_horner(sum, square, 0.166667525F);
    return tn_fma_vf32(sum, square * size, size);
}

TN_INLINE tn_vf32 tn_asin_vf32(tn_vf32 x) {
    tn_vf32 size = tn_abs_vf32(x), angle = tn_small_angle(size);
    return tn_times_sign(tn_select_vf32(size > 0.5F, TN_HALF_PI - angle, angle), x);
}

TN_INLINE tn_vf32 tn_acos_vf32(tn_vf32 x) {
    tn_vf32 size = tn_abs_vf32(x), angle = tn_small_angle(size);
    tn_vf32 outer = tn_select_vf32(x < 0, 2 * TN_HALF_PI - angle, angle);
    return tn_select_vf32(size > 0.5F, outer, TN_HALF_PI - tn_times_sign(angle, x));
}

/* exp(x) / 2 for x >= 0. Halving comes first, since exp(x) overflows before its half does. */
TN_INLINE tn_vf32 tn_half_exp(tn_vf32 x) {
    const float shifter = 0x1.8p23F + 2 * 127;
    x = tn_min_bound_vf32(x, tn_splat_vf32(90));
    tn_vf32 shifted = tn_horner(x, tn_splat_vf32(1.44269504F), shifter), n = shifted - shifter;
    return tn_scale_exp(0.5F * tn_reduced_exp(x, n), n, shifted);
}

TN_INLINE tn_vf32 tn_cosh_vf32(tn_vf32 x) {
    tn_vf32 half = tn_half_exp(tn_abs_vf32(x));
    return tn_max_bound_vf32(half + 0.25F / half, tn_splat_vf32(1));
}

TN_INLINE tn_vf32 tn_sinh_vf32(tn_vf32 x) {
    tn_vf32 size = tn_abs_vf32(x), half = tn_half_exp(size), square = size * size;
    tn_vf32 sum = tn_horner(tn_horner(tn_splat_vf32(0.000203721944F), square, 0.00833028372F), square, 0.16666716F);
    return tn_times_sign(tn_select_vf32(size < 1, tn_fma_vf32(sum, square * size, size), half - 0.25F / half), x);
}

/* log(1 + x) for x >= 0. The quotient restores what the addition has rounded away. */
TN_INLINE tn_vf32 tn_log_one_plus(tn_vf32 x) {
    tn_vf32 sum = 1 + x;
    return tn_log_vf32(sum) + tn_select_vf32(x < 0x1p24F, (x - (sum - 1)) / sum, tn_splat_vf32(0));
}

/* log(1 + x + rest). Where x is large, `rest` equals it, and may have overflowed. */
TN_INLINE tn_vf32 tn_area(tn_vf32 x, tn_vf32 rest) {
    tn_vbool is_large = x > 0x1p26F;
    return tn_log_one_plus(tn_select_vf32(is_large, x, x + rest)) + 0.693147181F * tn_vf32_from_vbool(is_large);
}

TN_INLINE tn_vf32 tn_asinh_vf32(tn_vf32 x) {
    tn_vf32 square = x * x;
    return tn_times_sign(tn_area(tn_abs_vf32(x), square / (1 + tn_sqrt_vf32(1 + square))), x);
}

TN_INLINE tn_vf32 tn_acosh_vf32(tn_vf32 x) {
    return tn_select_vf32(x < 1, tn_splat_vf32(__builtin_nanf("")), tn_area(x - 1, tn_sqrt_vf32((x - 1) * (x + 1))));
}

TN_INLINE tn_vf32 tn_atanh_vf32(tn_vf32 x) {
    tn_vf32 size = tn_abs_vf32(x);
    return tn_times_sign(0.5F * tn_log_one_plus(2 * size / (1 - size)), x);
}

#endif
