/* The primitives for AVX2 and FMA, with 8 lanes. isa/portable.h says what each does. TN_VNNI enables AVX-VNNI. */
#ifndef TENON_CODEGEN_PRELUDE_ISA_AVX2_H
#define TENON_CODEGEN_PRELUDE_ISA_AVX2_H

#include "codegen/prelude/isa/x86.h"

#if defined(TN_AVX2)

#define tn_read_bytes tn_generic_read_bytes
#define tn_write_bytes tn_generic_write_bytes
#define tn_scale_exp tn_generic_scale_exp
#define tn_field_vf32 tn_generic_field_vf32

TN_INLINE tn_vf32 tn_load_part_vf32(const float *from, int64_t count) {
    return __builtin_ia32_maskloadps256((const void *)from, tn_prefix_vbool(count));
}

/* A masked store takes some twenty cycles on AMD's CPUs. */
TN_INLINE void tn_store_part_vf32(float *to, tn_vf32 a, int64_t count) {
    typedef float tn_quad __attribute__((vector_size(16), aligned(4), may_alias));
    typedef float tn_two __attribute__((vector_size(8), aligned(4), may_alias));
    typedef float tn_one __attribute__((may_alias));
    if (count == TN_LANES) {
        tn_store_vf32(to, a);
        return;
    }
    a = tn_opaque_vf32(a);
    tn_quad rest = {a[0], a[1], a[2], a[3]};
    if (count & 4) {
        *(tn_quad *)to = rest;
        rest = (tn_quad){a[4], a[5], a[6], a[7]};
    }
    if (count & 2)
        *(tn_two *)(to + (count & 4)) = (tn_two){rest[0], rest[1]};
    if (count & 1)
        *(tn_one *)(to + count - 1) = count & 2 ? rest[2] : rest[0];
}

TN_INLINE void tn_spill(void) {
    __asm__ volatile("" ::: TN_TEN_REGISTERS(), TN_REGISTERS(1));
}

TN_INLINE tn_vf32 tn_fma_vf32(tn_vf32 a, tn_vf32 b, tn_vf32 c) {
    return TN_FMA_VECTORS(__builtin_ia32_vfmaddps256(a, b, c));
}

TN_INLINE tn_vf32 tn_round_vf32(tn_vf32 a) {
    return __builtin_ia32_roundps256(a, 8);
}

TN_INLINE tn_vf32 tn_floor_vf32(tn_vf32 a) {
    return __builtin_ia32_roundps256(a, 9);
}

TN_INLINE tn_vf32 tn_ceil_vf32(tn_vf32 a) {
    return __builtin_ia32_roundps256(a, 10);
}

TN_INLINE tn_bytes tn_low_bytes(tn_vi32 a) {
    typedef uint64_t tn_pair_of_words __attribute__((vector_size(16)));
    tn_pair_of_words result;
    __asm__("vpshufb %1, %0, %0" : "+x"(a) : "x"((tn_vi32){0} + 0x0c080400));
    __asm__("vpermd %1, %2, %t0" : "=x"(result) : "x"(a), "x"((tn_vi32){0, 4}));
    return (tn_bytes)result[0];
}

#ifdef TN_VNNI
TN_INLINE tn_vi32 tn_dot_bytes(tn_vi32 left, tn_vf32 right, tn_vi32 sum) {
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(left), "x"(right));
    return sum;
}
#else
#define tn_dot_bytes tn_widening_dot_bytes
#endif

/* The upper six bits of an index choose one of 64 words, and the other two its byte. On most CPUs these permutes and
 * blends are faster than a gather. A blend looks only at the highest bit of its mask. */
TN_INLINE tn_vi32 tn_look_up_vi32(const void *table, tn_vi32 indices) {
    const tn_stored_vf32 *eighths = table;
    tn_vu32 bits = (tn_vu32)indices;
#define TN_EIGHTH(i) __builtin_ia32_permvarsf256(eighths[i], indices >> 2)
#define TN_EITHER(low, high, bit) __builtin_ia32_blendvps256(low, high, (tn_vf32)(bits << (31 - (bit))))
#define TN_QUARTER(i) TN_EITHER(TN_EIGHTH(i), TN_EIGHTH((i) + 1), 5)
    tn_vf32 words =
        TN_EITHER(TN_EITHER(TN_QUARTER(0), TN_QUARTER(2), 6), TN_EITHER(TN_QUARTER(4), TN_QUARTER(6), 6), 7);
    return (tn_vi32)((tn_vu32)words >> (bits << 3 & 24));
}

TN_INLINE tn_vi32 tn_insert_vi32(tn_vi32 words, const uint8_t *from, int64_t count, bool present, int group, int term) {
    int span = group < 4 ? group : 4, slot = term % 4;
    tn_vi32 picks = {TN_EACH_LANE(TN_PICKS, 0)};
    tn_vi32 taken = tn_splat_vi32((int32_t)(UINT32_MAX >> (32 - 8 * span) << 8 * slot) & -(int32_t)present);
    uint64_t pixel = 0;
    __builtin_memcpy(&pixel, from, (uint64_t)count);
    typedef uint64_t tn_vu64 __attribute__((vector_size(4 * TN_LANES)));
    tn_vi32 spread;
    __asm__("vpshufb %2, %1, %0" : "=x"(spread) : "x"((tn_vu64){0} + pixel), "x"(picks));
    __asm__("vpblendvb %2, %1, %0, %0" : "+x"(words) : "x"(spread), "x"(taken));
    return words;
}

#endif

#endif
