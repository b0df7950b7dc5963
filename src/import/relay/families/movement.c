/* Relay's operators that reshape, reorder, join and repeat. */
#include "import/relay/layer.h"
#include "layers/addressing.h"
#include "layers/quotient.h"
#include "layers/rearrange.h"

enum { COPY = 0, INFER = -1, COPY_REST = -2, MERGE_TWO = -3, SPLIT_IN_TWO = -4 };

static void append(Builder *builder, Shape *shape, Sym size) {
    if (ensure_rank_fits(builder, shape->rank + 1))
        shape->dims[shape->rank++] = size;
}

static Sym take_size(Builder *builder, const Shape *from, int *next) {
    if (*next < from->rank)
        return from->dims[(*next)++];
    refuse(builder, "rank-mismatch", "'newshape' copies more axes than the input %s has",
           describe_shape(builder, from));
    return sym_const(builder->pool, 1);
}

/* Replaces the codes that stand for the input's sizes, and leaves any INFER. */
static Shape decode_shape(Builder *builder, const Shape *from, Sizes codes, bool zero_copies) {
    Shape shape = {0};
    for (int i = 0, next = 0; i < codes.count && !builder->failed; i++) {
        Sym code = codes.at[i];
        if (sym_is(code, COPY_REST)) {
            while (next < from->rank)
                append(builder, &shape, from->dims[next++]);
        } else if (sym_is(code, MERGE_TWO)) {
            Sym first = take_size(builder, from, &next);
            append(builder, &shape, sym_mul(first, take_size(builder, from, &next)));
        } else if (sym_is(code, SPLIT_IN_TWO) && i + 2 < codes.count) {
            Sym whole = take_size(builder, from, &next), a = codes.at[i + 1], b = codes.at[i + 2];
            append(builder, &shape, sym_is(a, INFER) && b->low > 0 ? exact_quotient(whole, &(Shape){1, {b}}) : a);
            append(builder, &shape, sym_is(b, INFER) && a->low > 0 ? exact_quotient(whole, &(Shape){1, {a}}) : b);
            i += 2;
        } else if (sym_is(code, COPY) && zero_copies) {
            append(builder, &shape, take_size(builder, from, &next));
        } else {
            append(builder, &shape, code);
            next++;
        }
    }
    return shape;
}

static Shape reversed(const Shape *shape) {
    Shape result = {.rank = shape->rank};
    for (int axis = 0; axis < shape->rank; axis++)
        result.dims[axis] = shape->dims[shape->rank - 1 - axis];
    return result;
}

static Value *reshape(RelayLayer *layer) {
    Value *x = layer->inputs[0];
    bool zero_copies = !attribute_flag(&layer->attributes, "allowzero", false);
    Shape shape = decode_shape(layer->builder, &x->shape, relay_sizes(layer, "newshape"), zero_copies);
    return rearrange_reshape(layer->builder, x, &shape, zero_copies && layer->is_dynamic);
}

static Value *reverse_reshape(RelayLayer *layer) {
    Shape given = relay_shape(layer, "newshape"), codes = reversed(&given), from = reversed(&layer->inputs[0]->shape);
    Shape backwards = decode_shape(layer->builder, &from, (Sizes){true, codes.rank, codes.dims}, true);
    Shape shape = reversed(&backwards);
    return rearrange_reshape(layer->builder, layer->inputs[0], &shape, false);
}

/* A place between axes. */
static int read_bound(RelayLayer *layer, const char *name, int otherwise, int rank) {
    int64_t bound = attribute_int(&layer->attributes, name, otherwise);
    return bound == rank ? rank : attribute_check_axis(layer->builder, bound, rank);
}

static Value *reshape_like(RelayLayer *layer) {
    const Shape *own = &layer->inputs[0]->shape, *other = &layer->inputs[1]->shape;
    Shape shape = *own;
    shape.rank = read_bound(layer, "lhs_begin", 0, own->rank);
    int end = read_bound(layer, "rhs_end", other->rank, other->rank);
    for (int axis = read_bound(layer, "rhs_begin", 0, other->rank); axis < end; axis++)
        append(layer->builder, &shape, other->dims[axis]);
    for (int axis = read_bound(layer, "lhs_end", own->rank, own->rank); axis < own->rank; axis++)
        append(layer->builder, &shape, own->dims[axis]);
    return rearrange_reshape(layer->builder, layer->inputs[0], &shape, false);
}

static Value *batch_flatten(RelayLayer *layer) {
    if (!ensure_rank_at_least(layer->builder, layer->inputs[0], 1, "the input"))
        return NULL;
    return rearrange_flatten(layer->builder, layer->inputs[0], 1);
}

