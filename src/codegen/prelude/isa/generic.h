/* The primitives in plain C, for the instruction sets that have nothing better. isa/portable.h says what each does. */
#ifndef TENON_CODEGEN_PRELUDE_ISA_GENERIC_H
#define TENON_CODEGEN_PRELUDE_ISA_GENERIC_H

#include "codegen/prelude/isa/base.h"

TN_INLINE tn_vf32 tn_generic_load_part_vf32(const float *from, int64_t count) {
#define TN_LOAD_LANE(lane, from) ((lane) < count ? (from)[lane] : 0)
    return count == TN_LANES ? tn_load_vf32(from) : (tn_vf32){TN_EACH_LANE(TN_LOAD_LANE, from)};
}

TN_INLINE void tn_generic_store_part_vf32(float *to, tn_vf32 a, int64_t count) {
#define TN_STORE_LANE(lane, to) ((lane) < count ? (void)((to)[lane] = a[lane]) : (void)0)
    count == TN_LANES ? tn_store_vf32(to, a) : (TN_EACH_LANE(TN_STORE_LANE, to));
}

TN_INLINE tn_vf32 tn_generic_field_vf32(tn_vf32 word, int shift, int bits) {
    return tn_vf32_from_vi32((tn_vi32)((tn_vu32)word >> shift & ((1U << bits) - 1)));
}

TN_INLINE tn_bytes tn_generic_low_bytes(tn_vi32 a) {
    return __builtin_convertvector(__builtin_convertvector(a, tn_shorts), tn_bytes);
}

TN_INLINE void tn_generic_read_bytes(void *vector, uint64_t size, const void *from, uint64_t bytes) {
    (void)size;
    __builtin_memcpy(vector, from, bytes);
}

TN_INLINE void tn_generic_write_bytes(void *to, const void *vector, uint64_t size, uint64_t bytes) {
    (void)size;
    __builtin_memcpy(to, vector, bytes);
}

TN_INLINE tn_vi32 tn_generic_look_up_vi32(const void *table, tn_vi32 indices) {
#define TN_LOOK_UP_LANE(lane, indices) ((const uint8_t *)table)[(uint8_t)(indices)[lane]]
    return (tn_vi32){TN_EACH_LANE(TN_LOOK_UP_LANE, indices)};
}

TN_INLINE tn_vi32 tn_generic_insert_vi32(tn_vi32 words, const uint8_t *from, int64_t count, bool present, int group,
                                         int term) {
    int span = group < 4 ? group : 4, slot = term % 4;
    tn_vi32 taken = tn_splat_vi32((int32_t)(UINT32_MAX >> (32 - 8 * span) << 8 * slot) & -(int32_t)present);
    uint64_t pixel[2] = {0}; /* no group crosses from one to the other */
    __builtin_memcpy(pixel, from, (uint64_t)count);
#define TN_SPREAD_LANE(lane, x) (uint32_t)(pixel[(lane) / 8] >> TN_FIRST_CHANNEL(lane) % 8 * 8)
    return tn_select_vbool(taken, (tn_vi32)((tn_vu32){TN_EACH_LANE(TN_SPREAD_LANE, 0)} << 8 * slot), words);
}

TN_INLINE tn_vf32 tn_generic_at_least_vf32(tn_vf32 a, tn_vf32 low) {
    return tn_select_vf32(a > low, a, low);
}

/* n runs from -150 to 128, so 2^n is applied as two factors. */
TN_INLINE tn_vf32 tn_generic_scale_exp(tn_vf32 sum, tn_vf32 n, tn_vf32 shifted) {
    (void)n;
    tn_vu32 half = (tn_vu32)shifted >> 1 << 23;
    return sum * (tn_vf32)half * (tn_vf32)(((tn_vu32)shifted << 23) - half);
}

/* Only a NaN must change, to 0. */
TN_INLINE tn_vf32 tn_generic_whole(tn_vf32 a) {
    return (tn_vf32)((tn_vi32)a & tn_eq_vf32(a, a));
}

#endif
