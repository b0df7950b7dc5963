/* All that a microcontroller's kernels need beyond scalars: the tiles of a matmul or a convolution.
 *
 * A tile takes two windows of `depth` inputs and two columns of `depth` weights, each pair end to end. Lane 2r + c of
 * its result is the dot product of window r and column c. */
#ifndef TENON_CODEGEN_PRELUDE_ISA_CORTEX_M_H
#define TENON_CODEGEN_PRELUDE_ISA_CORTEX_M_H

#include "loop/scalar.h"

typedef float tn_vf32 __attribute__((vector_size(16)));
typedef int32_t tn_vi32 __attribute__((vector_size(16)));

#define TN_TILE __attribute__((noinline, unused)) static
#define tn_flush_subnormals(flushes) (void)(flushes)

/* Most of these cores would call the C library. From 2^23 on every float is an integer, so adding 2^23 rounds. */
TN_INLINE float tn_round_by_adding(float a) {
    float size = tn_abs_f32(a);
    return size < 0x1p23F ? __builtin_copysignf(size + 0x1p23F - 0x1p23F, a) : a;
}
#define tn_round_f32 tn_round_by_adding

TN_TILE tn_vf32 tn_tile_f32(const float *windows, const float *columns, int32_t depth) {
    float a = 0, b = 0, c = 0, d = 0;
    for (int32_t i = 0; i < depth; i++) {
        a = tn_fma_f32(windows[i], columns[i], a);
        b = tn_fma_f32(windows[i], columns[depth + i], b);
        c = tn_fma_f32(windows[depth + i], columns[i], c);
        d = tn_fma_f32(windows[depth + i], columns[depth + i], d);
    }
    return (tn_vf32){a, b, c, d};
}

TN_INLINE uint32_t tn_word(const void *from) {
    uint32_t word;
    __builtin_memcpy(&word, __builtin_assume_aligned(from, 4), sizeof word);
    return word;
}

/* Adds to `sum` the products of two int16s and the bytes of `weights` that are 0 and 2, or with `odd` 1 and 3. */
TN_INLINE uint32_t tn_add_pair(uint32_t sum, uint32_t inputs, uint32_t weights, bool odd) {
#if defined(__ARM_FEATURE_DSP)
    uint32_t pair;
    if (odd)
        __asm__("sxtb16 %0, %1, ror #8" : "=r"(pair) : "r"(weights));
    else
        __asm__("sxtb16 %0, %1" : "=r"(pair) : "r"(weights));
    __asm__("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(inputs), "r"(pair));
    return sum;
#else
    weights >>= odd ? 8 : 0;
    return sum + (uint32_t)((int16_t)inputs * (int8_t)weights + (int16_t)(inputs >> 16) * (int8_t)(weights >> 16));
#endif
}

/* `depth` is a multiple of 4, and the bytes of each word of weights are for steps 0, 2, 1 and 3. */
TN_TILE tn_vi32 tn_tile_i8(const int16_t *windows, const int8_t *columns, int32_t depth) {
    uint32_t a = 0, b = 0, c = 0, d = 0;
    const int16_t *second = windows + depth;
    for (const int8_t *end = columns + depth; columns != end; columns += 4, windows += 4, second += 4) {
        uint32_t left = tn_word(columns), right = tn_word(columns + depth);
        _Pragma("GCC unroll 2") for (int odd = 0; odd < 2; odd++) {
            uint32_t inputs = tn_word(windows + 2 * odd);
            a = tn_add_pair(a, inputs, left, odd);
            b = tn_add_pair(b, inputs, right, odd);
            inputs = tn_word(second + 2 * odd);
            c = tn_add_pair(c, inputs, left, odd);
            d = tn_add_pair(d, inputs, right, odd);
        }
    }
    return (tn_vi32){(int32_t)a, (int32_t)b, (int32_t)c, (int32_t)d};
}

#endif
