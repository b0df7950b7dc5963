/* Vectors of TN_LANES floats for generated kernels: AVX-512 with 16 lanes, AVX2 with 8, and NEON or portable
 * code with 4.
 *
 * This text is pasted after loop/scalar.h. It avoids immintrin.h, which takes longer to parse than a kernel takes to
 * compile; where the builtins of gcc and clang differ, it names the instruction. */
#ifndef TENON_CODEGEN_PRELUDE_VECTOR_H
#define TENON_CODEGEN_PRELUDE_VECTOR_H

#include "loop/scalar.h"

#ifndef TN_LANES
#define TN_LANES 4
#endif

/* TN_TARGETED says that a pragma has enabled the instructions, which under clang defines no macro. */
#if TN_LANES == 16 && (defined(__AVX512F__) || defined(TN_TARGETED))
#define TN_AVX512 1
#elif TN_LANES == 8 && ((defined(__AVX2__) && defined(__FMA__)) || defined(TN_TARGETED))
#define TN_AVX2 1
#elif TN_LANES == 4 && defined(__aarch64__)
#define TN_NEON 1
#include <arm_neon.h>
#ifndef __clang__
/* gcc moves loads up before it allocates registers, and then spills a tile's accumulators. */
#pragma GCC optimize("-fno-schedule-insns", "-ffp-contract=off", "-fno-math-errno")
#endif
#endif

typedef float tn_vf32 __attribute__((vector_size(4 * TN_LANES)));
typedef int32_t tn_vbool __attribute__((vector_size(4 * TN_LANES))); /* each lane is 0 or -1 */
typedef int32_t tn_vi32 __attribute__((vector_size(4 * TN_LANES)));
typedef uint32_t tn_vu32 __attribute__((vector_size(4 * TN_LANES)));
typedef float tn_stored_vf32 __attribute__((vector_size(4 * TN_LANES), aligned(4), may_alias));

/* F(lane, x) for each lane, with commas between. */
#define TN_FOUR_LANES(F, first, x) F((first), x), F((first) + 1, x), F((first) + 2, x), F((first) + 3, x)
#if TN_LANES == 4
#define TN_EACH_LANE(F, x) TN_FOUR_LANES(F, 0, x)
#elif TN_LANES == 8
#define TN_EACH_LANE(F, x) TN_FOUR_LANES(F, 0, x), TN_FOUR_LANES(F, 4, x)
#else
#define TN_EACH_LANE(F, x) \
    TN_FOUR_LANES(F, 0, x), TN_FOUR_LANES(F, 4, x), TN_FOUR_LANES(F, 8, x), TN_FOUR_LANES(F, 12, x)
#endif

/* Lane i of the result is lane F(i, x) of a and b laid end to end. */
#ifdef __clang__
#define TN_SHUFFLE(a, b, F, x) __builtin_shufflevector(a, b, TN_EACH_LANE(F, x))
#else
#define TN_SHUFFLE(a, b, F, x) __builtin_shuffle(a, b, (tn_vi32){TN_EACH_LANE(F, x)})
#endif

#define TN_SAME(lane, x) (x)
#define TN_PLUS(lane, x) ((lane) + (x))

TN_INLINE tn_vf32 tn_splat_vf32(float a) {
    return (tn_vf32){TN_EACH_LANE(TN_SAME, a)};
}

TN_INLINE tn_vbool tn_splat_vbool(bool a) {
    return (tn_vbool){0} - (int32_t)a;
}

TN_INLINE tn_vbool tn_prefix_vbool(int64_t count) {
    return (tn_vi32){TN_EACH_LANE(TN_PLUS, 0)} < (int32_t)count;
}

TN_INLINE tn_vf32 tn_load_vf32(const float *from) {
    return *(const tn_stored_vf32 *)from;
}

TN_INLINE void tn_store_vf32(float *to, tn_vf32 a) {
    *(tn_stored_vf32 *)to = a;
}

