/* Minimum and maximum, and the operations across lanes: horizontal reductions, swaps and transposes. */
#ifndef TENON_CODEGEN_PRELUDE_VECTOR_LANES_H
#define TENON_CODEGEN_PRELUDE_VECTOR_LANES_H

#include "codegen/prelude/isa/avx2.h"
#include "codegen/prelude/isa/avx512.h"
#include "codegen/prelude/isa/neon.h"
#include "codegen/prelude/isa/portable.h"

/* These propagate a NaN from either side: the primitive does for `b`, and one in `a` sets every bit, which is a NaN. */
TN_INLINE tn_vf32 tn_min_vf32(tn_vf32 a, tn_vf32 b) {
    return (tn_vf32)((tn_vi32)tn_min_bound_vf32(b, a) | tn_is_nan_vf32(a));
}

TN_INLINE tn_vf32 tn_max_vf32(tn_vf32 a, tn_vf32 b) {
    return (tn_vf32)((tn_vi32)tn_max_bound_vf32(b, a) | tn_is_nan_vf32(a));
}

#define TN_PARTNER(lane, distance) (((lane) ^ (distance)) % TN_LANES)
#define TN_FOLD_STEP(op, t, distance) \
    a = (distance) < TN_LANES ? tn_##op##_##t(a, TN_SHUFFLE(a, a, TN_PARTNER, distance)) : a
#define TN_FOLD(op, t, T)                      \
    TN_INLINE T tn_fold_##op##_##t(tn_##t a) { \
        TN_FOLD_STEP(op, t, 8);                \
        TN_FOLD_STEP(op, t, 4);                \
        TN_FOLD_STEP(op, t, 2);                \
        TN_FOLD_STEP(op, t, 1);                \
        return a[0];                           \
    }
#define TN_FOLDS(t, T) TN_FOLD(add, t, T) TN_FOLD(mul, t, T) TN_FOLD(min, t, T) TN_FOLD(max, t, T)
TN_FOLDS(vf32, float)

TN_INLINE bool tn_any(tn_vbool mask) {
#if defined(TN_AVX2)
    return __builtin_ia32_movmskps256((tn_vf32)mask);
#else
    return tn_fold_add_vf32(tn_vf32_from_vbool(mask)) > 0;
#endif
}

/* These take vectors of any type. The second operand of tn_evens starts at the last element of the first. */
#define TN_REVERSED(lane, x) (TN_LANES - 1 - (lane))
#define TN_EVEN(lane, x) (2 * (lane) + (2 * (lane) >= TN_LANES))
#define tn_reverse(a) TN_SHUFFLE(a, a, TN_REVERSED, 0)
#define tn_evens(a, b) TN_SHUFFLE(a, b, TN_EVEN, 0)

/* A transpose works on pairs of rows that are 2, 1, 4 and then 8 apart. The first two rounds interleave within each
 * four lanes, which transposes the small squares. The others swap a bit of the row's index with that bit of the lane's.
 */
#define TN_ZIPPED(lane, first) (((lane) & ~3) + (first) + ((lane) >> 1 & 1) + ((lane)&1) * TN_LANES)
#define TN_LOW_HALVES(lane, bit) ((bit) < 4 ? TN_ZIPPED(lane, 0) : (lane) & (bit) ? TN_LANES + (lane) - (bit) : (lane))
#define TN_HIGH_HALVES(lane, bit) ((bit) < 4 ? TN_ZIPPED(lane, 2) : (lane) & (bit) ? TN_LANES + (lane) : (lane) + (bit))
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

/* Lane i of the result is lane sources[i] of `a`. */
TN_INLINE tn_vf32 tn_permute_vf32(tn_vf32 a, tn_vi32 sources) {
#if defined(TN_AVX512) || defined(TN_AVX2)
    __asm__("vpermps %0, %1, %0" : "+v"(a) : "v"(sources));
    return a;
#else
#define TN_SOURCE_LANE(lane, a) (a)[sources[lane]]
    return (tn_vf32){TN_EACH_LANE(TN_SOURCE_LANE, a)};
#endif
}

TN_INLINE void tn_transpose_vf32(tn_vf32 rows[TN_LANES]) {
    TN_EACH_LANE(TN_EXCHANGE_ROW, 2);
    TN_EACH_LANE(TN_EXCHANGE_ROW, 1);
#if TN_LANES > 4
    TN_EACH_LANE(TN_EXCHANGE_ROW, 4);
#endif
#if TN_LANES > 8
    TN_EACH_LANE(TN_EXCHANGE_ROW, 8);
#endif
}

#endif
