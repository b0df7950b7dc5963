/* Reads images at computed positions. Each tap of the filter gathers a whole pixel, so the work is in vectors. */
#include "layers/spatial/sampling.h"

#include "layers/addressing.h"
#include "layers/rearrange.h"
#include "layers/statistics.h"

#include <inttypes.h>

/* The polynomial with these coefficients, the highest power first. */
static Value *cubic(Builder *builder, Value *x, const double coefficients[4]) {
    Value *sum = build_number(builder, x, coefficients[0]);
    for (int i = 1; i < 4; i++)
        sum = broadcast_with_number(builder, &op_add, broadcast_mul(builder, sum, x), coefficients[i]);
    return sum;
}

static Value *tap_weights(Builder *builder, Value *distance, ResizeFilter filter) {
    if (filter == RESIZE_LINEAR)
        return broadcast_sub(builder, build_number(builder, distance, 1), distance);
    const double a = -0.75;
    Value *near = cubic(builder, distance, (double[]){a + 2, -(a + 3), 0, 1});
    Value *far = cubic(builder, distance, (double[]){a, -5 * a, 8 * a, -4 * a});
    return broadcast_where(builder, broadcast_with_number(builder, &op_le, distance, 1), near, far);
}

static Value *bring_inside(Builder *builder, Value *index, Sym size, Beyond beyond) {
    Sym last = sym_plus(size, -1);
    if (beyond == BEYOND_ZEROS || beyond == BEYOND_EDGE) {
        index = broadcast_binary(builder, &op_min, index, make_size(builder, last, DTYPE_I64));
        return broadcast_with_number(builder, &op_max, index, 0);
    }
    Sym period = sym_times(beyond == BEYOND_REFLECT_AT_CENTER ? last : size, 2);
    index = broadcast_binary(builder, &op_mod, index,
                             make_size(builder, sym_max(period, sym_const(builder->pool, 1)), DTYPE_I64));
    Value *mirror = make_size(builder, sym_plus(period, beyond == BEYOND_REFLECT_AT_CENTER ? 0 : -1), DTYPE_I64);
    return broadcast_binary(builder, &op_min, index, broadcast_sub(builder, mirror, index));
}

/* Both are [a size for each spatial axis, batch, points]. */
typedef struct Taps {
    Value *indices, *weights;
} Taps;

/* The pixels around `position` along spatial axis `axis`, which may be outside the image. */
static Taps place_taps(Builder *builder, Value *position, ResizeFilter filter, int axis, int rank) {
    position = broadcast_with_rank(builder, position, rank);
    Value *whole = build_unary(builder, filter == RESIZE_NEAREST ? &op_round : &op_floor, position);
    Value *index = build_cast(builder, broadcast_clip(builder, whole, -BEYOND_ANY_SIZE, BEYOND_ANY_SIZE), DTYPE_I64);
    if (filter == RESIZE_NEAREST || builder->failed)
        return (Taps){index, build_number(builder, position, 1)};
    Value *steps = make_arange(builder, sym_const(builder->pool, filter == RESIZE_CUBIC ? 4 : 2), axis, rank);
    steps = broadcast_with_number(builder, &op_sub, steps, filter == RESIZE_CUBIC);
    Value *fraction = broadcast_sub(builder, position, whole);
    Value *distance = broadcast_sub(builder, build_cast(builder, steps, position->dtype), fraction);
    Value *weights = tap_weights(builder, build_unary(builder, &op_abs, distance), filter);
    return (Taps){broadcast_add(builder, index, steps), weights};
}

/* The offsets of whole pixels. A tap that should read a zero reads the edge instead, with a weight of 0. */
static Taps place_all_taps(Builder *builder, const Shape *shape, Value *const *positions, ResizeFilter filter,
                           Beyond beyond) {
    int rank = shape->rank;
    Taps all = {make_arange(builder, shape->dims[0], rank - 2, rank), NULL};
    for (int axis = 0; axis < rank - 2; axis++) {
        Sym size = shape->dims[1 + axis];
        Taps taps = place_taps(builder, positions[axis], filter, axis, rank);
        Value *inside = bring_inside(builder, taps.indices, size, beyond);
        if (beyond == BEYOND_ZEROS)
            taps.weights = broadcast_where(builder, build_binary(builder, &op_eq, inside, taps.indices), taps.weights,
                                           build_number(builder, taps.weights, 0));
        all.indices =
            broadcast_add(builder, broadcast_mul(builder, all.indices, make_size(builder, size, DTYPE_I64)), inside);
        all.weights = axis ? broadcast_mul(builder, all.weights, taps.weights) : taps.weights;
    }
    return all;
}

Value *sampling_read(Builder *builder, Value *images, Value *const *positions, ResizeFilter filter, Beyond beyond) {
    if (builder->failed || !ensure_rank_fits(builder, images->shape.rank + 1))
        return NULL;
    int rank = images->shape.rank;
    Taps taps = place_all_taps(builder, &images->shape, positions, filter, beyond);
    Value *values =
        build_gather(builder, &op_gather, address_merge_leading(builder, images, rank - 1), taps.indices, 0);
    Value *weights = broadcast_place(builder, taps.weights, 0, rank + 1);
    /* An infinity at the edge must not become a NaN beyond it, where its weight is 0. */
    if (beyond == BEYOND_ZEROS)
        values = broadcast_where(builder, broadcast_with_number(builder, &op_eq, weights, 0),
                                 build_number(builder, values, 0), values);
    Ints axes = make_axes(0, rank - 2);
    if (filter != RESIZE_NEAREST) {
        values = broadcast_mul(builder, values, build_cast(builder, weights, images->dtype));
        values = statistics_reduce(builder, values, REDUCE_SUM, &axes);
    }
    return rearrange_squeeze(builder, values, &axes);
}