/* Axes are attributes, or else an operand that must be known while compiling. */
static Ints read_axes(RelayLayer *layer, const char *name, int rank) {
    Sizes given = relay_sizes(layer, name);
    Ints axes = {0};
    for (int i = 0; i < given.count && !layer->builder->failed; i++) {
        if (sym_is_const(given.at[i]))
            attribute_append_axis(layer->builder, name, given.at[i]->value, rank, &axes);
        else
            inputs_need_value(layer->builder, layer->evaluator->needs, layer->inputs[1], "the axis");
    }
    return axes;
}

static Value *transpose(RelayLayer *layer) {
    int rank = layer->inputs[0]->shape.rank;
    Ints order = read_axes(layer, "axes", rank);
    for (bool is_default = !order.count; is_default && order.count < rank; order.count++)
        order.at[order.count] = rank - 1 - order.count;
    attribute_check_length(layer->builder, "axes", order.count, rank);
    return build_transpose(layer->builder, layer->inputs[0], &order);
}

static Value *squeeze(RelayLayer *layer) {
    Value *x = layer->inputs[0];
    Ints axes = read_axes(layer, "axis", x->shape.rank);
    bool finds_axes = !layer->is_dynamic && !relay_setting(layer, "axis");
    for (int axis = 0; axis < x->shape.rank && finds_axes; axis++) {
        if (!sym_is_const(x->shape.dims[axis]))
            return refuse(layer->builder, "invalid-attribute", "'axis' must be given, since %s has a dynamic axis",
                          describe_type(layer->builder, x));
        if (sym_is(x->shape.dims[axis], 1))
            axes.at[axes.count++] = axis;
    }
    return rearrange_squeeze(layer->builder, x, &axes);
}

/* The axis may be known only at run time, since it does not decide the rank. */
static Value *expand_dims(RelayLayer *layer) {
    Builder *builder = layer->builder;
    const Shape *own = &layer->inputs[0]->shape;
    Pool *pool = builder->pool;
    int64_t count =
        attribute_check_size(builder, "num_newaxis", attribute_int(&layer->attributes, "num_newaxis", 1), 0);
    Sym axis = relay_count(layer, "axis"), one = sym_const(pool, 1), places = sym_const(pool, own->rank + 1);
    if (!ensure_rank_fits(builder, own->rank + count) ||
        !ENSURE(builder, sym_and(sym_le(sym_times(places, -1), axis), sym_lt(axis, places)), "invalid-axis",
                "axis %s is out of range for a result of rank %d", sym_text(axis), own->rank + 1))
        return NULL;
    axis = sym_mod(axis, places);
    Shape shape = {.rank = own->rank + (int)count};
    for (int i = 0; i < shape.rank; i++) {
        Sym after = sym_select(sym_le(axis, sym_const(pool, i - count)), i >= count ? own->dims[i - count] : one, one);
        shape.dims[i] = sym_select(sym_lt(sym_const(pool, i), axis), i < own->rank ? own->dims[i] : one, after);
    }
    return build_reshape(builder, layer->inputs[0], &shape);
}

static Value *concatenate(RelayLayer *layer) {
    return build_concat(layer->builder, layer->inputs, layer->input_count, relay_axis(layer, "axis"));
}

static Value *stack(RelayLayer *layer) {
    int rank = layer->inputs[0]->shape.rank, axis = attribute_axis(&layer->attributes, "axis", 0, rank + 1);
    for (int i = 0; i < layer->input_count; i++)
        if (ensure_rank(layer->builder, layer->inputs[i], rank, "each tensor"))
            layer->inputs[i] = rearrange_unsqueeze(layer->builder, layer->inputs[i], &(Ints){1, {axis}});
    return build_concat(layer->builder, layer->inputs, layer->input_count, axis);
}

static Value *repeat(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    bool has_axis = relay_setting(layer, "axis");
    int axis = has_axis ? relay_axis(layer, "axis") : 0;
    Sym count = sym_const(builder->pool, attribute_count(&layer->attributes, "repeats", 0));
    return rearrange_repeat_each(builder, has_axis ? x : address_merge_leading(builder, x, x->shape.rank), axis, count);
}

static Value *tile(RelayLayer *layer) {
    Value *x = layer->inputs[0];
    Shape given = relay_shape(layer, "reps");
    Shape repeats = make_ones_shape(layer->builder->pool, given.rank > x->shape.rank ? given.rank : x->shape.rank);
    for (int i = 1; i <= given.rank; i++)
        repeats.dims[repeats.rank - i] = given.dims[given.rank - i];
    return rearrange_tile(layer->builder, broadcast_with_rank(layer->builder, x, repeats.rank), &repeats);
}

static Value *broadcast_to(RelayLayer *layer) {
    Shape shape = layer->detail ? layer->inputs[1]->shape : relay_shape(layer, "shape");
    Value *x = layer->inputs[0];
    if (x->shape.rank > shape.rank)
        return refuse(layer->builder, "rank-mismatch", "%s cannot be broadcast to %s", describe_type(layer->builder, x),
                      describe_shape(layer->builder, &shape));
    return build_broadcast(layer->builder, broadcast_with_rank(layer->builder, x, shape.rank), &shape);
}

