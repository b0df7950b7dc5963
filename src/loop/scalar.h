/* What each operator of loop/operators.h does to scalars: tn_<operator>_<type>. None has undefined behaviour.
 * The evaluator calls these, and this text is pasted into generated code, so folding agrees with running. */
#ifndef TENON_LOOP_SCALAR_H
#define TENON_LOOP_SCALAR_H

#include "ir/conversions.h"

#define TN_UNARY(name, T, result) \
    TN_INLINE T name(T a) {       \
        return (T)(result);       \
    }
#define TN_BINARY(name, T, result) \
    TN_INLINE T name(T a, T b) {   \
        return (T)(result);        \
    }
#define TN_TERNARY(name, T, result)   \
    TN_INLINE T name(T a, T b, T c) { \
        return (T)(result);           \
    }
#define TN_COMPARISON(name, T, result) \
    TN_INLINE bool name(T a, T b) {    \
        return result;                 \
    }

/* clang-format off */
#define TN_COMPARISONS(t, T) \
    TN_COMPARISON(tn_eq_##t, T, a == b) \
    TN_COMPARISON(tn_lt_##t, T, a < b) \
    TN_COMPARISON(tn_le_##t, T, a <= b)

TN_UNARY(tn_not_bool, bool, !a)
TN_BINARY(tn_and_bool, bool, a & b)
TN_BINARY(tn_or_bool, bool, a | b)
TN_BINARY(tn_xor_bool, bool, a != b)
TN_BINARY(tn_min_bool, bool, a & b)
TN_BINARY(tn_max_bool, bool, a | b)
TN_COMPARISONS(bool, bool)

TN_INLINE uint64_t tn_power(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        result *= exponent & 1 ? base : 1;
    return result;
}

/* U is an unsigned type that holds T and is not promoted to int, so arithmetic in it wraps. */
#define TN_INTEGER(t, T, U) \
    TN_UNARY(tn_neg_##t, T, 0 - (U)a) \
    TN_UNARY(tn_not_##t, T, ~(U)a) \
    TN_BINARY(tn_add_##t, T, (U)a + (U)b) \
    TN_BINARY(tn_sub_##t, T, (U)a - (U)b) \
    TN_BINARY(tn_mul_##t, T, (U)a * (U)b) \
    TN_BINARY(tn_min_##t, T, a < b ? a : b) \
    TN_BINARY(tn_max_##t, T, a > b ? a : b) \
    TN_BINARY(tn_and_##t, T, (U)a & (U)b) \
    TN_BINARY(tn_or_##t, T, (U)a | (U)b) \
    TN_BINARY(tn_xor_##t, T, (U)a ^ (U)b) \
    TN_BINARY(tn_shl_##t, T, (U)b < 8 * sizeof a ? (U)a << b : 0) \
    TN_TERNARY(tn_fma_##t, T, (U)a * (U)b + (U)c) \
    TN_COMPARISONS(t, T)

#define TN_UNSIGNED(t, T, U) \
    TN_INTEGER(t, T, U) \
    TN_UNARY(tn_abs_##t, T, a) \
    TN_BINARY(tn_div_##t, T, b ? a / b : 0) \
    TN_BINARY(tn_rem_##t, T, b ? a % b : 0) \
    TN_BINARY(tn_mod_##t, T, b ? a % b : 0) \
    TN_BINARY(tn_pow_##t, T, tn_power(a, b)) \
    TN_BINARY(tn_shr_##t, T, b < 8 * sizeof a ? a >> b : 0)

/* A negative power truncates to 0, but for those of 1 and -1, which depend only on the exponent's parity. */
#define TN_SIGNED(t, T, U) \
    TN_INTEGER(t, T, U) \
    TN_UNARY(tn_abs_##t, T, a < 0 ? tn_neg_##t(a) : a) \
    TN_BINARY(tn_div_##t, T, b == 0 ? 0 : b == -1 ? tn_neg_##t(a) : a / b) \
    TN_BINARY(tn_rem_##t, T, b == 0 || b == -1 ? 0 : a % b) \
    TN_BINARY(tn_mod_##t, T, tn_rem_##t(a, b) + (tn_rem_##t(a, b) != 0 && (a < 0) != (b < 0) ? b : 0)) \
    TN_BINARY(tn_pow_##t, T, b < 0 && a != 1 && a != -1 ? 0 : tn_power((uint64_t)a, (uint64_t)b)) \
    TN_BINARY(tn_shr_##t, T, a >> ((U)b < 8 * sizeof a ? (U)b : 8 * sizeof a - 1))

TN_UNSIGNED(u8, uint8_t, uint32_t)
TN_UNSIGNED(u16, uint16_t, uint32_t)
TN_UNSIGNED(u32, uint32_t, uint32_t)
TN_UNSIGNED(u64, uint64_t, uint64_t)
TN_SIGNED(i8, int8_t, uint32_t)
TN_SIGNED(i16, int16_t, uint32_t)
TN_SIGNED(i32, int32_t, uint32_t)
TN_SIGNED(i64, int64_t, uint64_t)

#if defined(TN_ON_GPU) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define TN_FMA(f) TN_MATH(fma, f)(a, b, c)
#else
#define TN_FMA(f) (a * b + c)
#endif

/* `f` is the suffix of the type's functions in the C library. */
#define TN_LIBRARY(name, t, T, f) TN_UNARY(tn_##name##_##t, T, TN_MATH(name, f)(a))
#define TN_FLOAT(t, T, f) \
    TN_LIBRARY(sqrt, t, T, f) TN_LIBRARY(floor, t, T, f) TN_LIBRARY(ceil, t, T, f) \
    TN_LIBRARY(exp, t, T, f) TN_LIBRARY(log, t, T, f) TN_LIBRARY(erf, t, T, f) \
    TN_LIBRARY(sin, t, T, f) TN_LIBRARY(cos, t, T, f) TN_LIBRARY(tan, t, T, f) \
    TN_LIBRARY(asin, t, T, f) TN_LIBRARY(acos, t, T, f) TN_LIBRARY(atan, t, T, f) \
    TN_LIBRARY(sinh, t, T, f) TN_LIBRARY(cosh, t, T, f) TN_LIBRARY(tanh, t, T, f) \
    TN_LIBRARY(asinh, t, T, f) TN_LIBRARY(acosh, t, T, f) TN_LIBRARY(atanh, t, T, f) \
    TN_UNARY(tn_neg_##t, T, -a) \
    TN_UNARY(tn_abs_##t, T, TN_MATH(fabs, f)(a)) \
    TN_UNARY(tn_round_##t, T, TN_MATH(rint, f)(a)) \
    TN_BINARY(tn_add_##t, T, a + b) \
    TN_BINARY(tn_sub_##t, T, a - b) \
    TN_BINARY(tn_mul_##t, T, a * b) \
    TN_BINARY(tn_div_##t, T, a / b) \
    TN_BINARY(tn_rem_##t, T, TN_MATH(fmod, f)(a, b)) \
    TN_BINARY(tn_pow_##t, T, TN_MATH(pow, f)(a, b)) \
    TN_BINARY(tn_min_##t, T, __builtin_isnan(a) ? a : a < b ? a : b) \
    TN_BINARY(tn_max_##t, T, __builtin_isnan(a) ? a : a > b ? a : b) \
    TN_TERNARY(tn_fma_##t, T, TN_FMA(f)) \
    TN_COMPARISONS(t, T) \
    TN_INLINE T tn_sigmoid_##t(T a) { \
        T decay = tn_exp_##t(-tn_abs_##t(a)); \
        return (a < 0 ? decay : 1) / (1 + decay); \
    } \
    TN_INLINE T tn_mod_##t(T a, T b) { \
        T rest = tn_rem_##t(a, b); \
        return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest; \
    }

TN_FLOAT(f32, float, f)
#ifndef TN_WITHOUT_FLOAT64
TN_FLOAT(f64, double, )
#endif

/* Strings are handles, so nothing converts them. */
TN_UNARY(tn_widen_string, uint64_t, a)
TN_UNARY(tn_narrow_string, uint64_t, a)

/* The atoms of ir/sym.h. */
TN_BINARY(tn_div, int64_t, tn_div_i64(a, b) - (tn_rem_i64(a, b) != 0 && (a < 0) != (b < 0)))
TN_BINARY(tn_floor_div_i32, int32_t, tn_div_i32(a, b) - (tn_rem_i32(a, b) != 0 && (a < 0) != (b < 0)))
TN_BINARY(tn_mod, int64_t, tn_mod_i64(a, b))
TN_BINARY(tn_min, int64_t, tn_min_i64(a, b))
TN_BINARY(tn_max, int64_t, tn_max_i64(a, b))
TN_BINARY(tn_broadcast, int64_t, a == 1 ? b : a)
TN_UNARY(tn_is_zero, int64_t, a == 0)
TN_UNARY(tn_nonnegative, int64_t, a >= 0)
/* clang-format on */

#ifndef TN_ON_GPU
/* The product of two sizes, saturating. A negative size counts as 0. */
TN_INLINE int64_t tn_size(int64_t a, int64_t b) {
    int64_t product = 0;
    if (a <= 0 || b <= 0)
        return 0;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}
#endif

#endif
