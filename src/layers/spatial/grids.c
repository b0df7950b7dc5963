/* Reads images over grids of points, and over regions. */
#include "layers/spatial/grids.h"

#include "layers/rearrange.h"

static Value *to_pixels(Builder *builder, Value *position, Sym size, bool aligned) {
    if (builder->failed)
        return NULL;
    Value *span = make_size(builder, sym_plus(size, -aligned), position->dtype);
    position = broadcast_mul(builder, broadcast_with_number(builder, &op_add, position, 1), span);
    return broadcast_with_number(builder, &op_mul, broadcast_with_number(builder, &op_sub, position, !aligned), 0.5);
}

Value *grids_sample(Builder *builder, Value *x, Value *grid, ResizeFilter filter, Beyond beyond, bool aligned) {
    if (builder->failed)
        return NULL;
    Pool *pool = builder->pool;
    beyond = beyond == BEYOND_REFLECT_AT_CENTER && !aligned ? BEYOND_REFLECT_AT_SIDE : beyond;
    int rank = x->shape.rank, spatial = rank - 2;
    if (!ensure_rank_at_least(builder, x, 3, "the input") || !ensure_rank(builder, grid, rank, "the grid"))
        return NULL;
    Shape shape = grid->shape;
    shape.dims[0] = x->shape.dims[0];
    shape.dims[rank - 1] = sym_const(pool, spatial);
    if (!ensure_shape(builder, grid, &shape, "the grid"))
        return NULL;
    Shape points = {2, {shape.dims[0], shape_product(pool, &shape, 1, rank - 1)}};
    Value *positions[MAX_RANK];
    for (int axis = 0; axis < spatial; axis++) { /* the grid lists the last axis first */
        Value *given =
            build_slice_axis(builder, grid, rank - 1, sym_const(pool, spatial - 1 - axis), sym_const(pool, 1));
        positions[axis] = to_pixels(builder, build_reshape(builder, given, &points), x->shape.dims[2 + axis], aligned);
    }
    Value *images = dtype_is_float(x->dtype) || filter == RESIZE_NEAREST ? x : build_cast(builder, x, DTYPE_F64);
    Value *samples =
        sampling_read(builder, rearrange_move_axis(builder, images, 1, rank - 1), positions, filter, beyond);
    shape.dims[rank - 1] = x->shape.dims[1];
    return rearrange_move_axis(builder, build_reshape(builder, build_cast(builder, samples, x->dtype), &shape),
                               rank - 1, 1);
}

/* The inverse of to_pixels, for each pixel along `axis` of `rank`. */
static Value *pixel_positions(Builder *builder, Sym size, int axis, int rank, DType dtype, bool aligned) {
    Value *doubled = broadcast_with_number(builder, &op_mul, make_arange(builder, size, axis, rank), 2);
    Value *steps = build_cast(builder, broadcast_with_number(builder, &op_add, doubled, !aligned), dtype);
    Value *span = make_size(builder, sym_max(sym_plus(size, -aligned), sym_const(builder->pool, 1)), dtype);
    return broadcast_with_number(builder, &op_sub, broadcast_div(builder, steps, span), 1);
}

/* Column `column` of theta[batch, spatial, spatial + 1], as [batch, 1..., spatial]. */
static Value *affine_column(Builder *builder, Value *theta, int column) {
    Value *slice = build_slice_axis(builder, theta, 2, sym_const(builder->pool, column), sym_const(builder->pool, 1));
    Shape shape = make_ones_shape(builder->pool, (int)theta->shape.dims[1]->value + 2);
    shape.dims[0] = theta->shape.dims[0];
    shape.dims[shape.rank - 1] = theta->shape.dims[1];
    return build_reshape(builder, slice, &shape);
}

Value *grids_affine(Builder *builder, Value *theta, const Shape *size, bool aligned) {
    int spatial = size->rank - 2;
    if (spatial != 2 && spatial != 3)
        return refuse(builder, "rank-mismatch", "'size' must have 4 or 5 entries, not %d", size->rank);
    Shape expected = {3, {size->dims[0], sym_const(builder->pool, spatial), sym_const(builder->pool, spatial + 1)}};
    if (!ensure_shape(builder, theta, &expected, "theta"))
        return NULL;
    expected.dims[0] = theta->shape.dims[0];
    theta = build_reshape(builder, theta, &expected);
    if (!theta)
        return NULL;
    Value *grid = affine_column(builder, theta, spatial);
    for (int axis = 0; axis < spatial; axis++) {
        Value *positions = pixel_positions(builder, size->dims[2 + axis], 1 + axis, size->rank, theta->dtype, aligned);
        grid = broadcast_add(builder, grid,
                             broadcast_mul(builder, positions, affine_column(builder, theta, spatial - 1 - axis)));
    }
    return grid;
}

Value *grids_pool_regions(Builder *builder, const OpDef *op, Value *x, Value *start, Value *extent, Value *owners,
                          const RegionAttributes *attributes) {
    Value *operands[3] = {rearrange_move_axis(builder, x, 1, 3)};
    operands[1] = build_concat(builder, (Value *[]){start, extent}, 2, 1);
    operands[2] = build_cast(builder, owners, DTYPE_I64);
    return rearrange_move_axis(builder, build_routine(builder, op, operands, attributes).at[0], 3, 1);
}

Value *grids_align_regions(Builder *builder, Value *x, const Regions *regions, const RegionAttributes *attributes,
                           bool shifted) {
    Value *corners[] = {regions->first, regions->last};
    for (int i = 0; i < 2 && shifted; i++)
        corners[i] = broadcast_with_number(builder, &op_sub, corners[i], 0.5);
    Value *extent = broadcast_sub(builder, corners[1], corners[0]);
    if (!shifted)
        extent = broadcast_with_number(builder, &op_max, extent, 1);
    return grids_pool_regions(builder, &op_region_align, x, corners[0], extent, regions->owners, attributes);
}
