/* TFLite's operators that take or give indices. A negative index is out of range. */
#include "import/tflite/layer.h"
#include "layers/addressing.h"
#include "layers/selection.h"

static Value *gather(TfliteLayer *layer) {
    enum { AXIS, BATCH_DIMS };
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *indices = tflite_indices(layer, 1);
    int axis = attribute_check_axis(builder, tflite_int(layer, AXIS, 0), x->shape.rank);
    if (!indices || builder->failed)
        return NULL;
    int64_t given = tflite_int(layer, BATCH_DIMS, 0);
    given += given < 0 ? indices->shape.rank : 0;
    if (given < 0 || given > axis || given > indices->shape.rank)
        return refuse(builder, "invalid-attribute",
                      "'batch_dims' must not exceed the axis, or the rank of the indices");
    int batch = (int)given, depth = indices->shape.rank;
    indices = address_natural(builder, indices, x->shape.dims[axis]);
    if (!batch)
        return build_gather(builder, &op_gather, x, indices, axis);
    /* The batch and the axis become one axis in front. Those between them then move back before the indices'. */
    Value *coordinates[MAX_RANK], *moved = rearrange_move_axis(builder, x, axis, batch);
    for (int i = 0; i < batch; i++)
        coordinates[i] = make_arange(builder, x->shape.dims[i], i, depth);
    coordinates[batch] = indices;
    if (!moved)
        return NULL;
    Value *y = build_gather(builder, &op_gather, address_merge_leading(builder, moved, batch + 1),
                            address_offset(builder, coordinates, &moved->shape, batch + 1), 0);
    for (int i = 0; i < axis - batch; i++)
        y = rearrange_move_axis(builder, y, depth + i, batch + i);
    return y;
}

static Value *look_up(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    Value *table = layer->inputs[1];
    if (!ensure_rank_at_least(builder, table, 1, "the table"))
        return NULL;
    return build_gather(builder, &op_gather, table,
                        address_natural(builder, tflite_indices(layer, 0), table->shape.dims[0]), 0);
}

/* The offsets that the rows of input `index` address among the first `*count` axes of `shape`. */
static Value *row_offsets(TfliteLayer *layer, int index, const Shape *shape, int *count) {
    Builder *builder = layer->builder;
    Value *indices = tflite_indices(layer, index), *coordinates[MAX_RANK];
    if (!indices || !ensure_rank_at_least(builder, indices, 1, "the indices"))
        return NULL;
    int last = indices->shape.rank - 1;
    Sym length = indices->shape.dims[last];
    if (!sym_is_const(length) || length->value < 1 || length->value > shape->rank)
        return refuse(builder, "rank-mismatch", "indices of shape %s cannot address %s",
                      describe_shape(builder, &indices->shape), describe_shape(builder, shape));
    *count = (int)length->value;
    for (int i = 0; i < *count; i++)
        coordinates[i] = address_natural(
            builder, build_slice_axis(builder, indices, last, sym_const(builder->pool, i), sym_const(builder->pool, 1)),
            shape->dims[i]);
    return rearrange_squeeze(builder, address_offset(builder, coordinates, shape, *count), &(Ints){1, {last}});
}

static Value *gather_rows(TfliteLayer *layer) {
    int count = 0;
    Value *offsets = row_offsets(layer, 1, &layer->inputs[0]->shape, &count);
    return offsets ? build_gather(layer->builder, &op_gather,
                                  address_merge_leading(layer->builder, layer->inputs[0], count), offsets, 0)
                   : NULL;
}

static Value *scatter_rows(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    Shape shape = tflite_shape(layer, 2, "the shape");
    Value *updates = layer->inputs[1];
    Value *zeros = broadcast_expand(builder, make_size(builder, sym_const(builder->pool, 0), updates->dtype), &shape);
    int count = 0;
    Value *offsets = zeros ? row_offsets(layer, 0, &zeros->shape, &count) : NULL;
    if (!offsets)
        return NULL;
    return build_reshape(
        builder, build_scatter(builder, address_merge_leading(builder, zeros, count), offsets, updates, SCATTER_SUM, 0),
        &zeros->shape);
}