/* These two touch only the first `count` floats, from none to all. The other lanes load as 0. */
TN_INLINE tn_vf32 tn_load_part_vf32(const float *from, int64_t count) {
#if defined(TN_AVX512)
    return __builtin_ia32_loadups512_mask(from, (tn_vf32){0}, (uint16_t)((1U << count) - 1));
#elif defined(TN_AVX2)
    return __builtin_ia32_maskloadps256((const void *)from, tn_prefix_vbool(count));
#else
#define TN_LOAD_LANE(lane, from) ((lane) < count ? (from)[lane] : 0)
    return count == TN_LANES ? tn_load_vf32(from) : (tn_vf32){TN_EACH_LANE(TN_LOAD_LANE, from)};
#endif
}

TN_INLINE void tn_store_part_vf32(float *to, tn_vf32 a, int64_t count) {
#if defined(TN_AVX512)
    __builtin_ia32_storeups512_mask(to, a, (uint16_t)((1U << count) - 1));
#elif defined(TN_AVX2)
    __builtin_ia32_maskstoreps256((void *)to, tn_prefix_vbool(count), a);
#else
#define TN_STORE_LANE(lane, to) ((lane) < count ? (void)((to)[lane] = a[lane]) : (void)0)
    count == TN_LANES ? tn_store_vf32(to, a) : (TN_EACH_LANE(TN_STORE_LANE, to));
#endif
}

/* clang hoists the constants of neighbouring loops into registers, and then spills a tile's accumulators rather than
 * them. No value survives this in a vector register. */
TN_INLINE void tn_spill(void) {
#define TN_REGISTERS(tens) \
    "xmm" #tens "0", "xmm" #tens "1", "xmm" #tens "2", "xmm" #tens "3", "xmm" #tens "4", "xmm" #tens "5"
#define TN_TEN_REGISTERS(tens) TN_REGISTERS(tens), "xmm" #tens "6", "xmm" #tens "7", "xmm" #tens "8", "xmm" #tens "9"
#if defined(TN_AVX512)
    __asm__ volatile("" ::: TN_TEN_REGISTERS(), TN_TEN_REGISTERS(1), TN_TEN_REGISTERS(2), "xmm30", "xmm31");
#elif defined(TN_AVX2)
    __asm__ volatile("" ::: TN_TEN_REGISTERS(), TN_REGISTERS(1));
#elif defined(TN_NEON)
#define TN_V_TEN(tens)                                                                                       \
    "v" #tens "0", "v" #tens "1", "v" #tens "2", "v" #tens "3", "v" #tens "4", "v" #tens "5", "v" #tens "6", \
        "v" #tens "7", "v" #tens "8", "v" #tens "9"
    __asm__ volatile("" ::: TN_V_TEN(), TN_V_TEN(1), TN_V_TEN(2), "v30", "v31");
#endif
}

/* Starts or stops taking subnormals as zero, in the mode that the runtime has set. No load or store crosses it, and so
 * no arithmetic between them does. */
TN_INLINE void tn_flush_subnormals(bool flushes) {
#if defined(__x86_64__)
    /* No traps, and every exception flag raised already; then FTZ and DAZ. */
    uint32_t mode = 0x1fbfU | (flushes ? 0x8040U : 0);
    __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory");
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)flushes << 24) : "memory");
#else
    (void)flushes;
#endif
}

/* Into the second level of cache. Any address is safe. */
TN_INLINE void tn_prefetch(const void *address) {
    __builtin_prefetch(address, 0, 2);
}

#define TN_VECTOR_OPERATOR(name, Result, T, operator) \
    TN_INLINE Result name(T a, T b) {                 \
        return a operator b;                          \
    }
