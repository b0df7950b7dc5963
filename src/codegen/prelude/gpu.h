/* What both GPU dialects need before the scalar operators. This text is embedded in generated code. */
/* clang-format off */
#define TN_ON_GPU
#ifndef INT32_MIN
#define INT32_MIN (-0x7fffffff - 1)
#define INT64_MIN (-0x7fffffffffffffffL - 1)
#endif
#define __builtin_isnan(a) isnan(a)

#ifndef TN_WITHOUT_FLOAT64 /* else see soft_float64.h */
#define tn_f64_from_i64(a) ((double)(a))
#define tn_f64_from_u64(a) ((double)(a))
#define tn_f64_from_f32(a) ((double)(a))
#define tn_f32_from_f64(a) ((float)(a))
#endif

/* The atoms of ir/sym.h. The "natural" ones need a >= 0 and b > 0. */
#define tn_natural_div(a, b) ((int64_t)((uint64_t)(a) / (uint64_t)(b)))
#define tn_natural_mod(a, b) ((int64_t)((uint64_t)(a) % (uint64_t)(b)))
/* clang-format on */
