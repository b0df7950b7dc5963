/* exp, log, erf, tanh and sigmoid on vectors, without branches.
 *
 * Each has a relative error below 4e-7, propagates a NaN, and gives its exact limits at the infinities. A subnormal
 * result is rounded like any other. The coefficients are minimax fits of the relative error. */
#ifndef TENON_CODEGEN_PRELUDE_VECTOR_MATH_H
#define TENON_CODEGEN_PRELUDE_VECTOR_MATH_H

#include "codegen/prelude/vector/lanes.h"

/* ln 2 in two parts; the first is short, so that its product with any exponent is exact. */
#define TN_LN2_HIGH 0x1.62e4p-1F
#define TN_LN2_LOW 0x1.7f7d1cp-20F

/* One step of Horner's rule. */
TN_INLINE tn_vf32 tn_horner(tn_vf32 sum, tn_vf32 x, float coefficient) {
    return tn_fma_vf32(sum, x, tn_splat_vf32(coefficient));
}

TN_INLINE tn_vf32 tn_clamp_vf32(tn_vf32 x, float low, float high) {
    return tn_min_bound_vf32(tn_max_bound_vf32(x, tn_splat_vf32(low)), tn_splat_vf32(high));
}

/* exp(x) / 2^n, where n is the integer nearest to x / ln(2). The polynomial's halves do not wait for each other. */
TN_INLINE tn_vf32 tn_reduced_exp(tn_vf32 x, tn_vf32 n) {
    tn_vf32 r = tn_fma_vf32(n, tn_splat_vf32(-TN_LN2_LOW), tn_fma_vf32(n, tn_splat_vf32(-TN_LN2_HIGH), x));
    tn_vf32 square = r * r, high = tn_horner(tn_splat_vf32(0.00829028338F), r, 0.0418980978F);
    high = tn_fma_vf32(high, square, tn_horner(tn_splat_vf32(0.166676372F), r, 0.499991477F));
    return tn_fma_vf32(high, square, tn_horner(tn_splat_vf32(0.999999702F), r, 1));
}

TN_INLINE tn_vf32 tn_exp_vf32(tn_vf32 x) {
    /* Adding this rounds to an integer, and leaves the sum of two exponent fields for 2^n in the low bits. */
    const float shifter = 0x1.8p23F + 2 * 127;
    tn_vbool vanishes = x < -104;
    x = tn_clamp_vf32(x, -104, 89);
    tn_vf32 shifted = tn_horner(x, tn_splat_vf32(1.44269504F), shifter), n = shifted - shifter;
    /* An underflow is slow on x86, and attention masks cause many. */
    return tn_scale_exp((tn_vf32)((tn_vi32)tn_reduced_exp(x, n) & ~vanishes), n, shifted);
}

/* exp(x) for x <= 0, where subnormal results do not matter. */
TN_INLINE tn_vf32 tn_decay(tn_vf32 x) {
    const float shifter = 0x1.8p23F + 127;
    x = tn_max_bound_vf32(x, tn_splat_vf32(-88)); /* whose exponent field is 0 */
    tn_vf32 shifted = tn_horner(x, tn_splat_vf32(1.44269504F), shifter);
    return tn_reduced_exp(x, shifted - shifter) * (tn_vf32)((tn_vu32)shifted << 23);
}

/* 2^32 exp(-|x|), which is never subnormal, and so is quick. It stops falling where exp(-|x|) rounds to 0. */
TN_INLINE tn_vf32 tn_raised_decay(tn_vf32 x) {
    const float shifter = 0x1.8p23F + 127 + 32;
    x = tn_max_bound_vf32((tn_vf32)((tn_vi32)x | INT32_MIN), tn_splat_vf32(-105));
    tn_vf32 shifted = tn_horner(x, tn_splat_vf32(1.44269504F), shifter);
    return tn_reduced_exp(x, shifted - shifter) * (tn_vf32)((tn_vu32)shifted << 23);
}

