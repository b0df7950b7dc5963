/* Relay's gathers and scatters. */
#include "import/relay/layer.h"
#include "layers/addressing.h"
#include "layers/rearrange.h"
#include "layers/selection.h"
#include "layers/statistics.h"

static Value *take_in_batches(Builder *builder, Value *x, Value *indices, int batches, int axis) {
    Pool *pool = builder->pool;
    Shape shape = x->shape, leading = indices->shape;
    for (int i = 0; i < batches; i++)
        leading.dims[i] = shape.dims[i];
    if (!ensure_shape(builder, indices, &leading, "the indices") ||
        !ensure_rank_fits(builder, shape.rank - 1 + leading.rank - batches))
        return NULL;
    Sym one = sym_const(pool, 1), count = shape_product(pool, &leading, batches, leading.rank);
    Shape around = {4,
                    {shape_product(pool, &shape, 0, batches), shape_product(pool, &shape, batches, axis),
                     shape.dims[axis], shape_product(pool, &shape, axis + 1, shape.rank)}};
    Value *table = build_reshape(builder, x, &around);
    indices = build_reshape(builder, indices, &(Shape){4, {around.dims[0], one, count, one}});
    around.dims[2] = count;
    shape.rank = axis;
    for (int i = batches; i < leading.rank; i++)
        shape.dims[shape.rank++] = leading.dims[i];
    for (int i = axis + 1; i < x->shape.rank; i++)
        shape.dims[shape.rank++] = x->shape.dims[i];
    return build_reshape(
        builder, build_gather(builder, &op_gather_elements, table, build_broadcast(builder, indices, &around), 2),
        &shape);
}

static Value *take(RelayLayer *layer) {
    enum { CLIP, WRAP, FAST };
    Builder *builder = layer->builder;
    bool has_axis = relay_setting(layer, "axis");
    int axis = has_axis ? relay_axis(layer, "axis") : 0;
    int mode = attribute_choice(&layer->attributes, "mode", CHOICES("clip", "wrap", "fast"));
    int batches = attribute_axis(&layer->attributes, "batch_dims", 0, layer->inputs[1]->shape.rank + 1);
    Value *x =
        has_axis ? layer->inputs[0] : address_merge_leading(builder, layer->inputs[0], layer->inputs[0]->shape.rank);
    Value *indices = relay_indices(layer, 1);
    if (batches > axis)
        refuse(builder, "invalid-attribute", "'batch_dims' cannot exceed 'axis'");
    if (builder->failed)
        return NULL;
    Value *bound = make_size(builder, sym_plus(x->shape.dims[axis], -(mode == CLIP)), DTYPE_I64);
    if (mode == CLIP)
        indices = broadcast_binary(builder, &op_min, broadcast_with_number(builder, &op_max, indices, 0), bound);
    else if (mode == WRAP)
        indices = broadcast_binary(builder, &op_mod, indices, bound);
    return batches && indices ? take_in_batches(builder, x, indices, batches, axis)
                              : build_gather(builder, &op_gather, x, indices, axis);
}

static Value *gather(RelayLayer *layer) {
    return build_gather(layer->builder, &op_gather_elements, layer->inputs[0], relay_indices(layer, 1),
                        relay_axis(layer, "axis"));
}

/* Offsets among the first axes of `shape`: `batches` that `indices` shares, then one for each entry of its first axis.
 * `*count` gets the number of axes. */
static Value *offsets_of(Builder *builder, Value *indices, const Shape *shape, int batches, int *count) {
    if (!ensure_rank_at_least(builder, indices, 1 + batches, "the indices"))
        return NULL;
    Sym depth = indices->shape.dims[0];
    if (!sym_is_const(depth) || depth->value < 1 || batches + depth->value > shape->rank)
        return refuse(builder, "shape-mismatch", "the first axis of the indices %s must count axes of %s",
                      describe_shape(builder, &indices->shape), describe_shape(builder, shape));
    Value *coordinates[MAX_RANK];
    *count = batches + (int)depth->value;
    for (int axis = 0; axis < *count; axis++) {
        if (axis < batches) {
            coordinates[axis] = make_arange(builder, shape->dims[axis], axis, indices->shape.rank - 1);
            continue;
        }
        Value *row = build_slice_axis(builder, indices, 0, sym_const(builder->pool, axis - batches),
                                      sym_const(builder->pool, 1));
        coordinates[axis] = address_wrap(builder, rearrange_squeeze(builder, row, &(Ints){1, {0}}), shape->dims[axis]);
    }
    return address_offset(builder, coordinates, shape, *count);
}

static Value *gather_nd(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    int batches = attribute_axis(&layer->attributes, "batch_dims", 0, x->shape.rank), count = 0;
    Value *offsets = offsets_of(builder, relay_indices(layer, 1), &x->shape, batches, &count);
    return build_gather(builder, &op_gather, address_merge_leading(builder, x, count), offsets, 0);
}