/* clang-format off */
TN_VECTOR_OPERATOR(tn_add_vf32, tn_vf32, tn_vf32, +)
TN_VECTOR_OPERATOR(tn_sub_vf32, tn_vf32, tn_vf32, -)
TN_VECTOR_OPERATOR(tn_mul_vf32, tn_vf32, tn_vf32, *)
TN_VECTOR_OPERATOR(tn_div_vf32, tn_vf32, tn_vf32, /)
TN_VECTOR_OPERATOR(tn_eq_vf32, tn_vbool, tn_vf32, ==)
TN_VECTOR_OPERATOR(tn_lt_vf32, tn_vbool, tn_vf32, <)
TN_VECTOR_OPERATOR(tn_le_vf32, tn_vbool, tn_vf32, <=)
TN_VECTOR_OPERATOR(tn_and_vbool, tn_vbool, tn_vbool, &)
TN_VECTOR_OPERATOR(tn_or_vbool, tn_vbool, tn_vbool, |)
TN_VECTOR_OPERATOR(tn_xor_vbool, tn_vbool, tn_vbool, ^)
/* clang-format on */

TN_INLINE tn_vbool tn_not_vbool(tn_vbool a) {
    return ~a;
}

TN_INLINE tn_vbool tn_select_vbool(tn_vbool mask, tn_vbool a, tn_vbool b) {
    return (mask & a) | (~mask & b);
}

TN_INLINE tn_vf32 tn_select_vf32(tn_vbool mask, tn_vf32 a, tn_vf32 b) {
    return (tn_vf32)tn_select_vbool(mask, (tn_vi32)a, (tn_vi32)b);
}

TN_INLINE tn_vf32 tn_vf32_from_vbool(tn_vbool a) {
    return (tn_vf32)(a & (tn_vi32)tn_splat_vf32(1));
}

TN_INLINE tn_vf32 tn_neg_vf32(tn_vf32 a) {
    return -a;
}

TN_INLINE tn_vf32 tn_abs_vf32(tn_vf32 a) {
    return (tn_vf32)((tn_vi32)a & INT32_MAX);
}

#if defined(__has_builtin) && (defined(TN_AVX512) || defined(TN_AVX2))
#if __has_builtin(__builtin_elementwise_fma)
#define TN_ELEMENTWISE_FMA /* the compilers that have it are dropping the builtins of x86 */
#endif
#endif

TN_INLINE tn_vf32 tn_fma_vf32(tn_vf32 a, tn_vf32 b, tn_vf32 c) {
#if defined(TN_ELEMENTWISE_FMA)
    return __builtin_elementwise_fma(a, b, c);
#elif defined(TN_AVX512)
    return __builtin_ia32_vfmaddps512_mask(a, b, c, -1, 4); /* all lanes, in the current rounding mode */
#elif defined(TN_AVX2)
    return __builtin_ia32_vfmaddps256(a, b, c);
#elif defined(TN_NEON)
    return vfmaq_f32(c, a, b);
#elif defined(__FMA__)
#define TN_FMA_LANE(lane, x) tn_fma_f32(a[lane], b[lane], c[lane])
    return (tn_vf32){TN_EACH_LANE(TN_FMA_LANE, 0)};
#else
    return a * b + c;
#endif
}

/* tn_min_bound_vf32 and tn_max_bound_vf32 pass on a NaN in `a`, but `b` must not be one. */
#if defined(TN_AVX512) || defined(TN_AVX2)

#define TN_UNARY_INSTRUCTION(name, instruction)                 \
    TN_INLINE tn_vf32 name(tn_vf32 a) {                         \
        tn_vf32 result;                                         \
        __asm__(instruction " %1, %0" : "=v"(result) : "v"(a)); \
        return result;                                          \
    }
/* `a` is the instruction's second source. */
#define TN_BINARY_INSTRUCTION(name, instruction)                            \
    TN_INLINE tn_vf32 name(tn_vf32 a, tn_vf32 b) {                          \
        tn_vf32 result;                                                     \
        __asm__(instruction " %1, %2, %0" : "=v"(result) : "v"(a), "v"(b)); \
        return result;                                                      \
    }