/* log(x) = n ln(2) + log(1 + f), where 1 + f lies between sqrt(1/2) and sqrt(2). */
TN_INLINE tn_vf32 tn_log_vf32(tn_vf32 x) {
    tn_vbool is_subnormal = x < 0x1p-126F;
    tn_vf32 normal = x * tn_select_vf32(is_subnormal, tn_splat_vf32(0x1p23F), tn_splat_vf32(1));
    tn_vu32 exponent = ((tn_vu32)normal - (tn_vu32)tn_splat_vf32(0.707106781F)) & 0xff800000U;
    tn_vf32 n = __builtin_convertvector(((tn_vi32)exponent >> 23) - (is_subnormal & 23), tn_vf32);
    tn_vf32 f = (tn_vf32)((tn_vu32)normal - exponent) - 1;
    tn_vf32 sum = tn_horner(tn_splat_vf32(0.0873484313F), f, -0.143075213F);
    sum = tn_horner(sum, f, 0.149179742F);
    sum = tn_horner(sum, f, -0.165705085F);
    sum = tn_horner(sum, f, 0.199620724F);
    sum = tn_horner(sum, f, -0.250017554F);
    sum = tn_horner(sum, f, 0.333339512F);
    sum = tn_horner(sum, f, -0.499999911F);
    sum = tn_fma_vf32(n, tn_splat_vf32(TN_LN2_LOW), tn_fma_vf32(sum, f * f, f));
    sum = tn_fma_vf32(n, tn_splat_vf32(TN_LN2_HIGH), sum);
    sum = tn_select_vf32(x < __builtin_inff(), sum, x);
    sum = tn_select_vf32(x == 0, tn_splat_vf32(-__builtin_inff()), sum);
    return (tn_vf32)((tn_vi32)sum | (x < 0));
}

/* erf and tanh are x P(x^2) / Q(x^2). Each fit rises past 1 just before the end of its range, so that clamping gives
 * exactly 1 from there on. The division has its own execution unit, so it overlaps the multiplications. */
TN_INLINE tn_vf32 tn_erf_vf32(tn_vf32 x) {
    x = tn_clamp_vf32(x, -4.1F, 4.1F);
    tn_vf32 square = x * x;
    tn_vf32 p = tn_horner(tn_splat_vf32(2.06646951e-06F), square, 0.00028506323F);
    p = tn_horner(p, square, 0.00373838283F);
    p = tn_horner(p, square, 0.0526681952F);
    p = tn_horner(p, square, 0.189667657F);
    p = tn_horner(p, square, 1.12837911F);
    tn_vf32 q = tn_horner(tn_splat_vf32(3.82700346e-05F), square, 0.00115738541F);
    q = tn_horner(q, square, 0.0149143506F);
    q = tn_horner(q, square, 0.113819301F);
    q = tn_horner(q, square, 0.501421392F);
    q = tn_horner(q, square, 1);
    return tn_clamp_vf32(x * p / q, -1, 1);
}

TN_INLINE tn_vf32 tn_tanh_vf32(tn_vf32 x) {
    x = tn_clamp_vf32(x, -10, 10);
    tn_vf32 square = x * x;
    tn_vf32 p = tn_horner(tn_splat_vf32(1.33546774e-08F), square, 2.06090936e-05F);
    p = tn_horner(p, square, 0.0034955889F);
    p = tn_horner(p, square, 0.133810267F);
    p = tn_horner(p, square, 1);
    tn_vf32 q = tn_horner(tn_splat_vf32(7.77656453e-07F), square, 0.00032856359F);
    q = tn_horner(q, square, 0.025876984F);
    q = tn_horner(q, square, 0.467143416F);
    q = tn_horner(q, square, 1);
    return tn_clamp_vf32(x * p / q, -1, 1);
}

/* exp(-x) would overflow where the result is still above 0. */
TN_INLINE tn_vf32 tn_sigmoid_vf32(tn_vf32 x) {
    tn_vf32 decay = tn_raised_decay(x), one = tn_splat_vf32(0x1p32F);
    return tn_select_vf32(x < 0, decay, one) / (one + decay);
}

#endif
