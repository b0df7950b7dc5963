/* Vectors of float16, bfloat16 and 8-bit integers. In registers they are floats, which hold them exactly. Loads widen
 * and stores narrow, as the scalar conversions do. */
#ifndef TENON_CODEGEN_PRELUDE_VECTOR_LOW_PRECISION_H
#define TENON_CODEGEN_PRELUDE_VECTOR_LOW_PRECISION_H

#include "codegen/prelude/vector/lanes.h"

TN_INLINE tn_vf32 tn_widen_vbf16(tn_shorts a) {
    return (tn_vf32)(tn_extend_u16(a) << 16);
}

TN_INLINE tn_shorts tn_narrow_vbf16(tn_vf32 a) {
    tn_vu32 bits = (tn_vu32)a, rounded = bits + 0x7fff + (bits >> 16 & 1);
    tn_vbool chosen = tn_select_vbool(tn_eq_vf32(a, a), (tn_vi32)rounded, (tn_vi32)(bits | 0x400000));
    return __builtin_convertvector((tn_vu32)chosen >> 16, tn_shorts);
}

TN_INLINE tn_vf32 tn_widen_vu8(tn_byte_register a) {
    return __builtin_convertvector(tn_extend_u8(a), tn_vf32);
}

TN_INLINE tn_vf32 tn_widen_vi8(tn_byte_register a) {
    return __builtin_convertvector(tn_extend_i8(a), tn_vf32);
}

TN_INLINE tn_bytes tn_narrow_vu8(tn_vf32 a) {
    return tn_low_bytes(tn_truncate_vf32(a));
}
#define tn_narrow_vi8 tn_narrow_vu8

/* Rounds or wraps to the type, and keeps the result as floats. */
#define tn_cast_vf32(a) (a)
#define tn_cast_vf16(a) tn_widen_vf16(tn_narrow_vf16(a))
#define tn_cast_vbf16(a) tn_widen_vbf16(tn_narrow_vbf16(a))
#define tn_cast_vu8(a) __builtin_convertvector(tn_truncate_vf32(a) & 255, tn_vf32)
#define tn_cast_vi8(a) __builtin_convertvector(((tn_truncate_vf32(a) & 255) ^ 128) - 128, tn_vf32)

/* The same cast, given that each lane is NaN or an integer in range. */
#define tn_whole_vi8 tn_generic_whole

/* Loads a full vector. A memcpy into half a register would go through memory, and stall. */
TN_INLINE void tn_read_whole(void *vector, uint64_t size, const void *from, uint64_t bytes) {
    uint64_t __attribute__((vector_size(16))) halves = {0};
    if (size == sizeof halves && bytes == sizeof(uint64_t)) {
        uint64_t low;
        __builtin_memcpy(&low, from, sizeof low);
        halves[0] = low;
        __builtin_memcpy(vector, &halves, size);
    } else {
        __builtin_memcpy(vector, from, bytes);
    }
}

#define TN_LOAD_AND_STORE(t, T, Loaded, Stored)                                           \
    TN_INLINE tn_vf32 tn_load_part_v##t(const T *from, int64_t count) {                   \
        Loaded elements = {0};                                                            \
        if (count == TN_LANES)                                                            \
            tn_read_whole(&elements, sizeof elements, from, sizeof(Stored));              \
        else                                                                              \
            tn_read_bytes(&elements, sizeof elements, from, (uint64_t)count * sizeof(T)); \
        return tn_widen_v##t(elements);                                                   \
    }                                                                                     \
    TN_INLINE void tn_store_part_v##t(void *to, tn_vf32 a, int64_t count) {               \
        Stored elements = tn_narrow_v##t(a);                                              \
        if (count == TN_LANES)                                                            \
            __builtin_memcpy(to, &elements, sizeof elements);                             \
        else                                                                              \
            tn_write_bytes(to, &elements, sizeof elements, (uint64_t)count * sizeof(T));  \
    }
TN_LOAD_AND_STORE(f16, uint16_t, tn_shorts, tn_shorts)
TN_LOAD_AND_STORE(bf16, uint16_t, tn_shorts, tn_shorts)
TN_LOAD_AND_STORE(u8, uint8_t, tn_byte_register, tn_bytes)
TN_LOAD_AND_STORE(i8, int8_t, tn_byte_register, tn_bytes)

#endif