/* The sizes of a deformed convolution. */
typedef struct Deformed {
    Window window;
    Shape places;                   /* of the result, along the spatial axes */
    Sym batch, groups, taps, count; /* `count` of places */
} Deformed;

/* `x`, given as [batch, groups * taps * parts, places...], as [batch * groups, taps, parts, count]. */
static Value *by_taps(Builder *builder, const Deformed *sizes, Value *x, int parts, const char *what) {
    Shape expected = {2, {sizes->batch, sym_times(sym_mul(sizes->groups, sizes->taps), parts)}};
    for (int axis = 0; axis < sizes->places.rank; axis++)
        expected.dims[expected.rank++] = sizes->places.dims[axis];
    if (!ensure_shape(builder, x, &expected, what))
        return NULL;
    Shape shape = {4,
                   {sym_mul(sizes->batch, sizes->groups), sizes->taps, sym_const(builder->pool, parts), sizes->count}};
    return build_reshape(builder, x, &shape);
}

/* The patches under the moved taps, as [batch, offset groups, taps, count, channels of a group]. */
static Value *read_patches(Builder *builder, Value *x, const Deformation *deformation, const Deformed *sizes) {
    Pool *pool = builder->pool;
    int spatial = sizes->places.rank;
    Sym one = sym_const(pool, 1), images = sym_mul(sizes->batch, sizes->groups);
    Shape points = {2, {images, sym_mul(sizes->taps, sizes->count)}}, grouped = x->shape;
    Value *offsets = by_taps(builder, sizes, deformation->offsets, spatial, "the offsets"), *positions[MAX_RANK] = {0};
    for (int axis = 0; axis < spatial; axis++) {
        Value *regular = sliding_taps(builder, &sizes->window, &sizes->places, axis);
        regular = build_reshape(builder, regular, &(Shape){3, {sizes->taps, one, sizes->count}});
        Value *moved = build_slice_axis(builder, offsets, 2, sym_const(pool, axis), one);
        positions[axis] =
            build_reshape(builder, broadcast_add(builder, moved, build_cast(builder, regular, x->dtype)), &points);
    }
    grouped.dims[0] = images;
    grouped.dims[1] = sym_div(x->shape.dims[1], sizes->groups);
    Value *pixels = rearrange_move_axis(builder, build_reshape(builder, x, &grouped), 1, spatial + 1);
    Value *patches = sampling_read(builder, pixels, positions, RESIZE_LINEAR,
                                   deformation->ends_sharply ? BEYOND_EDGE : BEYOND_ZEROS);
    for (int axis = 0; deformation->ends_sharply && axis < spatial; axis++) {
        Value *position = broadcast_place(builder, positions[axis], 0, 3), *zero = build_number(builder, patches, 0);
        Value *size = make_size(builder, x->shape.dims[2 + axis], x->dtype);
        Value *is_inside = broadcast_binary(builder, &op_and, broadcast_binary(builder, &op_le, zero, position),
                                            broadcast_binary(builder, &op_lt, position, size));
        patches = broadcast_where(builder, is_inside, patches, zero);
    }
    if (deformation->mask) {
        Value *mask = build_reshape(builder, by_taps(builder, sizes, deformation->mask, 1, "the mask"), &points);
        patches = broadcast_mul(builder, patches, broadcast_place(builder, mask, 0, 3));
    }
    return build_reshape(builder, patches,
                         &(Shape){5, {sizes->batch, sizes->groups, sizes->taps, sizes->count, grouped.dims[1]}});
}

/* Once the patches are read, each is a row of taps, and what remains is a convolution whose kernel covers that row. */
Value *sampling_deformed_conv(Builder *builder, Value *x, const Convolution *conv, const Deformation *deformation) {
    Pool *pool = builder->pool;
    const Shape *weights = &conv->weights->shape;
    if (builder->failed || !sliding_ensure_channels(builder, x, conv, sym_times(weights->dims[1], conv->groups)))
        return NULL;
    Sym channels = sym_times(weights->dims[1], conv->groups), zero = sym_const(pool, 0);
    if (deformation->groups < 1 || channels->value % deformation->groups)
        return refuse(builder, "shape-mismatch", "%s channels cannot be split into %" PRId64 " groups of offsets",
                      sym_text(channels), deformation->groups);
    Deformed sizes = {sliding_window(&conv->sliding, &x->shape), .batch = x->shape.dims[0],
                      .groups = sym_const(pool, deformation->groups),
                      .taps = shape_product(pool, weights, 2, weights->rank)};
    sizes.places = sliding_places(builder, &sizes.window, &x->shape);
    sizes.count = shape_count(pool, &sizes.places);
    Value *patches =
        build_transpose(builder, read_patches(builder, x, deformation, &sizes), &(Ints){5, {0, 3, 2, 1, 4}});
    patches = build_reshape(builder, patches, &(Shape){3, {sizes.batch, sym_mul(sizes.count, sizes.taps), channels}});
    Ints taps = {1, {sizes.taps->value}};
    ConvAttributes along = {{taps, taps, {1, {1}}, {1, {zero}}, {1, {zero}}}, conv->groups};
    Value *kernel =
        build_reshape(builder, conv->weights, &(Shape){3, {weights->dims[0], weights->dims[1], sizes.taps}});
    Shape shape = {1, {sizes.batch}};
    for (int axis = 0; axis <= sizes.places.rank; axis++)
        shape.dims[shape.rank++] = axis < sizes.places.rank ? sizes.places.dims[axis] : weights->dims[0];
    return sliding_finish(builder, build_reshape(builder, build_conv(builder, patches, kernel, &along), &shape),
                          conv->bias);
}
