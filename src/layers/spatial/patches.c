/* Layers that need to know where each tap of a sliding window falls. */
#include "layers/spatial/patches.h"

#include "layers/addressing.h"
#include "layers/rearrange.h"
#include "layers/statistics.h"

static Shape spatial_part(const Shape *shape) {
    Shape part = {0};
    for (int axis = 2; axis < shape->rank; axis++)
        part.dims[part.rank++] = shape->dims[axis];
    return part;
}

static Value *zeros(Builder *builder, DType dtype, const Shape *shape) {
    return broadcast_expand(builder, make_size(builder, sym_const(builder->pool, 0), dtype), shape);
}

/* [taps, windows]: the offset of each tap in one channel of `shape`. One in the padding is just past the end. */
static Value *tap_offsets(Builder *builder, const Sliding *sliding, const Shape *shape) {
    Pool *pool = builder->pool;
    Window window = sliding_window(sliding, shape);
    Shape places = sliding_places(builder, &window, shape), image = spatial_part(shape);
    Shape kernel = shape_from_ints(pool, window.kernel.at, window.kernel.count);
    Value *coordinates[MAX_RANK];
    for (int axis = 0; axis < image.rank; axis++)
        coordinates[axis] = sliding_taps(builder, &window, &places, axis);
    return build_reshape(builder, address_offset(builder, coordinates, &image, image.rank),
                         &(Shape){2, {shape_count(pool, &kernel), shape_count(pool, &places)}});
}

static Value *to_column_major(Builder *builder, Value *offsets, const Shape *image) {
    Shape reversed = *image;
    Value *coordinates[MAX_RANK];
    for (int axis = 0; axis < image->rank; axis++) {
        reversed.dims[axis] = image->dims[image->rank - 1 - axis];
        coordinates[axis] = address_coordinate(builder, offsets, image, image->rank - 1 - axis);
    }
    return address_offset(builder, coordinates, &reversed, image->rank);
}

Value *patches_peak_offsets(Builder *builder, Value *x, Value *peaks, const Sliding *sliding, bool column_major) {
    if (builder->failed)
        return NULL;
    Pool *pool = builder->pool;
    Shape image = spatial_part(&x->shape);
    Sym area = shape_count(pool, &image);
    Value *size = make_size(builder, area, DTYPE_I64), *taps = tap_offsets(builder, sliding, &x->shape);
    /* A tap in the padding reads the last element, but its offset is past the end, so any real maximum takes
     * precedence. */
    Value *inside = broadcast_binary(builder, &op_min, taps, make_size(builder, sym_plus(area, -1), DTYPE_I64));
    Value *values = build_gather(builder, &op_gather, rearrange_flatten(builder, x, 2), inside, 1);
    Value *wanted = rearrange_unsqueeze(builder, rearrange_flatten(builder, peaks, 2), &(Ints){1, {1}});
    Value *hit = broadcast_binary(builder, &op_eq, values, wanted);
    if (dtype_is_float(x->dtype))
        hit = build_binary(builder, &op_or, hit, broadcast_is_nan(builder, values));
    Value *first = build_reduce(builder, broadcast_where(builder, hit, taps, size), REDUCE_MIN, &(Ints){1, {1}});
    if (column_major)
        first = to_column_major(builder, first, &image);
    Value *channels = make_arange(builder, shape_product(pool, &x->shape, 0, 2), 0, 3);
    return build_reshape(builder, broadcast_add(builder, first, broadcast_mul(builder, channels, size)), &peaks->shape);
}

/* Whether every one of `offsets` into `shape` lies in its own window, as those from a pool do. */
static Value *fit_their_windows(Builder *builder, Value *offsets, const Sliding *sliding, const Shape *shape) {
    Value *fit = NULL;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t stride = axis < 2 ? 1 : sliding->strides.at[axis - 2],
                pad = axis < 2 ? 0 : sliding->before.at[axis - 2];
        Value *places = make_arange(builder, offsets->shape.dims[axis], axis, shape->rank);
        Value *starts = broadcast_with_number(builder, &op_mul, places, (double)stride);
        Value *tap = broadcast_sub(builder, address_coordinate(builder, offsets, shape, axis), starts);
        Value *within = address_within(builder, broadcast_with_number(builder, &op_add, tap, (double)pad),
                                       sym_const(builder->pool, axis < 2 ? 1 : sliding->kernel.at[axis - 2]));
        fit = fit ? broadcast_binary(builder, &op_and, fit, within) : within;
    }
    Ints all = make_axes(0, shape->rank);
    return statistics_reduce(builder, fit, REDUCE_MIN, &all);
}