TN_BINARY_INSTRUCTION(tn_min_bound_vf32, "vminps")
TN_BINARY_INSTRUCTION(tn_max_bound_vf32, "vmaxps")
TN_UNARY_INSTRUCTION(tn_sqrt_vf32, "vsqrtps")
#if defined(TN_AVX512)
TN_UNARY_INSTRUCTION(tn_round_vf32, "vrndscaleps $8,")
TN_UNARY_INSTRUCTION(tn_floor_vf32, "vrndscaleps $9,")
TN_UNARY_INSTRUCTION(tn_ceil_vf32, "vrndscaleps $10,")
TN_BINARY_INSTRUCTION(tn_scale_vf32, "vscalefps") /* 2^a * b */
#else
TN_INLINE tn_vf32 tn_round_vf32(tn_vf32 a) {
    return __builtin_ia32_roundps256(a, 8);
}

TN_INLINE tn_vf32 tn_floor_vf32(tn_vf32 a) {
    return __builtin_ia32_roundps256(a, 9);
}

TN_INLINE tn_vf32 tn_ceil_vf32(tn_vf32 a) {
    return __builtin_ia32_roundps256(a, 10);
}
#endif

#elif defined(TN_NEON)

TN_BINARY(tn_min_bound_vf32, tn_vf32, vminq_f32(a, b))
TN_BINARY(tn_max_bound_vf32, tn_vf32, vmaxq_f32(a, b))
TN_UNARY(tn_sqrt_vf32, tn_vf32, vsqrtq_f32(a))
TN_UNARY(tn_round_vf32, tn_vf32, vrndnq_f32(a))
TN_UNARY(tn_floor_vf32, tn_vf32, vrndmq_f32(a))
TN_UNARY(tn_ceil_vf32, tn_vf32, vrndpq_f32(a))

#else

TN_INLINE tn_vf32 tn_min_bound_vf32(tn_vf32 a, tn_vf32 b) {
#if TN_LANES == 4 && defined(__SSE__)
    return __builtin_ia32_minps(b, a);
#else
    return tn_select_vf32(b < a, b, a);
#endif
}

TN_INLINE tn_vf32 tn_max_bound_vf32(tn_vf32 a, tn_vf32 b) {
#if TN_LANES == 4 && defined(__SSE__)
    return __builtin_ia32_maxps(b, a);
#else
    return tn_select_vf32(b > a, b, a);
#endif
}

TN_INLINE tn_vf32 tn_sqrt_vf32(tn_vf32 a) {
#define TN_SQRT_LANE(lane, a) tn_sqrt_f32((a)[lane])
    return (tn_vf32){TN_EACH_LANE(TN_SQRT_LANE, a)};
}

TN_INLINE tn_vf32 tn_with_sign_vf32(tn_vf32 a, tn_vf32 sign) {
    return (tn_vf32)((tn_vi32)tn_abs_vf32(a) | ((tn_vi32)sign & INT32_MIN));
}

/* From 2^23 on every float is whole, so adding 2^23 rounds. */
TN_INLINE tn_vf32 tn_round_vf32(tn_vf32 a) {
    tn_vf32 size = tn_abs_vf32(a);
    return tn_select_vf32(size < 0x1p23F, tn_with_sign_vf32(size + 0x1p23F - 0x1p23F, a), a);
}

TN_INLINE tn_vf32 tn_floor_vf32(tn_vf32 a) {
    tn_vf32 nearest = tn_round_vf32(a);
    return nearest - tn_vf32_from_vbool(nearest > a);
}

TN_INLINE tn_vf32 tn_ceil_vf32(tn_vf32 a) {
    return -tn_floor_vf32(-a);
}

#endif

TN_INLINE tn_vbool tn_is_nan_vf32(tn_vf32 a) {
    return a != a; /* NOLINT(misc-redundant-expression) */
}

/* The bound passes on a NaN in `b`. One in `a` sets every bit, which is a NaN too. */
TN_INLINE tn_vf32 tn_min_vf32(tn_vf32 a, tn_vf32 b) {
    return (tn_vf32)((tn_vi32)tn_min_bound_vf32(b, a) | tn_is_nan_vf32(a));
}

TN_INLINE tn_vf32 tn_max_vf32(tn_vf32 a, tn_vf32 b) {
    return (tn_vf32)((tn_vi32)tn_max_bound_vf32(b, a) | tn_is_nan_vf32(a));
}

