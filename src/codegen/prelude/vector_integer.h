/* Vectors of int32, and products of bytes that sum into them. This text is pasted after vector_narrow.h. */
#ifndef TENON_CODEGEN_PRELUDE_VECTOR_INTEGER_H
#define TENON_CODEGEN_PRELUDE_VECTOR_INTEGER_H

#include "codegen/prelude/vector_low_precision.h"

#define tn_splat_vi32(a) ((tn_vi32){0} + (a))
#define tn_add_vi32(a, b) (tn_vi32)((tn_vu32)(a) + (tn_vu32)(b))
#define tn_sub_vi32(a, b) (tn_vi32)((tn_vu32)(a) - (tn_vu32)(b))
#define tn_mul_vi32(a, b) (tn_vi32)((tn_vu32)(a) * (tn_vu32)(b))
#define tn_select_vi32 tn_select_vbool
#define tn_vf32_from_vi32(a) __builtin_convertvector(a, tn_vf32)
#define tn_cast_vi32 tn_truncate_vf32 /* of 8-bit integers */

TN_INLINE tn_vi32 tn_load_part_vi32(const int32_t *from, int64_t count) {
    const float *words = (const float *)from;
    return (tn_vi32)(count == TN_LANES ? tn_load_vf32(words) : tn_load_part_vf32(words, count));
}

TN_INLINE void tn_store_part_vi32(int32_t *to, tn_vi32 a, int64_t count) {
    count == TN_LANES ? tn_store_vf32((float *)to, (tn_vf32)a) : tn_store_part_vf32((float *)to, (tn_vf32)a, count);
}

TN_INLINE tn_vf32 tn_field_vf32(tn_vf32 word, int shift, int bits) {
#if defined(TN_AVX512)
    if (bits == 4) { /* a permutation looks only at the low four bits, so it masks and converts at once */
        tn_vf32 level;
        __asm__("vpermps %1, %2, %0"
                : "=v"(level)
                : "v"((tn_vf32){TN_EACH_LANE(TN_PLUS, 0)}), "v"((tn_vu32)word >> shift));
        return level;
    }
#endif
    return tn_vf32_from_vi32((tn_vi32)((tn_vu32)word >> shift & ((1U << bits) - 1)));
}

TN_INLINE tn_vi32 tn_quad_vi32(const uint8_t *from) {
    int32_t word;
    __builtin_memcpy(&word, from, sizeof word);
    return tn_splat_vi32(word);
}

typedef int16_t tn_vi16 __attribute__((vector_size(4 * TN_LANES)));
typedef uint16_t tn_vu16 __attribute__((vector_size(4 * TN_LANES)));

/* Multiplies the int16s, and adds the two products in each lane. */
TN_INLINE tn_vi32 tn_multiply_halves(tn_vi16 a, tn_vi16 b) {
#if defined(TN_AVX512) || defined(TN_AVX2)
    tn_vi32 sums;
    __asm__("vpmaddwd %1, %2, %0" : "=v"(sums) : "v"(a), "v"(b));
    return sums;
#elif defined(TN_NEON)
    return vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
#elif defined(__SSE2__) && TN_LANES == 4
    return __builtin_ia32_pmaddwd128(a, b);
#else
    tn_vi32 low = ((tn_vi32)((tn_vu32)a << 16) >> 16) * ((tn_vi32)((tn_vu32)b << 16) >> 16);
    return low + ((tn_vi32)a >> 16) * ((tn_vi32)b >> 16);
#endif
}

/* Arm's dot products, by their encodings. A flag that allowed their names would let the compiler use the extension
 * anywhere, and code without integer products is to run on any AArch64. .Ltn_vN is the number of register vN. */
#define TN_ARM_DOT(encoding)                                                                         \
    ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" \
    ".equ .Ltn_v\\n, \\n\n.endr\n.inst " #encoding " | .Ltn_%0 | (.Ltn_%1 << 5) | (.Ltn_%2 << 16)"
#define TN_SDOT TN_ARM_DOT(0x4e809400)
#define TN_USDOT TN_ARM_DOT(0x4e809c00)

/* Adds to each lane the products of its four uint8s in `left` and int8s in `right`. Without VNNI, even and odd bytes
 * are widened apart, because the instruction that multiplies bytes directly saturates. */
#define tn_dot_vi32(left, right, sum) tn_dot_bytes(left, (tn_vf32)(right), sum)
TN_INLINE tn_vi32 tn_dot_bytes(tn_vi32 left, tn_vf32 right, tn_vi32 sum) {
#if defined(TN_AVX512) && defined(TN_VNNI)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
    return sum;
#elif defined(TN_AVX2) && defined(TN_VNNI)
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(left), "x"(right));
    return sum;
#elif defined(TN_NEON) && defined(TN_I8MM)
    __asm__(TN_USDOT : "+w"(sum) : "w"(left), "w"(right));
    return sum;
#elif defined(TN_NEON) && defined(TN_DOTPROD)
    /* sdot wants both signed, and u = (u - 128) - (-128). The rows of a tile share the second product. */
    tn_vi32 lowest = (tn_vi32)vdupq_n_s8(-128), shift = {0};
    __asm__(TN_SDOT : "+w"(shift) : "w"(lowest), "w"(right));
    __asm__(TN_SDOT : "+w"(sum) : "w"(left ^ lowest), "w"(right));
    return tn_sub_vi32(sum, shift);
#else
    tn_vi32 even = tn_multiply_halves((tn_vi16)left & 255, (tn_vi16)((tn_vu16)right << 8) >> 8);
    tn_vi32 odd = tn_multiply_halves((tn_vi16)((tn_vu16)left >> 8), (tn_vi16)right >> 8);
    return tn_add_vi32(sum, tn_add_vi32(even, odd));
#endif
}

#endif
