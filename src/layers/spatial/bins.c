/* Adaptive pooling. */
#include "layers/spatial/bins.h"

#include "layers/rearrange.h"
#include "layers/spatial/sliding.h"
#include "layers/statistics.h"

/* Window i of `count` runs from floor(i * size / count) to ceil((i + 1) * size / count). Every window gets as many
 * taps as the longest; a shorter one repeats its last tap. */
typedef struct Bins {
    Value *indices, *is_own; /* [count, taps] */
    Value *lengths;          /* [count, 1] */
} Bins;

static Bins make_bins(Builder *builder, Sym size, Sym count) {
    Sym one = sym_const(builder->pool, 1), divisor = sym_max(count, one);
    Value *whole = make_size(builder, size, DTYPE_I64), *parts = make_size(builder, divisor, DTYPE_I64);
    Value *scaled = broadcast_mul(builder, make_arange(builder, count, 0, 2), whole);
    Value *first = broadcast_div(builder, scaled, parts);
    Value *last = broadcast_div(
        builder, broadcast_add(builder, scaled, make_size(builder, sym_plus(size, -1), DTYPE_I64)), parts);
    Value *taps = broadcast_add(builder, first, make_arange(builder, sym_plus(sym_ceil_div(size, divisor), 1), 1, 2));
    Bins bins = {.indices = broadcast_binary(builder, &op_min, taps, last)};
    bins.is_own = broadcast_binary(builder, &op_le, taps, last);
    bins.lengths = broadcast_with_number(builder, &op_add, broadcast_sub(builder, last, first), 1);
    return bins;
}

/* Multiplies `*terms` by the length of each bin. */
static Value *pool_into_bins(Builder *builder, Value *x, int axis, Sym count, ReduceKind kind, Value **terms) {
    if (builder->failed || !ensure_rank_fits(builder, x->shape.rank + 1))
        return NULL;
    int rank = x->shape.rank + 1;
    Bins bins = make_bins(builder, x->shape.dims[axis], count);
    Value *taps = build_gather(builder, &op_gather, x, bins.indices, axis);
    if (kind == REDUCE_SUM)
        taps = broadcast_where(builder, broadcast_place(builder, bins.is_own, axis, rank), taps,
                               build_number(builder, x, 0));
    Ints tap_axis = {1, {axis + 1}};
    Value *pooled = build_reduce(builder, taps, kind, &tap_axis);
    Value *lengths = rearrange_squeeze(builder, broadcast_place(builder, bins.lengths, axis, rank), &tap_axis);
    *terms = broadcast_mul(builder, *terms, lengths);
    return rearrange_squeeze(builder, pooled, &tap_axis);
}

/* The ordinary pool that gives these sizes, if there is one. */
static bool find_even_pool(const Shape *from, const Shape *sizes, Sliding *sliding) {
    Ints zeros = {.count = sizes->rank};
    *sliding = (Sliding){zeros, zeros, zeros, zeros, zeros, .padding = PADDING_EXPLICIT};
    for (int axis = 0; axis < sizes->rank; axis++) {
        Sym size = from->dims[2 + axis], count = sizes->dims[axis];
        if (!sym_is_const(size) || !sym_is_const(count) || !size->value || !count->value || size->value % count->value)
            return false;
        sliding->kernel.at[axis] = sliding->strides.at[axis] = size->value / count->value;
        sliding->dilations.at[axis] = 1;
    }
    return true;
}

Value *bins_pool(Builder *builder, Value *x, ReduceKind kind, const Shape *sizes) {
    if (builder->failed)
        return NULL;
    Ints axes = make_axes(2, 2 + sizes->rank);
    Sliding sliding;
    if (sym_is(shape_count(builder->pool, sizes), 1))
        return kind == REDUCE_SUM ? statistics_mean(builder, x, &axes) : statistics_reduce(builder, x, kind, &axes);
    if (!find_even_pool(&x->shape, sizes, &sliding)) {
        Value *terms = make_size(builder, sym_const(builder->pool, 1), DTYPE_I64);
        for (int axis = 0; axis < sizes->rank && x; axis++)
            if (sizes->dims[axis] != x->shape.dims[2 + axis])
                x = pool_into_bins(builder, x, 2 + axis, sizes->dims[axis], kind, &terms);
        return kind == REDUCE_SUM && x ? broadcast_div(builder, x, build_cast(builder, terms, x->dtype)) : x;
    }
    if (shape_count(builder->pool, sizes) == shape_product(builder->pool, &x->shape, 2, x->shape.rank))
        return x;
    return kind == REDUCE_SUM ? sliding_average(builder, x, &sliding, true) : sliding_pool(builder, x, kind, &sliding);
}

/* The last axis goes first, so that of equal maxima the first in row-major order is found. */
Value *bins_peak_offsets(Builder *builder, Value *x, const Shape *sizes) {
    if (builder->failed || !ensure_rank_fits(builder, x->shape.rank + 1))
        return NULL;
    Shape plane = x->shape;
    plane.dims[0] = plane.dims[1] = sym_const(builder->pool, 1);
    Value *offsets = build_reshape(builder, make_arange(builder, shape_count(builder->pool, &plane), 0, 1), &plane);
    Value *both[] = {x, broadcast_expand(builder, offsets, &x->shape)};
    for (int axis = sizes->rank + 1; axis >= 2 && !builder->failed; axis--) {
        Value *taps = make_bins(builder, x->shape.dims[axis], sizes->dims[axis - 2]).indices, *best = NULL;
        for (int i = 0; i < 2; i++) {
            both[i] = build_gather(builder, &op_gather, both[i], taps, axis);
            best = i ? best : statistics_extreme_index(builder, both[0], REDUCE_MAX, axis + 1, false);
            both[i] = build_gather(builder, &op_gather_elements, both[i], best, axis + 1);
            both[i] = rearrange_squeeze(builder, both[i], &(Ints){1, {axis + 1}});
        }
    }
    return both[1];
}
