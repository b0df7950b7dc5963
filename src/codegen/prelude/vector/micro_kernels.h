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

/* Unsigned 4-bit weights, one in each byte, by activations from -127 to 127. A partial sum takes at most eight calls of
 * tn_dot_nibbles, and tn_end_nibbles then makes it an int32. */

TN_INLINE tn_vf32 tn_nibbles(tn_vf32 words, int shift) {
    return (tn_vf32)((tn_vu32)words >> shift & 0x0f0f0f0f);
}

#if (defined(TN_AVX512) || defined(TN_AVX2)) && !defined(TN_VNNI)
TN_INLINE tn_vi32 tn_dot_nibbles(tn_vf32 weights, tn_vf32 activations, tn_vi32 partial) {
    tn_vi32 products;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
            : "+v"(partial), "=&v"(products)
            : "v"(weights), "v"(activations));
    return partial;
}

TN_INLINE tn_vi32 tn_end_nibbles(tn_vi32 partial) {
    return tn_multiply_add_i16((tn_vi16)partial, (tn_vi16){0} + 1);
}
#else
#define tn_dot_nibbles tn_dot_vi32
#define tn_end_nibbles(partial) (partial)
#endif

#endif