static Value *advanced_index(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *coordinates[MAX_RANK];
    int count = layer->input_count - 1;
    if (!ensure_rank_at_least(builder, x, count, "the input"))
        return NULL;
    for (int axis = 0; axis < count; axis++)
        coordinates[axis] = address_wrap(builder, relay_indices(layer, 1 + axis), x->shape.dims[axis]);
    Value *offsets = address_offset(builder, coordinates, &x->shape, count);
    return build_gather(builder, &op_gather, address_merge_leading(builder, x, count), offsets, 0);
}

static Value *scatter_at(Builder *builder, Value *x, int count, Value *offsets, Value *updates, ScatterKind kind) {
    Value *rows = build_scatter(builder, address_merge_leading(builder, x, count), offsets, updates, kind, 0);
    return rows ? build_reshape(builder, rows, &x->shape) : NULL;
}

static Value *filled(Builder *builder, Value *like, double number, const Shape *shape) {
    return broadcast_expand(builder, broadcast_single(builder, build_number(builder, like, number), 0, ""), shape);
}

/* The choices are in the order of ScatterKind. */
#define SCATTERS "update", "add", "mul", "min", "max"

static Value *scatter_nd(RelayLayer *layer) {
    int kind = attribute_choice(&layer->attributes, "mode", CHOICES(SCATTERS)), count = 0;
    Value *offsets = offsets_of(layer->builder, relay_indices(layer, 1), &layer->inputs[0]->shape, 0, &count);
    return scatter_at(layer->builder, layer->inputs[0], count, offsets, layer->inputs[2], (ScatterKind)kind);
}

static Value *scatter_elements(RelayLayer *layer) {
    enum { MEAN = SCATTER_MAX + 1 };
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *updates = layer->inputs[2];
    int kind = attribute_choice(&layer->attributes, "reduction", CHOICES(SCATTERS, "mean"));
    int axis = relay_axis(layer, "axis"), rank = x->shape.rank;
    if (!ensure_rank(builder, layer->inputs[1], rank, "the indices"))
        return NULL;
    Value *offsets =
        address_along(builder, address_wrap(builder, relay_indices(layer, 1), x->shape.dims[axis]), axis, &x->shape);
    Value *y = scatter_at(builder, x, rank, offsets, updates, kind == MEAN ? SCATTER_SUM : (ScatterKind)kind);
    if (kind != MEAN)
        return y;
    Value *ones = filled(builder, x, 1, &updates->shape);
    return broadcast_div(builder, y,
                         scatter_at(builder, filled(builder, x, 1, &x->shape), rank, offsets, ones, SCATTER_SUM));
}

static Value *segment_sum(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *ids = relay_indices(layer, 1);
    if (!ensure_rank(builder, ids, 1, "the segments") || !ensure_rank_at_least(builder, x, 1, "the input"))
        return NULL;
    Shape shape = x->shape;
    Value *firsts = relay_setting(layer, "num_segments") ? NULL : selection_unique(builder, ids, 0, true).firsts;
    shape.dims[0] = firsts ? firsts->shape.dims[0] : relay_count(layer, "num_segments");
    Value *rows = build_slice_axis(builder, x, 0, sym_const(builder->pool, 0), ids->shape.dims[0]);
    return build_scatter(builder, filled(builder, x, 0, &shape), address_natural(builder, ids, shape.dims[0]), rows,
                         SCATTER_SUM, 0);
}

static Value *sparse_to_dense(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *indices = relay_indices(layer, 0), *values = layer->inputs[1];
    Shape shape = relay_shape(layer, "output_shape");
    if (indices && indices->shape.rank < 2)
        indices = broadcast_place(builder, indices, 0, 2);
    int count = 0;
    Value *offsets = offsets_of(builder, build_transpose(builder, indices, &(Ints){2, {1, 0}}), &shape, 0, &count);
    if (!offsets)
        return NULL;
    Value *dense = broadcast_expand(builder, relay_scalar(layer, 2, values->dtype), &shape);
    return scatter_at(builder, dense, count, offsets, broadcast_expand(builder, values, &offsets->shape),
                      SCATTER_REPLACE);
}

/* The coordinates of row-major offsets, stacked along `axis`. */
static Value *coordinates_of(Builder *builder, Value *offsets, const Shape *shape, int axis) {
    Value *parts[MAX_RANK];
    offsets = rearrange_unsqueeze(builder, offsets, &(Ints){1, {axis}});
    for (int i = 0; i < shape->rank; i++)
        parts[i] = address_coordinate(builder, offsets, shape, i);
    return shape->rank
               ? build_concat(builder, parts, shape->rank, axis)
               : build_slice_axis(builder, offsets, axis, sym_const(builder->pool, 0), sym_const(builder->pool, 0));
}

static Value *argwhere(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *offsets = selection_nonzero(builder, layer->inputs[0]);
    return build_cast(builder, coordinates_of(builder, offsets, &layer->inputs[0]->shape, 1), DTYPE_I32);
}

