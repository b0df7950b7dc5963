/* Vectors of int32, and the dot products of bytes that accumulate into them. */
#ifndef TENON_CODEGEN_PRELUDE_VECTOR_INTEGER_H
#define TENON_CODEGEN_PRELUDE_VECTOR_INTEGER_H

#include "codegen/prelude/vector/low_precision.h"

#define tn_cast_vi32 tn_truncate_vf32 /* of whole numbers in range */

TN_INLINE tn_vi32 tn_load_part_vi32(const int32_t *from, int64_t count) {
    const float *words = (const float *)from;
    return (tn_vi32)(count == TN_LANES ? tn_load_vf32(words) : tn_load_part_vf32(words, count));
}

TN_INLINE void tn_store_part_vi32(int32_t *to, tn_vi32 a, int64_t count) {
    count == TN_LANES ? tn_store_vf32((float *)to, (tn_vf32)a) : tn_store_part_vf32((float *)to, (tn_vf32)a, count);
}

#define TN_LOAD_EXTENDED(t)                                                   \
    TN_INLINE tn_vi32 tn_load_extended_##t(const void *from, int64_t count) { \
        tn_byte_register elements = {0};                                      \
        if (count == TN_LANES)                                                \
            tn_read_whole(&elements, sizeof elements, from, TN_LANES);        \
        else                                                                  \
            tn_read_bytes(&elements, sizeof elements, from, (uint64_t)count); \
        return tn_extend_##t(elements);                                       \
    }
TN_LOAD_EXTENDED(u8)
TN_LOAD_EXTENDED(i8)

/* clang-format off */
TN_VECTOR_OPERATOR(tn_eq_vi32, tn_vbool, tn_vi32, ==)
TN_VECTOR_OPERATOR(tn_lt_vi32, tn_vbool, tn_vi32, <)
TN_VECTOR_OPERATOR(tn_le_vi32, tn_vbool, tn_vi32, <=)
/* clang-format on */
TN_BINARY(tn_min_vi32, tn_vi32, tn_select_vi32(a < b, a, b))
TN_BINARY(tn_max_vi32, tn_vi32, tn_select_vi32(a > b, a, b))
TN_UNARY(tn_neg_vi32, tn_vi32, -(tn_vu32)a)
TN_UNARY(tn_abs_vi32, tn_vi32, tn_max_vi32(a, tn_neg_vi32(a)))
TN_FOLDS(vi32, int32_t)
#define tn_ramp_vi32(first, step) \
    tn_add_vi32(tn_splat_vi32((int32_t)(first)), ((tn_vi32){TN_EACH_LANE(TN_PLUS, 0)} * (int32_t)(step)))
#define tn_min_bound_vi32 tn_min_vi32
#define tn_max_bound_vi32 tn_max_vi32
#define tn_and_vi32 tn_and_vbool
#define tn_or_vi32 tn_or_vbool
#define tn_xor_vi32 tn_xor_vbool
#define tn_not_vi32 tn_not_vbool
#define tn_shift_right_vi32(a, bits) ((a) >> (bits))

/* tn_dot_bytes without a dot product instruction. Even and odd bytes are widened separately, because x86's vpmaddubsw,
 * which multiplies bytes directly, saturates. */
TN_INLINE tn_vi32 tn_widening_dot_bytes(tn_vi32 left, tn_vf32 right, tn_vi32 sum) {
    tn_vi32 even = tn_multiply_add_i16((tn_vi16)left & 255, (tn_vi16)((tn_vu16)right << 8) >> 8);
    tn_vi32 odd = tn_multiply_add_i16((tn_vi16)((tn_vu16)left >> 8), (tn_vi16)right >> 8);
    return tn_add_vi32(sum, tn_add_vi32(even, odd));
}

/* Either operand may be typed as floats or as integers. */
#define tn_dot_vi32(left, right, sum) tn_dot_bytes((tn_vi32)(left), (tn_vf32)(right), sum)

#endif
