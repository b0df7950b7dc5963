/* Lets a CPU run the CUDA C that Tenon generates: this is what the language and the hardware would supply.
 *
 * The threads of a block take turns, and change at each instruction that they do together. ldmatrix and mma are written
 * here element by element from the PTX ISA ("Warp Level Matrix Multiply-Accumulate Instructions"), and share nothing
 * with the schedules' reasoning in words. */
#ifndef TENON_TESTS_CUDA_ON_CPU_H
#define TENON_TESTS_CUDA_ON_CPU_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define __device__
#define __forceinline__ inline
#define __global__
#define __align__(bytes) _Alignas(bytes)
#define __launch_bounds__(threads, blocks)
/* As an array of its own, so that UBSan checks its bounds. */
#define TN_SHARED(T, name, count, offset) static _Alignas(16) T name[count]

/* UBSan checks that each wide access is aligned. */
typedef struct __attribute__((may_alias, aligned(8))) {
    uint32_t words[2];
} uint2;
typedef struct __attribute__((may_alias, aligned(16))) {
    uint32_t words[4];
} uint4;

typedef struct {
    unsigned x;
} Coordinates;

/* The driver's double has these. */
extern Coordinates blockIdx, threadIdx;
/* Lets every other thread reach the same `instruction`. Each gives `bytes`; returns those of the warp's threads. */
typedef char Contribution[32];
const Contribution *double_meet(const char *instruction, const void *own, size_t bytes);
void double_copy_async(void *to, const void *from, size_t bytes);
void double_commit(void);
void double_wait(long pending_groups);
void *double_shared(uint64_t offset, size_t bytes);

#define __syncthreads() double_meet("bar.sync", "", 0)
#define tn_move_async(bytes, to, from) double_copy_async(to, from, bytes)
#define tn_commit double_commit
#define tn_wait double_wait

static inline float __int_as_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline void atomicCAS(int32_t *word, int32_t expected, int32_t value) {
    *word = *word == expected ? value : *word;
}

/* Four 8x8 matrices of 16-bit elements. Threads 8i to 8i + 7 give the rows of matrix i. Each group of four threads gets
 * one row of each, two elements to a thread. */
static inline void tn_load_matrices(uint32_t *to, const void *row) {
    const Contribution *warp = double_meet("ldmatrix", (const uint4 *)row, sizeof(uint4));
    unsigned lane = threadIdx.x % 32;
    if ((uintptr_t)row % 16)
        abort();
    for (unsigned matrix = 0; matrix < 4; matrix++)
        memcpy(&to[matrix], warp[8 * matrix + lane / 4] + sizeof(uint16_t) * 2 * (lane % 4), sizeof *to);
}

/* With .trans, thread 4r + w gets element r of rows 2w and 2w + 1. */
static inline void tn_load_transposed_matrices(uint32_t *to, const void *row) {
    const Contribution *warp = double_meet("ldmatrix.trans", (const uint4 *)row, sizeof(uint4));
    unsigned lane = threadIdx.x % 32;
    if ((uintptr_t)row % 16)
        abort();
    for (unsigned i = 0; i < 8; i++)
        memcpy((char *)to + i * sizeof(uint16_t), warp[i / 2 * 8 + lane % 4 * 2 + i % 2] + lane / 4 * sizeof(uint16_t),
               sizeof(uint16_t));
}

static inline float tn_shuffle(float value, unsigned bits) {
    memcpy(&value, double_meet("shfl", &value, sizeof value)[threadIdx.x % 32 ^ bits], sizeof value);
    return value;
}

#define tn_rough_exp expf

/* To the nearest, with ties to even. */
static inline uint32_t to_f16(float value) {
    uint32_t sign = signbit(value) ? 0x8000 : 0;
    if (!(fabsf(value) < 65520))
        return sign | (isnan(value) ? 0x7fff : 0x7c00);
    int exponent = fabsf(value) < 0x1p-14F ? -14 : ilogbf(value);
    return sign | ((uint32_t)rintf(ldexpf(fabsf(value), 10 - exponent)) + (uint32_t)(exponent + 14) * 1024);
}

