/* The base of the vectors that CPU kernels use: their types, and the operations that are the same everywhere.
 *
 * A vector has TN_LANES floats. A unit of kernels starts with these headers, pasted in this order:
 *
 *     isa/base.h         chooses the instruction set
 *     isa/generic.h      the primitives in plain C
 *     isa/NAME.h         the target's primitives, each either an instruction or an alias of the generic form
 *     isa/portable.h     the same, for when the C compiler lacks that instruction set; it lists the primitives
 *     vector/            all that builds on the primitives
 *
 * They avoid immintrin.h, which takes longer to parse than a kernel takes to compile. Where the builtins of gcc and
 * clang differ, they use inline assembly. */
#ifndef TENON_CODEGEN_PRELUDE_ISA_BASE_H
#define TENON_CODEGEN_PRELUDE_ISA_BASE_H

#include "loop/scalar.h"

#ifndef TN_LANES
#define TN_LANES 4
#endif

/* The C compiler has the last word, since emitted C may be built for another CPU. TN_TARGETED says that a pragma has
 * enabled the instructions, which under clang defines no macro. */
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
#elif TN_LANES == 4 && defined(__wasm_simd128__)
#define TN_WASM 1
#else
#define TN_PORTABLE 1
#endif

typedef float tn_vf32 __attribute__((vector_size(4 * TN_LANES)));
typedef int32_t tn_vbool __attribute__((vector_size(4 * TN_LANES))); /* each lane is 0 or -1 */
typedef int32_t tn_vi32 __attribute__((vector_size(4 * TN_LANES)));
typedef uint32_t tn_vu32 __attribute__((vector_size(4 * TN_LANES)));
typedef int16_t tn_vi16 __attribute__((vector_size(4 * TN_LANES)));
typedef uint16_t tn_vu16 __attribute__((vector_size(4 * TN_LANES)));
typedef float tn_stored_vf32 __attribute__((vector_size(4 * TN_LANES), aligned(4), may_alias));

/* One 16-bit or 8-bit element for each lane. */
typedef uint16_t tn_shorts __attribute__((vector_size(2 * TN_LANES)));
typedef uint8_t tn_bytes __attribute__((vector_size(TN_LANES)));

/* tn_bytes, padded where an instruction's operand must fill a register. */
#if TN_LANES == 8
typedef uint8_t tn_byte_register __attribute__((vector_size(16)));
#else
typedef tn_bytes tn_byte_register;
#endif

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

/* Lane i of the result is lane F(i, x) of the concatenation of a and b. */
#ifdef __clang__
#define TN_SHUFFLE(a, b, F, x) __builtin_shufflevector(a, b, TN_EACH_LANE(F, x))
#else
#define TN_SHUFFLE(a, b, F, x) __builtin_shuffle(a, b, (tn_vi32){TN_EACH_LANE(F, x)})
#endif

#define TN_UNROLL _Pragma("GCC unroll 16")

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

/* Hides how a vector was made, before it is split into shorter ones. gcc 12 and 13 take part of a splat of integers,
 * reinterpreted as floats, for a constant: they hoist it above the integer's definition, and then crash. */
TN_INLINE tn_vf32 tn_opaque_vf32(tn_vf32 a) {
#if __GNUC__ == 12 || __GNUC__ == 13
#if defined(TN_AVX512) || defined(TN_AVX2)
    __asm__("" : "+v"(a));
#elif defined(TN_NEON)
    __asm__("" : "+w"(a));
#else
    __asm__("" : "+m"(a));
#endif
#endif
    return a;
}

/* Turns flush-to-zero on or off, and otherwise keeps the floating-point mode that the runtime has set. The compiler
 * moves no load or store across this, and so no arithmetic that depends on them. */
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

/* Prefetches into L2. Any address is safe. */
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

TN_INLINE tn_vbool tn_is_nan_vf32(tn_vf32 a) {
    return a != a; /* NOLINT(misc-redundant-expression) */
}

#define tn_splat_vi32(a) ((tn_vi32){0} + (a))
#define tn_add_vi32(a, b) (tn_vi32)((tn_vu32)(a) + (tn_vu32)(b))
#define tn_sub_vi32(a, b) (tn_vi32)((tn_vu32)(a) - (tn_vu32)(b))
#define tn_mul_vi32(a, b) (tn_vi32)((tn_vu32)(a) * (tn_vu32)(b))
#define tn_select_vi32 tn_select_vbool
#define tn_vf32_from_vi32(a) __builtin_convertvector(a, tn_vf32)

/* For the forms of tn_insert_vi32: the first channel that a lane takes. */
#define TN_FIRST_CHANNEL(lane) ((lane) / group * group + term % group)

#endif