#define TN_PARTNER(lane, distance) (((lane) ^ (distance)) % TN_LANES)
#define TN_FOLD_STEP(op, distance) \
    a = (distance) < TN_LANES ? tn_##op##_vf32(a, TN_SHUFFLE(a, a, TN_PARTNER, distance)) : a
#define TN_FOLD(op)                                  \
    TN_INLINE float tn_fold_##op##_vf32(tn_vf32 a) { \
        TN_FOLD_STEP(op, 8);                         \
        TN_FOLD_STEP(op, 4);                         \
        TN_FOLD_STEP(op, 2);                         \
        TN_FOLD_STEP(op, 1);                         \
        return a[0];                                 \
    }
TN_FOLD(add)
TN_FOLD(mul)
TN_FOLD(min)
TN_FOLD(max)

/* A transposition swaps each bit of the row's number with that bit of the lane's. tn_exchange_D does bit D. */
#define TN_LOW_HALVES(lane, bit) ((lane) & (bit) ? TN_LANES + (lane) - (bit) : (lane))
#define TN_HIGH_HALVES(lane, bit) ((lane) & (bit) ? TN_LANES + (lane) : (lane) + (bit))
#define TN_EXCHANGE(bit)                                           \
    TN_INLINE void tn_exchange_##bit(tn_vf32 *rows, int row) {     \
        if (row & (bit))                                           \
            return;                                                \
        tn_vf32 a = rows[row];                                     \
        tn_vf32 b = rows[row + (bit)];                             \
        rows[row] = TN_SHUFFLE(a, b, TN_LOW_HALVES, bit);          \
        rows[row + (bit)] = TN_SHUFFLE(a, b, TN_HIGH_HALVES, bit); \
    }
#define TN_EXCHANGE_ROW(row, bit) tn_exchange_##bit(rows, row)
TN_EXCHANGE(1)
TN_EXCHANGE(2)
#if TN_LANES > 4
TN_EXCHANGE(4)
#endif
#if TN_LANES > 8
TN_EXCHANGE(8)
#endif

#define TN_SWAPPED(lane, distance) ((lane) ^ (distance))
#define tn_swap_vf32(a, distance) TN_SHUFFLE(a, a, TN_SWAPPED, distance)

TN_INLINE void tn_transpose_vf32(tn_vf32 rows[TN_LANES]) {
    TN_EACH_LANE(TN_EXCHANGE_ROW, 1);
    TN_EACH_LANE(TN_EXCHANGE_ROW, 2);
#if TN_LANES > 4
    TN_EACH_LANE(TN_EXCHANGE_ROW, 4);
#endif
#if TN_LANES > 8
    TN_EACH_LANE(TN_EXCHANGE_ROW, 8);
#endif
}

/* Pairs of bfloat16s, each held in the bits of a float. Only targets that have these instructions get such code. */
#if defined(TN_AVX512)
TN_INLINE float tn_pair_f32(float low, float high) {
    return tn_bitcast_f32_u32(tn_narrow_bf16(low) | (uint32_t)tn_narrow_bf16(high) << 16);
}

#define TN_INTERLEAVED(lane, x) ((lane) | ((lane) + (x)) << 16)
TN_INLINE tn_vf32 tn_pair_vf32(tn_vf32 low, tn_vf32 high) {
    tn_vf32 halves, pairs;
    __asm__("vcvtne2ps2bf16 %1, %2, %0" : "=v"(halves) : "v"(low), "v"(high));
    __asm__("vpermw %1, %2, %0" : "=v"(pairs) : "v"(halves), "v"((tn_vi32){TN_EACH_LANE(TN_INTERLEAVED, TN_LANES)}));
    return pairs;
}

TN_INLINE tn_vf32 tn_dot_vf32(tn_vf32 a, tn_vf32 b, tn_vf32 sum) {
    __asm__("vdpbf16ps %1, %2, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}
#endif

#endif
