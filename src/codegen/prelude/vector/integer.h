/* Vectors of int32, and the dot products of bytes that accumulate into them. */
#ifndef TENON_CODEGEN_PRELUDE_VECTOR_INTEGER_H
#define TENON_CODEGEN_PRELUDE_VECTOR_INTEGER_H

#include "codegen/prelude/vector/low_precision.h"

#define tn_cast_vi32 tn_truncate_vf32 /* of 8-bit integers */

TN_INLINE tn_vi32 tn_load_part_vi32(const int32_t *from, int64_t count) {
    const float *words = (const float *)from;
    return (tn_vi32)(count == TN_LANES ? tn_load_vf32(words) : tn_load_part_vf32(words, count));
}

TN_INLINE void tn_store_part_vi32(int32_t *to, tn_vi32 a, int64_t count) {
    count == TN_LANES ? tn_store_vf32((float *)to, (tn_vf32)a) : tn_store_part_vf32((float *)to, (tn_vf32)a, count);
}

TN_INLINE tn_vi32 tn_quad_vi32(const uint8_t *from) {
    int32_t word;
    __builtin_memcpy(&word, from, sizeof word);
    return tn_splat_vi32(word);
}

/* tn_dot_bytes without a dot product instruction. Even and odd bytes are widened separately, because x86's vpmaddubsw,
 * which multiplies bytes directly, saturates. */
TN_INLINE tn_vi32 tn_widening_dot_bytes(tn_vi32 left, tn_vf32 right, tn_vi32 sum) {
    tn_vi32 even = tn_multiply_add_i16((tn_vi16)left & 255, (tn_vi16)((tn_vu16)right << 8) >> 8);
    tn_vi32 odd = tn_multiply_add_i16((tn_vi16)((tn_vu16)left >> 8), (tn_vi16)right >> 8);
    return tn_add_vi32(sum, tn_add_vi32(even, odd));
}

#define tn_dot_vi32(left, right, sum) tn_dot_bytes(left, (tn_vf32)(right), sum)

#endif