static inline uint32_t to_bf16(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

#define tn_pair_float16(low, high) (to_f16(low) | to_f16(high) << 16)
#define tn_pair_bfloat16(low, high) (to_bf16(low) | to_bf16(high) << 16)

typedef enum { F16, BF16, TF32, INT8 } Format;

static inline double element_of(const char *fragment, unsigned i, Format format, bool is_signed) {
    uint32_t bits = 0, bytes = format == TF32 ? 4 : format == INT8 ? 1 : 2;
    memcpy(&bits, fragment + i * bytes, bytes);
    if (format == INT8)
        return is_signed && bits > 127 ? bits - 256.0 : bits;
    if (format != F16)
        return __int_as_float(format == BF16 ? bits << 16 : bits & 0xffffe000);
    int exponent = (int)(bits >> 10 & 31), mantissa = (int)(bits & 1023);
    double magnitude = exponent == 31 ? (mantissa ? NAN : INFINITY)
                                      : ldexp(mantissa + (exponent ? 1024 : 0), (exponent ? exponent : 1) - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

/* m16n8k16 for 16-bit floats, m16n8k8 for TF32, and m16n8k32 for bytes. */
static inline void multiply_fragments(Format format, double *sums, const uint32_t *left, const uint32_t *right) {
    static double a[16][32], b[32][8];
    const uint32_t own[] = {left[0], left[1], left[2], left[3], right[0], right[1]};
    const Contribution *warp = double_meet("mma", own, sizeof own);
    unsigned depth = format == TF32 ? 8 : format == INT8 ? 32 : 16;
    /* The threads of a warp take their turns together, so the first to go on unpacks for all. */
    for (unsigned lane = 0; lane < 32 && (threadIdx.x % 32 == 0 || threadIdx.x % 32 == 31); lane++) {
        unsigned group = lane >> 2, thread = lane % 4;
        for (unsigned i = 0; i < depth / 2; i++) {
            bool is_upper = format == TF32   ? i == 0 || i == 2
                            : format == INT8 ? i < 4 || (i >= 8 && i < 12)
                                             : i < 2 || (i >= 4 && i < 6);
            unsigned column = format == TF32   ? thread + (i < 2 ? 0 : 4)
                              : format == INT8 ? thread * 4 + (i & 3) + (i < 8 ? 0 : 16)
                                               : thread * 2 + (i & 1) + (i < 4 ? 0 : 8);
            a[is_upper ? group : group + 8][column] = element_of(warp[lane], i, format, false);
        }
        for (unsigned i = 0; i < depth / 4; i++) {
            unsigned row = format == TF32   ? thread + (i == 0 ? 0 : 4)
                           : format == INT8 ? thread * 4 + (i & 3) + (i < 4 ? 0 : 16)
                                            : thread * 2 + (i & 1) + (i < 2 ? 0 : 8);
            b[row][group] = element_of(warp[lane] + 4 * sizeof *own, i, format, true);
        }
    }
    for (unsigned i = 0, lane = threadIdx.x % 32; i < 4; i++)
        for (unsigned k = 0; k < depth; k++)
            sums[i] += a[(lane >> 2) + (i < 2 ? 0 : 8)][k] * b[k][lane % 4 * 2 + (i & 1)];
}

#define DEFINE_MMA(name, T, format)                                                          \
    static inline void tn_mma_##name(T *sums, const uint32_t *left, const uint32_t *right) { \
        double exact[] = {sums[0], sums[1], sums[2], sums[3]};                               \
        multiply_fragments(format, exact, left, right);                                      \
        for (int i = 0; i < 4; i++)                                                          \
            sums[i] = (T)exact[i];                                                           \
    }
DEFINE_MMA(float16, float, F16)
DEFINE_MMA(bfloat16, float, BF16)
DEFINE_MMA(float32, float, TF32)
DEFINE_MMA(uint8, int32_t, INT8)

#endif
