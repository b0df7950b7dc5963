/* What both GPU dialects need before the scalar operators. This text is embedded in generated code. */
/* clang-format off */
#define TN_ON_GPU
#ifndef INT32_MIN
#define INT32_MIN (-0x7fffffff - 1)
#define INT64_MIN (-0x7fffffffffffffffL - 1)
#endif
#define __builtin_isnan(a) isnan(a)
#define __builtin_nan(text) ((double)__builtin_nanf(text))
#define __builtin_inf() ((double)__builtin_inff())

/* The atoms of ir/sym.h, where they fit in 32 bits. The "natural" ones need a >= 0 and b > 0. */
#define tn_natural_div(a, b) ((int64_t)((uint64_t)(a) / (uint64_t)(b)))
#define tn_natural_mod(a, b) ((int64_t)((uint64_t)(a) % (uint64_t)(b)))
#define tn_small_natural_div(a, b) ((int32_t)((uint32_t)(a) / (uint32_t)(b)))
#define tn_small_natural_mod(a, b) ((int32_t)((uint32_t)(a) % (uint32_t)(b)))
#define tn_small_div(a, b) tn_floor_div_i32(a, b)
#define tn_small_mod(a, b) tn_mod_i32(a, b)
#define tn_small_min(a, b) tn_min_i32(a, b)
#define tn_small_max(a, b) tn_max_i32(a, b)
#define tn_small_broadcast(a, b) ((int32_t)tn_broadcast(a, b))
#define tn_small_is_zero(a) ((int32_t)((a) == 0))
#define tn_small_nonnegative(a) ((int32_t)((a) >= 0))
/* clang-format on */
