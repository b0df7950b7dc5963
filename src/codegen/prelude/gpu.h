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

/* The atoms of ir/sym.h. The "natural" ones need a >= 0 and b > 0. */
#define tn_natural_div(a, b) ((int64_t)((uint64_t)(a) / (uint64_t)(b)))
#define tn_natural_mod(a, b) ((int64_t)((uint64_t)(a) % (uint64_t)(b)))
/* clang-format on */
