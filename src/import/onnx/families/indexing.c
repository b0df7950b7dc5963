/* ONNX's operators that choose elements by index. */
#include "import/closed.h"
#include "import/onnx/layer.h"
#include "import/rearrange.h"

#include <inttypes.h>
#include <string.h>

static Value *gather(Layer *layer) {
    Value *x = layer->inputs[0];
    return build_gather(layer->builder, layer->detail, x, layer->inputs[1], layer_axis(layer, 0, x->shape.rank));
}

/* How many axes each tuple of indices addresses, after `skipped` axes of the data. Returns -1 on failure. */
static int tuple_length(Layer *layer, int64_t skipped) {
    Builder *builder = layer->builder;
    const Value *x = layer->inputs[0], *indices = layer->inputs[1];
    if (!ensure_integer(builder, indices, "the indices") || !ensure_rank_at_least(builder, indices, 1, "the indices"))
        return -1;
    Sym length = indices->shape.dims[indices->shape.rank - 1];
    if (!layer_need_static(layer, &(Shape){1, {length}}, "the last size of the indices"))
        return -1;
    if (skipped < 0 || skipped >= indices->shape.rank || skipped + length->value > x->shape.rank)
        refuse(builder, "rank-mismatch", "indices of shape %s cannot address %s after %" PRId64 " batch axes",
               describe_shape(builder, &indices->shape), describe_shape(builder, &x->shape), skipped);
    return builder->failed ? -1 : (int)length->value;
}

/* `x` with its first `count` axes as one. */
static Value *merge_leading(Builder *builder, Value *x, int count) {
    if (!ensure_rank_fits(builder, 1 + x->shape.rank - count))
        return NULL;
    Shape shape = {1, {shape_product(builder->pool, &x->shape, 0, count)}};
    for (int axis = count; axis < x->shape.rank; axis++)
        shape.dims[shape.rank++] = x->shape.dims[axis];
    return build_reshape(builder, x, &shape);
}

/* The offset, among the leading axes of `shape`, that each tuple addresses after its `batch` own coordinates. A tuple
 * with any index out of range gives the first offset that is out of range. */
static Value *tuple_offsets(Builder *builder, const Shape *shape, Value *indices, int batch, int length) {
    Pool *pool = builder->pool;
    int last = indices->shape.rank - 1;
    Shape tuples = indices->shape;
    tuples.dims[last] = sym_const(pool, 1);
    indices = build_cast(builder, indices, DTYPE_I64);
    Value *offset = numpy_expand(builder, numpy_size(builder, sym_const(pool, 0), DTYPE_I64), &tuples);
    Value *valid = numpy_size(builder, sym_const(pool, 1), DTYPE_BOOL);
    for (int axis = 0; axis < batch + length; axis++) {
        Value *size = numpy_size(builder, shape->dims[axis], DTYPE_I64);
        Value *index = axis < batch
                           ? numpy_arange(builder, tuples.dims[axis], axis, tuples.rank)
                           : build_slice_axis(builder, indices, last, sym_const(pool, axis - batch), tuples.dims[last]);
        Value *negative = numpy_with_number(builder, &op_lt, index, 0);
        index = numpy_where(builder, negative, numpy_add(builder, index, size), index);
        valid = numpy_binary(builder, &op_and, valid, numpy_binary(builder, &op_lt, index, size));
        valid = numpy_binary(builder, &op_and, valid,
                             build_binary(builder, &op_le, build_number(builder, index, 0), index));
        offset = numpy_add(builder, numpy_mul(builder, offset, size), index);
    }
    offset = numpy_where(builder, valid, offset,
                         numpy_size(builder, shape_product(pool, shape, 0, batch + length), DTYPE_I64));
    return rearrange_squeeze(builder, offset, &(Ints){1, {last}});
}

