/* Arithmetic on tensors of indices. */
#include "layers/addressing.h"

#include "base/integer.h"
#include "layers/rearrange.h"

static Value *index_of(Builder *builder, Sym value) {
    return make_size(builder, value, DTYPE_I64);
}

Value *address_merge_leading(Builder *builder, Value *x, int count) {
    if (builder->failed || !ensure_rank_fits(builder, 1 + x->shape.rank - count))
        return NULL;
    Shape shape = {1, {shape_product(builder->pool, &x->shape, 0, count)}};
    for (int axis = count; axis < x->shape.rank; axis++)
        shape.dims[shape.rank++] = x->shape.dims[axis];
    return build_reshape(builder, x, &shape);
}

Value *address_within(Builder *builder, Value *index, Sym size) {
    Value *natural = build_binary(builder, &op_le, build_number(builder, index, 0), index);
    return broadcast_binary(builder, &op_and, natural,
                            broadcast_binary(builder, &op_lt, index, index_of(builder, size)));
}

Value *address_wrap(Builder *builder, Value *index, Sym size) {
    Value *negative = broadcast_with_number(builder, &op_lt, index, 0);
    return broadcast_where(builder, negative, broadcast_add(builder, index, index_of(builder, size)), index);
}

Value *address_natural(Builder *builder, Value *index, Sym size) {
    Value *negative = broadcast_with_number(builder, &op_lt, index, 0);
    return broadcast_where(builder, negative, index_of(builder, size), index);
}

Value *address_offset(Builder *builder, Value *const *coordinates, const Shape *shape, int count) {
    Pool *pool = builder->pool;
    Value *offset = index_of(builder, sym_const(pool, 0));
    Value *valid = make_size(builder, sym_const(pool, 1), DTYPE_BOOL);
    for (int axis = 0; axis < count; axis++) {
        valid =
            broadcast_binary(builder, &op_and, valid, address_within(builder, coordinates[axis], shape->dims[axis]));
        offset = broadcast_add(builder, broadcast_mul(builder, offset, index_of(builder, shape->dims[axis])),
                               coordinates[axis]);
    }
    return broadcast_where(builder, valid, offset, index_of(builder, shape_product(pool, shape, 0, count)));
}

Value *address_along(Builder *builder, Value *indices, int axis, const Shape *shape) {
    if (builder->failed)
        return NULL;
    int rank = indices->shape.rank;
    Value *coordinates[MAX_RANK];
    for (int i = 0; i < rank; i++)
        coordinates[i] = i == axis ? indices : make_arange(builder, indices->shape.dims[i], i, rank);
    return address_offset(builder, coordinates, shape, rank);
}

/* PyTorch scatters whole rows by expanding an index along them. Returns the indices without such last axes. */
static Value *without_expanded_rows(Builder *builder, Value *indices, int axis, const Shape *shape) {
    Value *source = indices;
    while (value_producer(source, &op_broadcast))
        source = source->node->operands[0];
    Shape kept = indices->shape;
    int rank = kept.rank;
    while (rank > axis + 1 && sym_is(source->shape.dims[rank - 1], 1) && kept.dims[rank - 1] == shape->dims[rank - 1])
        kept.dims[--rank] = sym_const(builder->pool, 1);
    Ints dropped = make_axes(rank, kept.rank);
    return rearrange_squeeze(builder, build_broadcast(builder, source, &kept), &dropped);
}

Value *address_elements(Builder *builder, Value *indices, int axis, const Shape *shape) {
    if (!ensure_integer(builder, indices, "the indices") || !ensure_rank(builder, indices, shape->rank, "the indices"))
        return NULL;
    for (int i = 0; i < shape->rank; i++)
        if (i != axis && !ENSURE(builder, sym_le(indices->shape.dims[i], shape->dims[i]), "shape-mismatch",
                                 "the indices %s reach beyond the data %s along axis %d",
                                 describe_shape(builder, &indices->shape), describe_shape(builder, shape), i))
            return NULL;
    indices = build_cast(builder, without_expanded_rows(builder, indices, axis, shape), DTYPE_I64);
    return address_along(builder, address_wrap(builder, indices, shape->dims[axis]), axis, shape);
}

Value *address_coordinate(Builder *builder, Value *offsets, const Shape *shape, int axis) {
    Sym one = sym_const(builder->pool, 1), stride = shape_product(builder->pool, shape, axis + 1, shape->rank);
    if (stride != one)
        offsets = broadcast_div(builder, offsets, index_of(builder, sym_max(stride, one)));
    return axis ? broadcast_binary(builder, &op_rem, offsets, index_of(builder, sym_max(shape->dims[axis], one)))
                : offsets;
}

Value *address_search(Builder *builder, Value *table, Value *x) {
    if (builder->failed)
        return NULL;
    Sym size = table->shape.dims[1];
    Value *count = broadcast_expand(builder, index_of(builder, sym_const(builder->pool, 0)), &x->shape);
    int64_t step = 1;
    while (2 * step <= int_min(size->high, SYM_MAX_SIZE))
        step *= 2;
    for (; step > 0; step /= 2) {
        Value *more = broadcast_with_number(builder, &op_add, count, (double)step);
        more = broadcast_binary(builder, &op_min, more, index_of(builder, size));
        Value *entry =
            build_gather(builder, &op_gather_elements, table, broadcast_with_number(builder, &op_sub, more, 1), 1);
        count = broadcast_where(builder, broadcast_binary(builder, &op_le, entry, x), more, count);
    }
    return count;
}