/* Offsets count in the given shape, as a pool's do. Older versions of ONNX had them count in the implied shape, with no
 * change of opset to tell the two apart. Offsets that fit their windows only in that reading are converted. */
static Value *offsets_in(Builder *builder, Value *offsets, const Sliding *sliding, const Shape *given,
                         const Shape *implied) {
    Value *coordinates[MAX_RANK];
    for (int axis = 0; axis < given->rank; axis++)
        coordinates[axis] = address_coordinate(builder, offsets, implied, axis);
    Value *misfit = build_unary(builder, &op_not, fit_their_windows(builder, offsets, sliding, given));
    Value *is_old = build_binary(builder, &op_and, misfit, fit_their_windows(builder, offsets, sliding, implied));
    return broadcast_where(builder, is_old, address_offset(builder, coordinates, given, given->rank), offsets);
}

Value *patches_unpool(Builder *builder, Value *x, Value *offsets, const Sliding *sliding, const Shape *shape) {
    if (!ensure_integer(builder, offsets, "the indices") || !ensure_shape(builder, offsets, &x->shape, "the indices"))
        return NULL;
    Shape implied = x->shape;
    for (int axis = 0; axis < sliding->kernel.count; axis++)
        implied.dims[2 + axis] =
            sym_plus(sym_times(sym_plus(x->shape.dims[2 + axis], -1), sliding->strides.at[axis]),
                     sliding->kernel.at[axis] - sliding->before.at[axis] - sliding->after.at[axis]);
    offsets = build_cast(builder, offsets, DTYPE_I64);
    if (shape && !shape_equal(shape, &implied))
        offsets = offsets_in(builder, offsets, sliding, shape, &implied);
    shape = shape ? shape : &implied;
    Value *empty = address_merge_leading(builder, zeros(builder, x->dtype, shape), shape->rank);
    offsets = address_natural(builder, offsets, shape_count(builder->pool, shape));
    return build_reshape(builder, build_scatter(builder, empty, offsets, x, SCATTER_REPLACE, 0), shape);
}

Value *patches_unfold(Builder *builder, Value *x, const Sliding *sliding) {
    Value *offsets = builder->failed ? NULL : tap_offsets(builder, sliding, &x->shape);
    if (!offsets)
        return NULL;
    PadAttributes pad = rearrange_no_pads(builder->pool, 2); /* a zero for the taps in the padding */
    pad.after.dims[1] = sym_const(builder->pool, 1);
    Value *planes = rearrange_pad(builder, rearrange_flatten(builder, x, 2), NULL, &pad);
    Shape shape = {3, {x->shape.dims[0], sym_mul(x->shape.dims[1], offsets->shape.dims[0]), offsets->shape.dims[1]}};
    return build_reshape(builder, build_gather(builder, &op_gather, planes, offsets, 1), &shape);
}

Value *patches_fold(Builder *builder, Value *columns, const Sliding *sliding, const Shape *image) {
    Pool *pool = builder->pool;
    if (!ensure_rank(builder, columns, 3, "the input") || !ensure_rank_fits(builder, 2 + image->rank))
        return NULL;
    Shape shape = {2, {columns->shape.dims[0], columns->shape.dims[1]}};
    for (int axis = 0; axis < image->rank; axis++)
        shape.dims[shape.rank++] = image->dims[axis];
    Value *offsets = tap_offsets(builder, sliding, &shape);
    if (!offsets)
        return NULL;
    Sym taps = offsets->shape.dims[0], windows = offsets->shape.dims[1], area = shape_count(pool, image);
    shape.dims[1] = sym_div(shape.dims[1], taps);
    if (!ensure_shape(builder, columns, &(Shape){3, {shape.dims[0], sym_mul(shape.dims[1], taps), windows}},
                      "for these blocks, the input"))
        return NULL;
    Sym planes = shape_product(pool, &shape, 0, 2);
    /* An extra element collects everything that falls in the padding. */
    Value *sums = zeros(builder, columns->dtype, &(Shape){2, {planes, sym_plus(area, 1)}});
    columns = build_reshape(builder, columns, &(Shape){3, {planes, taps, windows}});
    sums = build_scatter(builder, sums, offsets, columns, SCATTER_SUM, 1);
    return build_reshape(builder, build_slice_axis(builder, sums, 1, sym_const(pool, 0), area), &shape);
}