static Value *gather_nd(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *indices = layer->inputs[1];
    int64_t batch = layer_int(layer, "batch_dims", 0);
    int length = tuple_length(layer, batch);
    if (length < 0)
        return NULL;
    Value *offsets = tuple_offsets(builder, &x->shape, indices, (int)batch, length);
    return build_gather(builder, &op_gather, merge_leading(builder, x, (int)batch + length), offsets, 0);
}

/* An assignment to constant positions, as PyTorch exports `x[a:b] = y`. Each slice of the result comes either from the
 * data or from the updates, so it is a gather from the two joined. */
static Value *scatter_nd(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *indices = layer->inputs[1], *updates = layer->inputs[2];
    const OnnxAttribute *reduction = layer_attribute(layer, "reduction", ONNX_STRING);
    if (reduction && strcmp(reduction->string, "none") != 0)
        return refuse(builder, "unsupported-attribute", "a reduction other than 'none' is not supported");
    int length = tuple_length(layer, 0), tuple_axes = indices->shape.rank - 1;
    if (length < 0 || !ensure_rank(builder, updates, tuple_axes + x->shape.rank - length, "the updates"))
        return NULL;
    Shape addressed = x->shape;
    addressed.rank = length;
    if (!layer_need_static(layer, &addressed, "the shape of the data"))
        return NULL;
    Value *offsets = tuple_offsets(builder, &x->shape, indices, 0, length);
    const void *data = evaluate_closed(builder, offsets);
    if (!data)
        return refuse(builder, "unsupported-value", "indices that depend on the model's inputs are not supported");
    Value *parts[] = {merge_leading(builder, x, length), merge_leading(builder, updates, tuple_axes)};
    if (!parts[1] || !ENSURE(builder, sym_eq(parts[1]->shape.dims[0], shape_count(builder->pool, &offsets->shape)),
                             "shape-mismatch", "the updates %s do not match the indices %s",
                             describe_shape(builder, &updates->shape), describe_shape(builder, &indices->shape)))
        return NULL;
    int64_t count = shape_static_count(&addressed), update_count = shape_static_count(&offsets->shape);
    int64_t *sources = ARENA_ARRAY(builder->context->arena, int64_t, count);
    for (int64_t i = 0; i < count; i++)
        sources[i] = i;
    for (int64_t i = 0; i < update_count; i++) {
        int64_t offset = scalar_load(DTYPE_I64, data, i).i;
        if (offset == count)
            return refuse(builder, "index-out-of-range", "an index is outside %s", describe_shape(builder, &x->shape));
        sources[offset] = count + i;
    }
    Value *joined = build_concat(builder, parts, 2, 0);
    return build_gather(builder, &op_gather, joined, build_constant(builder, DTYPE_I64, &addressed, sources), 0);
}

static Value *triangle(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *k = layer_input(layer, 1);
    int rank = x->shape.rank;
    if (!ensure_rank_at_least(builder, x, 2, "the input"))
        return NULL;
    Value *columns = numpy_arange(builder, x->shape.dims[rank - 1], 1, 2);
    Value *diagonals = numpy_sub(builder, columns, numpy_arange(builder, x->shape.dims[rank - 2], 0, 2));
    k = k ? numpy_single(builder, k, 0, "k") : build_number(builder, diagonals, 0);
    Value *kept = layer_flag(layer, "upper", true) ? numpy_binary(builder, &op_le, k, diagonals)
                                                   : numpy_binary(builder, &op_le, diagonals, k);
    return numpy_where(builder, kept, x, build_number(builder, x, 0));
}

static const Operator rows[] = {
    {"Gather", 1, 2, 2, 1, 0, gather, &op_gather}, {"GatherElements", 11, 2, 2, 1, 0, gather, &op_gather_elements},
    {"GatherND", 11, 2, 2, 1, 0, gather_nd, NULL}, {"ScatterND", 11, 3, 3, 1, 0, scatter_nd, NULL},
    {"Trilu", 14, 1, 2, 1, 0, triangle, NULL},
};

const OperatorFamily onnx_indexing = {"", rows, COUNT_OF(rows)};
