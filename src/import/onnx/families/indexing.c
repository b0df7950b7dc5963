/* ONNX's operators that choose elements by index. */
#include "import/onnx/layer.h"
#include "layers/addressing.h"
#include "layers/rearrange.h"

#include <inttypes.h>

static Value *gather(Layer *layer) {
    Value *x = layer->inputs[0];
    return build_gather(layer->builder, layer->detail, x, layer->inputs[1],
                        attribute_axis(&layer->attributes, "axis", 0, x->shape.rank));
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

/* The offset, among the leading axes of `shape`, that each tuple addresses after its `batch` own coordinates. */
static Value *tuple_offsets(Builder *builder, const Shape *shape, Value *indices, int batch, int length) {
    Pool *pool = builder->pool;
    int last = indices->shape.rank - 1;
    Shape tuples = indices->shape;
    tuples.dims[last] = sym_const(pool, 1);
    indices = build_cast(builder, indices, DTYPE_I64);
    Value *coordinates[MAX_RANK];
    for (int axis = 0; axis < batch; axis++)
        coordinates[axis] = make_arange(builder, tuples.dims[axis], axis, tuples.rank);
    for (int i = 0; i < length; i++) {
        Value *index = build_slice_axis(builder, indices, last, sym_const(pool, i), tuples.dims[last]);
        coordinates[batch + i] = address_wrap(builder, index, shape->dims[batch + i]);
    }
    Value *offsets = broadcast_expand(builder, address_offset(builder, coordinates, shape, batch + length), &tuples);
    return rearrange_squeeze(builder, offsets, &(Ints){1, {last}});
}

static Value *gather_nd(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *indices = layer->inputs[1];
    int64_t batch = attribute_int(&layer->attributes, "batch_dims", 0);
    int length = tuple_length(layer, batch);
    if (length < 0)
        return NULL;
    Value *offsets = tuple_offsets(builder, &x->shape, indices, (int)batch, length);
    return build_gather(builder, &op_gather, address_merge_leading(builder, x, (int)batch + length), offsets, 0);
}

/* The mean of each element of `x` and its updates. That of integers is rounded down. */
static Value *scatter_mean(Builder *builder, Value *x, Value *offsets, Value *updates) {
    if (builder->failed)
        return NULL;
    if (x->dtype != updates->dtype || !(dtype_is_float(x->dtype) || dtype_is_integer(x->dtype)))
        return refuse(builder, "type-mismatch", "cannot take the mean of %s and %s", dtype_name(x->dtype),
                      dtype_name(updates->dtype));
    DType wide = dtype_is_float(x->dtype) ? DTYPE_F64 : x->dtype == DTYPE_U64 ? DTYPE_U64 : DTYPE_I64;
    Value *start = build_cast(builder, x, wide), *one = make_size(builder, sym_const(builder->pool, 1), wide);
    Value *sums = build_scatter(builder, start, offsets, build_cast(builder, updates, wide), SCATTER_SUM, 0);
    Value *ones = broadcast_expand(builder, one, &x->shape);
    Value *counts =
        build_scatter(builder, ones, offsets, broadcast_expand(builder, one, &updates->shape), SCATTER_SUM, 0);
    if (wide != DTYPE_F64)
        sums = broadcast_sub(builder, sums, broadcast_binary(builder, &op_mod, sums, counts));
    return build_cast(builder, broadcast_div(builder, sums, counts), x->dtype);
}

/* The first input, with the third applied at `offsets` among its first `count` axes. */
static Value *scatter_at(Layer *layer, Value *offsets, int count) {
    enum { MEAN = SCATTER_MAX + 1 };
    static const char *const reductions[] = {"none", "add", "mul", "min", "max", "mean", NULL};
    Builder *builder = layer->builder;
    int reduction = layer->opset < 16 ? SCATTER_REPLACE : attribute_choice(&layer->attributes, "reduction", reductions);
    Value *x = address_merge_leading(builder, layer->inputs[0], count), *updates = layer->inputs[2];
    x = reduction == MEAN ? scatter_mean(builder, x, offsets, updates)
                          : build_scatter(builder, x, offsets, updates, (ScatterKind)reduction, 0);
    return build_reshape(builder, x, &layer->inputs[0]->shape);
}

static Value *scatter_nd(Layer *layer) {
    int length = tuple_length(layer, 0);
    if (length < 0)
        return NULL;
    return scatter_at(layer, tuple_offsets(layer->builder, &layer->inputs[0]->shape, layer->inputs[1], 0, length),
                      length);
}

static Value *scatter_elements(Layer *layer) {
    const Shape *shape = &layer->inputs[0]->shape;
    Value *offsets = address_elements(layer->builder, layer->inputs[1],
                                      attribute_axis(&layer->attributes, "axis", 0, shape->rank), shape);
    return offsets ? scatter_at(layer, offsets, offsets->shape.rank) : NULL;
}

/* Input `index`, which has an integer for each of `count` sequences, along `axis` of `rank`. */
static Value *per_sequence(Layer *layer, int index, Sym count, int axis, int rank, const char *what) {
    Builder *builder = layer->builder;
    Value *list = layer->inputs[index];
    Shape shape = {1, {count}};
    if (!ensure_integer(builder, list, what) || !ensure_shape(builder, list, &shape, what))
        return NULL;
    return broadcast_place(builder, build_reshape(builder, build_cast(builder, list, DTYPE_I64), &shape), axis, rank);
}

static Value *tensor_scatter(Layer *layer) {
    Builder *builder = layer->builder;
    Value *cache = layer->inputs[0], *update = layer->inputs[1];
    int axis = attribute_axis(&layer->attributes, "axis", -2, cache->shape.rank);
    bool circular = attribute_choice(&layer->attributes, "mode", (const char *const[]){"linear", "circular", NULL});
    if (!axis)
        return refuse(builder, "invalid-axis", "the sequence axis cannot be the batch axis");
    if (!ensure_rank(builder, update, cache->shape.rank, "like the cache, the update"))
        return NULL;
    Shape written = cache->shape;
    Sym room = cache->shape.dims[axis], length = written.dims[axis] = update->shape.dims[axis];
    if (!ensure_shape(builder, update, &written, "the update") ||
        !ENSURE(builder, sym_le(length, room), "shape-mismatch", "an update of length %s exceeds a cache of length %s",
                sym_text(length), sym_text(room)))
        return NULL;
    written.rank = axis + 1;
    Value *places = build_iota(builder, &written, axis);
    if (layer_input(layer, 2))
        places =
            broadcast_add(builder, places, per_sequence(layer, 2, written.dims[0], 0, axis + 1, "the write indices"));
    if (circular)
        places = broadcast_binary(builder, &op_mod, places, make_size(builder, room, DTYPE_I64));
    Value *offsets = address_along(builder, places, axis, &cache->shape);
    Value *rows = address_merge_leading(builder, cache, axis + 1);
    return build_reshape(builder, build_scatter(builder, rows, offsets, update, SCATTER_REPLACE, 0), &cache->shape);
}

static Value *reverse_sequence(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    int64_t time = attribute_int(&layer->attributes, "time_axis", 0),
            batch = attribute_int(&layer->attributes, "batch_axis", 1);
    if ((time != 0 && time != 1) || batch != 1 - time)
        return refuse(builder, "invalid-axis", "one of 'time_axis' and 'batch_axis' must be 0, and the other 1");
    if (!ensure_rank_at_least(builder, x, 2, "the input"))
        return NULL;
    Sym room = x->shape.dims[time];
    Value *lengths = per_sequence(layer, 1, x->shape.dims[batch], (int)batch, 2, "the lengths");
    lengths = address_natural(builder, lengths, sym_plus(room, 1));
    Value *steps = make_arange(builder, room, (int)time, 2);
    Value *mirrored = broadcast_sub(builder, broadcast_with_number(builder, &op_sub, lengths, 1), steps);
    Value *sources = broadcast_where(builder, broadcast_binary(builder, &op_lt, steps, lengths), mirrored, steps);
    Value *offsets = address_along(builder, sources, (int)time, &x->shape);
    return build_gather(builder, &op_gather, address_merge_leading(builder, x, 2), offsets, 0);
}

static Value *one_hot(Layer *layer) {
    Builder *builder = layer->builder;
    Sym one = sym_const(builder->pool, 1);
    int rank = layer->inputs[0]->shape.rank + 1, axis = attribute_axis(&layer->attributes, "axis", -1, rank);
    layer->inputs[1] = build_cast(builder, layer->inputs[1], DTYPE_I64);
    Sym depth = layer_size(layer, "depth", 1);
    Value *values = layer->inputs[2];
    if (!ensure_shape(builder, values, &(Shape){1, {sym_plus(one, 1)}}, "the values") ||
        !ensure_rank_fits(builder, rank))
        return NULL;
    Value *indices = build_cast(builder, layer->inputs[0], DTYPE_I64);
    if (layer->opset >= 11)
        indices = address_wrap(builder, indices, depth);
    indices = rearrange_unsqueeze(builder, indices, &(Ints){1, {axis}});
    Value *hot = broadcast_binary(builder, &op_eq, indices, make_arange(builder, depth, axis, rank));
    Value *off = build_slice_axis(builder, values, 0, sym_plus(one, -1), one);
    return broadcast_where(builder, hot, build_slice_axis(builder, values, 0, one, one), off);
}

static Value *triangle(Layer *layer) {
    return rearrange_triangle(layer->builder, layer->inputs[0], layer_input(layer, 1),
                              attribute_flag(&layer->attributes, "upper", true));
}

static const Operator rows[] = {
    {"Gather", 1, 2, 2, 1, 0, gather, &op_gather},
    {"GatherElements", 11, 2, 2, 1, 0, gather, &op_gather_elements},
    {"GatherND", 11, 2, 2, 1, 0, gather_nd, NULL},
    {"OneHot", 9, 3, 3, 1, NUMBERS, one_hot, NULL},
    {"ReverseSequence", 10, 2, 2, 1, 0, reverse_sequence, NULL},
    {"Scatter", 9, 3, 3, 1, 0, scatter_elements, NULL},
    {"ScatterElements", 11, 3, 3, 1, 0, scatter_elements, NULL},
    {"ScatterND", 11, 3, 3, 1, 0, scatter_nd, NULL},
    {"TensorScatter", 24, 2, 3, 1, 0, tensor_scatter, NULL},
    {"Trilu", 14, 1, 2, 1, 0, triangle, NULL},
};

const OperatorFamily onnx_indexing = {"", rows, COUNT_OF(rows)};