/* The starts are clamped so that the update fits. */
static Value *update_slice(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *update = layer->inputs[1];
    int rank = x->shape.rank;
    const Sym *starts = tflite_sizes_exactly(layer, 2, rank, "the starts");
    if (!starts || !ensure_rank(builder, update, rank, "the update"))
        return NULL;
    PadAttributes pads = rearrange_no_pads(builder->pool, rank);
    for (int axis = 0; axis < rank; axis++) {
        Sym room = sym_sub(x->shape.dims[axis], update->shape.dims[axis]), zero = sym_const(builder->pool, 0);
        if (!ENSURE(builder, sym_le(zero, room), "shape-mismatch", "the update is longer than the input on axis %d",
                    axis))
            return NULL;
        pads.before.dims[axis] = sym_max(sym_min(starts[axis], room), zero);
        pads.after.dims[axis] = sym_sub(room, pads.before.dims[axis]);
    }
    Value *everywhere =
        build_broadcast(builder, build_scalar(builder, DTYPE_BOOL, rank, (Scalar){.i = 1}), &update->shape);
    Value *is_updated = build_pad(builder, everywhere, build_scalar(builder, DTYPE_BOOL, 0, (Scalar){0}), &pads);
    return broadcast_where(builder, is_updated, build_pad(builder, update, build_number(builder, update, 0), &pads), x);
}

static Value *one_hot(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    int rank = layer->inputs[0]->shape.rank + 1, axis = attribute_check_axis(builder, tflite_int(layer, 0, 0), rank);
    const Sym *depth = tflite_sizes_exactly(layer, 1, 1, "the depth");
    Value *indices = rearrange_unsqueeze(builder, tflite_indices(layer, 0), &(Ints){1, {axis}});
    if (!depth || !indices)
        return NULL;
    return broadcast_where(builder,
                           broadcast_binary(builder, &op_eq, indices, make_arange(builder, depth[0], axis, rank)),
                           broadcast_single(builder, layer->inputs[2], 0, "the on value"),
                           broadcast_single(builder, layer->inputs[3], 0, "the off value"));
}

static Value *top_k(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    int axis = attribute_check_axis(builder, -1, x->shape.rank);
    const Sym *k = tflite_sizes_exactly(layer, 1, 1, "k");
    Value *indices = k ? selection_top(builder, x, axis, k[0], true) : NULL;
    tflite_yield(layer, build_cast(builder, indices, tflite_output_type(layer, 1)));
    return build_gather(builder, &op_gather_elements, x, indices, axis);
}

static Value *where(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *columns[MAX_RANK];
    if (!ensure_rank_at_least(builder, x, 1, "the condition"))
        return NULL;
    Value *offsets = broadcast_place(builder, selection_nonzero(builder, x), 0, 2);
    for (int axis = 0; axis < x->shape.rank; axis++)
        columns[axis] = address_coordinate(builder, offsets, &x->shape, axis);
    return build_concat(builder, columns, x->shape.rank, 1);
}

static const TfliteRow rows[] = {
    {"DYNAMIC_UPDATE_SLICE", 3, 3, TFLITE_MOVES, update_slice, NULL},
    {"EMBEDDING_LOOKUP", 2, 2, TFLITE_MOVES, look_up, NULL},
    {"GATHER", 2, 2, TFLITE_MOVES, gather, NULL},
    {"GATHER_ND", 2, 2, TFLITE_MOVES, gather_rows, NULL},
    {"ONE_HOT", 4, 4, TFLITE_MOVES, one_hot, NULL},
    {"SCATTER_ND", 3, 3, 0, scatter_rows, NULL},
    {"TOPK_V2", 2, 2, TFLITE_MOVES, top_k, NULL},
    {"WHERE", 1, 1, TFLITE_RAW, where, NULL},
};

const TfliteFamily tflite_indexing = {rows, COUNT_OF(rows)};
