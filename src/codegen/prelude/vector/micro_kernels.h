/* The functions that the rows of schedule/cpu/gemm/micro_kernel.c name. Whatever its lanes hold, an operand is a
 * tn_vf32. */
#ifndef TENON_CODEGEN_PRELUDE_VECTOR_MICRO_KERNELS_H
#define TENON_CODEGEN_PRELUDE_VECTOR_MICRO_KERNELS_H

#include "codegen/prelude/vector/float64.h"
#include "codegen/prelude/vector/integer.h"

/* Reading the left matrix. */

TN_INLINE tn_vf32 tn_broadcast_word(const void *from) {
    float word;
    __builtin_memcpy(&word, from, sizeof word);
    return tn_splat_vf32(word);
}

TN_INLINE tn_vf32 tn_broadcast_double(const double *from) {
    return (tn_vf32)tn_splat_vf64(*from).half[0];
}

/* Reading a panel. */

#define tn_load_words(from) tn_load_vf32((const float *)(from))
#define tn_load_f16(from) tn_load_part_vf16(from, TN_LANES)
#define tn_load_bf16(from) tn_load_part_vbf16(from, TN_LANES)

/* Two int8s for each lane, widened to int16s. */
TN_INLINE tn_vf32 tn_load_byte_pairs(const void *from) {
    typedef int8_t tn_byte_pairs __attribute__((vector_size(2 * TN_LANES), aligned(1), may_alias));
#if defined(TN_AVX512) || defined(TN_AVX2)
    tn_vf32 pairs;
    __asm__("vpmovsxbw %1, %0" : "=v"(pairs) : "m"(*(const tn_byte_pairs *)from));
    return pairs;
#else
    return (tn_vf32) __builtin_convertvector(*(const tn_byte_pairs *)from, tn_vi16);
#endif
}

/* Multiplying and adding. */

/* In an unrolled loop, gcc reorders its own FMAs until it runs out of AVX2's sixteen registers. */
TN_INLINE tn_vf32 tn_multiply_add_f32(tn_vf32 left, tn_vf32 right, tn_vf32 sum) {
#if defined(TN_AVX2)
    __asm__("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(left), "x"(right));
    return sum;
#else
    return tn_fma_vf32(left, right, sum);
#endif
}

TN_INLINE tn_vi32 tn_multiply_add_i32(tn_vf32 left, tn_vf32 right, tn_vi32 sum) {
    return tn_add_vi32(sum, tn_mul_vi32(left, right));
}

#if defined(TN_AVX512) || defined(TN_AVX2)

/* Each sum is updated within one statement of assembly. Otherwise the compilers regroup the integer additions, and run
 * out of registers. */

TN_INLINE tn_vf32 tn_multiply_add_f64(tn_vf32 left, tn_vf32 right, tn_vf32 sum) {
    __asm__("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
    return sum;
}

/* Two int16s by two int16s in each lane. */
TN_INLINE tn_vi32 tn_dot_shorts(tn_vf32 left, tn_vf32 right, tn_vi32 sum) {
    tn_vi32 products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=&v"(products) : "v"(left), "v"(right));
    return sum;
}

/* tn_dot_bytes, for int8s from -64 to 64: two products then fit in an int16. The ones stay in memory, since a tile has
 * no register to spare. */
TN_INLINE tn_vi32 tn_dot_small_bytes(tn_vf32 left, tn_vf32 right, tn_vi32 sum) {
    static const tn_vi32 ones = {TN_EACH_LANE(TN_SAME, 0x10001)};
    tn_vi32 products;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
            : "+v"(sum), "=&v"(products)
            : "v"(left), "v"(right), "m"(ones));
    return sum;
}

/* Unsigned weights, less 128, by activations from -127 to 127. Each weight's sign moves to its activation, so that two
 * products fit in an int16. */
TN_INLINE tn_vi32 tn_dot_centred_bytes(tn_vf32 weights, tn_vf32 activations, tn_vi32 sum) {
    typedef int8_t tn_bytes __attribute__((vector_size(4 * TN_LANES)));
    tn_bytes centred = (tn_bytes)weights ^ INT8_MIN, magnitudes, flipped;
    __asm__("vpabsb %1, %0" : "=v"(magnitudes) : "v"(centred));
#ifdef TN_AVX512
    flipped = (tn_bytes)activations ^ (centred < 0);
    flipped -= centred < 0;
#else
    __asm__("vpsignb %2, %1, %0" : "=x"(flipped) : "x"(activations), "x"(centred));
#endif
    return tn_dot_small_bytes((tn_vf32)magnitudes, (tn_vf32)flipped, sum);
}

#else

TN_INLINE tn_vf32 tn_multiply_add_f64(tn_vf32 left, tn_vf32 right, tn_vf32 sum) {
    return (tn_vf32)((tn_half_f64)left * (tn_half_f64)right + (tn_half_f64)sum);
}

TN_INLINE tn_vi32 tn_dot_shorts(tn_vf32 left, tn_vf32 right, tn_vi32 sum) {
    return tn_add_vi32(sum, tn_multiply_add_i16((tn_vi16)left, (tn_vi16)right));
}

#define tn_dot_small_bytes tn_dot_vi32

#endif

/* Unsigned 4-bit weights, one in each byte. */
TN_INLINE tn_vf32 tn_nibbles(tn_vf32 words, int shift) {
    return (tn_vf32)((tn_vu32)words >> shift & 0x0f0f0f0f);
}

/* Unsigned weights by signed activations, where the schedule knows that each half of a lane sums to an int16 in the
 * end. tn_end_int16 then adds the halves. */
#if (defined(TN_AVX512) || defined(TN_AVX2)) && !defined(TN_VNNI)
#define TN_EXCHANGED(lane, vector) (vector)[(lane) ^ distance]

/* Each lane plus the one whose number differs in the bit `distance`. */
TN_INLINE tn_vf32 tn_add_partners(tn_vf32 a, int distance) {
    return a + (tn_vf32){TN_EACH_LANE(TN_EXCHANGED, a)};
}

/* Each lane gets the total of its half of a block, which is every other pair of lanes. */
TN_INLINE tn_vf32 tn_sum_halves(tn_vf32 a) {
    a = tn_add_partners(tn_add_partners(a, 1), 4);
    return TN_LANES > 8 ? tn_add_partners(a, TN_LANES / 2) : a;
}

/* The halves' totals as two int16s, which may have wrapped around. */
TN_INLINE int32_t tn_pack_halves(tn_vf32 a) {
    tn_vu32 totals = (tn_vu32)tn_cast_vi32(tn_sum_halves(a));
    return (int32_t)((totals[0] & 0xffff) | totals[2] << 16);
}

TN_INLINE tn_vi32 tn_dot_int16(tn_vf32 weights, tn_vf32 activations, tn_vi32 partial) {
    tn_vi32 products;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
            : "+v"(partial), "=&v"(products)
            : "v"(weights), "v"(activations));
    return partial;
}

TN_INLINE tn_vi32 tn_end_int16(tn_vi32 partial) {
    return tn_multiply_add_i16((tn_vi16)partial, (tn_vi16){0} + 1);
}
#else
#define tn_dot_int16 tn_dot_vi32
#define tn_end_int16(partial) (partial)
#endif

#endif