/* No gather follows that would fail on an offset out of range. */
static Value *checked_coordinates(Builder *builder, Value *offsets, const Shape *shape, int axis) {
    Ints axes = make_axes(0, offsets ? offsets->shape.rank : 0);
    Value *is_within = address_within(builder, offsets, shape_count(builder->pool, shape));
    const Sym *all = build_elements(builder, statistics_reduce(builder, is_within, REDUCE_MIN, &axes));
    if (!all || !ENSURE(builder, *all, "index-out-of-range", "an index is outside the shape"))
        return NULL;
    return coordinates_of(builder, offsets, shape, axis);
}

static Value *unravel_index(RelayLayer *layer) {
    Shape shape = relay_shape(layer, "shape");
    return build_cast(layer->builder, checked_coordinates(layer->builder, relay_indices(layer, 0), &shape, 0),
                      layer->inputs[0]->dtype);
}

static Value *sparse_reshape(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Pool *pool = builder->pool;
    Shape from = relay_shape(layer, "prev_shape"), to = relay_shape(layer, "new_shape");
    Sym known = sym_const(pool, 1), one = known;
    for (int axis = 0; axis < to.rank; axis++)
        known = sym_mul(known, sym_max(to.dims[axis], one));
    /* A max, since a product of selects would be multiplied out. */
    Sym inferred = sym_div(shape_count(pool, &from), known);
    for (int axis = 0; axis < to.rank; axis++)
        to.dims[axis] = sym_max(to.dims[axis], sym_mul(sym_lt(to.dims[axis], sym_const(pool, 0)), inferred));
    int count = 0;
    Value *offsets =
        offsets_of(builder, build_transpose(builder, relay_indices(layer, 0), &(Ints){2, {1, 0}}), &from, 0, &count);
    attribute_check_length(builder, "prev_shape", from.rank, count);
    Value *sizes = build_symbols(builder, DTYPE_I64, &(Shape){1, {sym_const(pool, to.rank)}}, to.dims);
    relay_yield(layer, build_cast(builder, sizes, layer->inputs[2]->dtype));
    return build_cast(builder, checked_coordinates(builder, offsets, &to, 1), layer->inputs[0]->dtype);
}

static Value *invert_permutation(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *order = relay_indices(layer, 0);
    if (!ensure_rank(builder, order, 1, "the permutation"))
        return NULL;
    Value *places = make_arange(builder, order->shape.dims[0], 0, 1);
    return build_cast(builder, build_scatter(builder, places, order, places, SCATTER_REPLACE, 0),
                      layer->inputs[0]->dtype);
}

static Value *reverse_sequence(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    int axis = relay_axis(layer, "seq_axis"), batch = relay_axis(layer, "batch_axis"), rank = x->shape.rank;
    if (builder->failed || !ensure_per_channel(builder, layer->inputs[1], (ValueAxis){x, batch}, "the lengths"))
        return NULL;
    Value *lengths = broadcast_place(builder, relay_indices(layer, 1), batch, rank);
    lengths = broadcast_binary(builder, &op_min, lengths, make_size(builder, x->shape.dims[axis], DTYPE_I64));
    Value *places = make_arange(builder, x->shape.dims[axis], axis, rank);
    Value *mirrored = broadcast_sub(builder, broadcast_with_number(builder, &op_sub, lengths, 1), places);
    places = broadcast_where(builder, broadcast_binary(builder, &op_lt, places, lengths), mirrored, places);
    return build_gather(builder, &op_gather_elements, x, build_broadcast(builder, places, &x->shape), axis);
}

static const RelayOperator rows[] = {
    {"adv_index", "%inputs", RELAY_TUPLES, advanced_index, NULL},
    {"argwhere", "%condition", 0, argwhere, NULL},
    {"gather", "%data, axis, %indices", 0, gather, NULL},
    {"gather_nd", "%data, %indices, batch_dims=0, index_rank=None", 0, gather_nd, NULL},
    {"invert_permutation", "%data", 0, invert_permutation, NULL},
    {"reverse_sequence", "%data, %seq_lengths, seq_axis=1, batch_axis=0", 0, reverse_sequence, NULL},
    {"scatter", "%data, %indices, %updates, axis=0", 0, scatter_elements, NULL},
    {"scatter_add", "%data, %indices, %updates, axis=0, reduction=\"add\"", 0, scatter_elements, NULL},
    {"scatter_elements", "%data, %indices, %updates, axis=0, reduction=\"update\"", 0, scatter_elements, NULL},
    {"scatter_nd", "%data, %indices, %updates, mode=\"update\"", 0, scatter_nd, NULL},
    {"segment_sum", "%data, %segment_ids, num_segments=None", 0, segment_sum, NULL},
    {"sparse_reshape", "%sparse_indices, %prev_shape, %new_shape", 0, sparse_reshape, NULL},
    {"sparse_to_dense", "%sparse_indices, %sparse_values, %default_value, ?output_shape", 0, sparse_to_dense, NULL},
    {"take", "%data, %indices, axis=None, batch_dims=0, mode=\"clip\"", 0, take, NULL},
    {"unravel_index", "%indices, %shape", 0, unravel_index, NULL},
};

const RelayFamily relay_indexing = {rows, COUNT_OF(rows)};