static Value *meshgrid(RelayLayer *layer) {
    Builder *builder = layer->builder;
    int count = layer->input_count;
    bool swaps = attribute_choice(&layer->attributes, "indexing", CHOICES("ij", "xy")) && count > 1;
    if (!ensure_rank_fits(builder, count))
        return NULL;
    Shape shape = {.rank = count};
    for (int i = 0; i < count; i++) {
        int axis = swaps && i < 2 ? 1 - i : i;
        Value *list =
            layer->inputs[i]->shape.rank ? layer->inputs[i] : broadcast_with_rank(builder, layer->inputs[i], 1);
        if (!ensure_rank(builder, list, 1, "each tensor"))
            return NULL;
        shape.dims[axis] = list->shape.dims[0];
        layer->inputs[i] = broadcast_place(builder, list, axis, count);
    }
    for (int i = 1; i < count; i++)
        relay_yield(layer, build_broadcast(builder, layer->inputs[i], &shape));
    return build_broadcast(builder, layer->inputs[0], &shape);
}

static Value *layout_transform(RelayLayer *layer) {
    const char *from = attribute_string(&layer->attributes, "src_layout", "");
    return relay_convert_layout(layer->builder, layer->inputs[0], from,
                                attribute_string(&layer->attributes, "dst_layout", ""));
}

static Value *move_depth(RelayLayer *layer) {
    int64_t block = attribute_count(&layer->attributes, "block_size", 0);
    bool blocks_first = !attribute_choice(&layer->attributes, "mode", CHOICES("DCR", "CRD"));
    Value *x = relay_channels_first(layer, "layout", 2);
    x = (layer->detail ? rearrange_depth_to_space : rearrange_space_to_depth)(layer->builder, x, block, blocks_first);
    return relay_restore_layout(layer, x, "layout");
}

/* Darknet's shuffle, which reads its input as if it were already the shallower, larger image. */
static Value *yolo_reorg(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    int64_t stride = attribute_count(&layer->attributes, "stride", 0);
    if (!ensure_rank(builder, x, 4, "the input"))
        return NULL;
    const Sym *dims = x->shape.dims;
    Sym step = sym_const(builder->pool, stride);
    Shape apart = {6, {dims[0], sym_over(dims[1], stride * stride), dims[2], step, dims[3], step}};
    Shape shape = {
        4, {dims[0], sym_times(dims[1], stride * stride), sym_over(dims[2], stride), sym_over(dims[3], stride)}};
    x = build_transpose(builder, build_reshape(builder, x, &apart), &(Ints){6, {0, 3, 5, 1, 2, 4}});
    return build_reshape(builder, x, &shape);
}

static const bool yes = true;

static const RelayOperator rows[] = {
    {"broadcast_to", "%data, ?shape, dtype=None", 0, broadcast_to, NULL},
    {"broadcast_to_like", "%data, %broadcast_type", 0, broadcast_to, &yes},
    {"concatenate", "%data, axis=0", RELAY_TUPLES, concatenate, NULL},
    {"contrib_reverse_reshape", "%data, newshape, allowzero=False", 0, reverse_reshape, NULL},
    {"expand_dims", "%data, ?axis, num_newaxis=1", 0, expand_dims, NULL},
    {"layout_transform", "%data, src_layout, dst_layout", 0, layout_transform, NULL},
    {"meshgrid", "%data, indexing=\"ij\"", RELAY_TUPLES | RELAY_MULTIPLE, meshgrid, NULL},
    {"nn.batch_flatten", "%data", 0, batch_flatten, NULL},
    {"nn.depth_to_space", "%data, block_size, layout=\"NCHW\", mode=\"DCR\"", 0, move_depth, &yes},
    {"nn.space_to_depth", "%data, block_size, layout=\"NCHW\", mode=\"DCR\"", 0, move_depth, NULL},
    {"repeat", "%data, repeats, axis=None", 0, repeat, NULL},
    {"reshape", "%data, ?newshape, allowzero=False", 0, reshape, NULL},
    {"reshape_like", "%data, %shape_like, lhs_begin=0, lhs_end=None, rhs_begin=0, rhs_end=None", 0, reshape_like, NULL},
    {"squeeze", "%data, ?axis=None", 0, squeeze, NULL},
    {"stack", "%data, axis=0", RELAY_TUPLES, stack, NULL},
    {"tile", "%data, ?reps", 0, tile, NULL},
    {"transpose", "%data, axes=None", 0, transpose, NULL},
    {"vision.yolo_reorg", "%data, stride", 0, yolo_reorg, NULL},
};

const RelayFamily relay_movement = {rows, COUNT_OF(rows)};
