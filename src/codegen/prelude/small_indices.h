/* The arithmetic of indices that the printer has shown to fit in 32 bits. This text is embedded in generated code. */
#ifndef TENON_CODEGEN_PRELUDE_SMALL_INDICES_H
#define TENON_CODEGEN_PRELUDE_SMALL_INDICES_H

#define tn_small_natural_div(a, b) ((int32_t)((uint32_t)(a) / (uint32_t)(b)))
#define tn_small_natural_mod(a, b) ((int32_t)((uint32_t)(a) % (uint32_t)(b)))
#define tn_small_div(a, b) tn_floor_div_i32(a, b)
#define tn_small_mod(a, b) tn_mod_i32(a, b)
#define tn_small_min(a, b) tn_min_i32(a, b)
#define tn_small_max(a, b) tn_max_i32(a, b)
#define tn_small_broadcast(a, b) ((int32_t)tn_broadcast(a, b))
#define tn_small_is_zero(a) ((int32_t)((a) == 0))
#define tn_small_nonnegative(a) ((int32_t)((a) >= 0))

#endif
