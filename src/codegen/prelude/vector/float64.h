/* Vectors of float64. They have as many lanes as those of float32, and so fill two registers. */
#ifndef TENON_CODEGEN_PRELUDE_VECTOR_FLOAT64_H
#define TENON_CODEGEN_PRELUDE_VECTOR_FLOAT64_H

#include "codegen/prelude/vector/lanes.h"

#define TN_HALF (TN_LANES / 2)

typedef double tn_half_f64 __attribute__((vector_size(4 * TN_LANES)));
typedef float tn_half_f32 __attribute__((vector_size(2 * TN_LANES)));

typedef struct {
    tn_half_f64 half[2];
} tn_vf64;

#define tn_lane_vf64(a, lane) (a).half[(lane) / TN_HALF][(lane) % TN_HALF]

/* `result` is an expression in the halves x and y. */
#define TN_BY_HALVES(name, result)                                                                          \
    TN_INLINE tn_half_f64 tn_##name##_half(tn_half_f64 x, tn_half_f64 y) {                                  \
        return (tn_half_f64)(result);                                                                       \
    }                                                                                                       \
    TN_INLINE tn_vf64 tn_##name##_vf64(tn_vf64 a, tn_vf64 b) {                                              \
        return (tn_vf64){{tn_##name##_half(a.half[0], b.half[0]), tn_##name##_half(a.half[1], b.half[1])}}; \
    }
#define TN_EITHER_HALF(mask) tn_select_vbool((tn_vi32)(mask) | (tn_vi32)(x != x), (tn_vi32)x, (tn_vi32)y)
/* clang-format off */
TN_BY_HALVES(add, x + y)
TN_BY_HALVES(sub, x - y)
TN_BY_HALVES(mul, x * y)
TN_BY_HALVES(div, x / y)
TN_BY_HALVES(min, TN_EITHER_HALF(x < y)) /* NOLINT(misc-redundant-expression): only a NaN differs from itself */
TN_BY_HALVES(max, TN_EITHER_HALF(x > y)) /* NOLINT(misc-redundant-expression) */
TN_BY_HALVES(flip, (tn_vi32)x ^ (tn_vi32)y)
TN_BY_HALVES(clear, (tn_vi32)x & ~(tn_vi32)y)
/* clang-format on */
#define tn_min_bound_vf64 tn_min_vf64
#define tn_max_bound_vf64 tn_max_vf64
#define tn_fma_vf64(a, b, c) tn_add_vf64(tn_mul_vf64(a, b), c)
#define tn_neg_vf64(a) tn_flip_vf64(a, tn_splat_vf64(-0.0))
#define tn_abs_vf64(a) tn_clear_vf64(a, tn_splat_vf64(-0.0))

TN_INLINE tn_vf64 tn_splat_vf64(double a) {
    tn_half_f64 half = a - (tn_half_f64){0}; /* adding would lose the sign of a zero */
    return (tn_vf64){{half, half}};
}

#define TN_TWICE(lane, x) (2 * (lane))
#define TN_COMPARE_HALVES(name, operator)                                                                      \
    TN_INLINE tn_vbool tn_##name##_vf64(tn_vf64 a, tn_vf64 b) {                                                \
        tn_vi32 low = (tn_vi32)(a.half[0] operator b.half[0]), high = (tn_vi32)(a.half[1] operator b.half[1]); \
        return TN_SHUFFLE(low, high, TN_TWICE, 0);                                                             \
    }
TN_COMPARE_HALVES(eq, ==)
TN_COMPARE_HALVES(lt, <)
TN_COMPARE_HALVES(le, <=)

#define TN_DOUBLED(lane, first) ((first) + (lane) / 2)
TN_INLINE tn_vf64 tn_select_vf64(tn_vbool mask, tn_vf64 a, tn_vf64 b) {
    tn_vi32 low = tn_select_vbool(TN_SHUFFLE(mask, mask, TN_DOUBLED, 0), (tn_vi32)a.half[0], (tn_vi32)b.half[0]);
    tn_vi32 high = tn_select_vbool(TN_SHUFFLE(mask, mask, TN_DOUBLED, TN_HALF), (tn_vi32)a.half[1], (tn_vi32)b.half[1]);
    return (tn_vf64){{(tn_half_f64)low, (tn_half_f64)high}};
}

/* Adding 2^52 leaves no bits for a fraction. */
TN_INLINE tn_vf64 tn_round_vf64(tn_vf64 a) {
    tn_vf64 size = tn_abs_vf64(a), whole = tn_splat_vf64(0x1p52);
    tn_vf64 rounded = tn_flip_vf64(tn_sub_vf64(tn_add_vf64(size, whole), whole), tn_flip_vf64(a, size));
    return tn_select_vf64(tn_lt_vf64(size, whole), rounded, a);
}

TN_INLINE tn_vf64 tn_floor_vf64(tn_vf64 a) {
    tn_vf64 nearest = tn_round_vf64(a);
    return tn_select_vf64(tn_lt_vf64(a, nearest), tn_sub_vf64(nearest, tn_splat_vf64(1)), nearest);
}

#define tn_ceil_vf64(a) tn_neg_vf64(tn_floor_vf64(tn_neg_vf64(a)))

TN_INLINE tn_vf64 tn_cast_vf64(tn_vf32 a) {
    tn_half_f32 halves[2];
    a = tn_opaque_vf32(a);
    __builtin_memcpy(halves, &a, sizeof a);
    return (tn_vf64){
        {__builtin_convertvector(halves[0], tn_half_f64), __builtin_convertvector(halves[1], tn_half_f64)}};
}

TN_INLINE tn_vf32 tn_vf32_from_vf64(tn_vf64 a) {
    tn_half_f32 low = __builtin_convertvector(a.half[0], tn_half_f32),
                high = __builtin_convertvector(a.half[1], tn_half_f32);
#define TN_JOINED(lane, x) ((lane) < TN_HALF ? low : high)[(lane) % TN_HALF]
    return (tn_vf32){TN_EACH_LANE(TN_JOINED, 0)};
}

TN_INLINE tn_vf64 tn_load_part_vf64(const double *from, int64_t count) {
    if (count == TN_LANES)
        return (tn_vf64){{(tn_half_f64)tn_load_vf32((const float *)from),
                          (tn_half_f64)tn_load_vf32((const float *)from + TN_LANES)}};
    tn_vf64 a = tn_splat_vf64(0);
    for (int64_t lane = 0; lane < count; lane++)
        tn_lane_vf64(a, lane) = from[lane];
    return a;
}

TN_INLINE void tn_store_part_vf64(double *to, tn_vf64 a, int64_t count) {
    if (count == TN_LANES) {
        tn_store_vf32((float *)to, (tn_vf32)a.half[0]);
        tn_store_vf32((float *)to + TN_LANES, (tn_vf32)a.half[1]);
    } else {
        tn_vf64 spilled = a;
        for (int64_t lane = 0; lane < count; lane++)
            to[lane] = tn_lane_vf64(spilled, lane);
    }
}

#define TN_FOLD_HALVES(op)                                       \
    TN_INLINE double tn_fold_##op##_vf64(tn_vf64 a) {            \
        tn_half_f64 half = tn_##op##_half(a.half[0], a.half[1]); \
        double total = half[0];                                  \
        for (int lane = 1; lane < TN_HALF; lane++)               \
            total = tn_##op##_f64(total, half[lane]);            \
        return total;                                            \
    }
TN_FOLD_HALVES(add)
TN_FOLD_HALVES(mul)
TN_FOLD_HALVES(min)
TN_FOLD_HALVES(max)

#endif
