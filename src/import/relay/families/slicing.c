/* Relay's operators that slice and pad. */
#include "import/relay/layer.h"
#include "layers/addressing.h"
#include "layers/rearrange.h"

#include <inttypes.h>

static Value *reverse(RelayLayer *layer) {
    return rearrange_reverse(layer->builder, layer->inputs[0], relay_axis(layer, "axis"));
}

static Sym within_reach(Sym bound) {
    return sym_max(sym_min(bound, sym_const(bound->pool, BEYOND_ANY_SIZE)), sym_const(bound->pool, -BEYOND_ANY_SIZE));
}

/* As Python slices, with a step that is known only at run time. */
static Value *gather_slice(Builder *builder, Value *x, int axis, Sym start, Sym end, Sym step) {
    Sym zero = sym_const(builder->pool, 0), size = x->shape.dims[axis], falls = sym_lt(step, zero);
    if (!ENSURE(builder, sym_not(sym_eq(step, zero)), "invalid-attribute", "a stride cannot be 0"))
        return NULL;
    Sym bounds[] = {start, end}, sign = sym_plus(sym_times(falls, -2), 1);
    for (int i = 0; i < COUNT_OF(bounds); i++) {
        Sym wrapped = sym_select(sym_lt(bounds[i], zero), sym_add(bounds[i], size), bounds[i]);
        bounds[i] = sym_min(sym_max(wrapped, sym_times(falls, -1)), sym_sub(size, falls));
    }
    Sym distance = sym_max(sym_mul(sym_sub(bounds[1], bounds[0]), sign), zero);
    Sym count = sym_min(sym_max(sym_ceil_div(distance, sym_max(sym_mul(step, sign), sym_plus(zero, 1))), zero), size);
    Value *places = broadcast_mul(builder, make_arange(builder, count, 0, 1), make_size(builder, step, DTYPE_I64));
    return build_gather(builder, &op_gather, x,
                        broadcast_add(builder, places, make_size(builder, bounds[0], DTYPE_I64)), axis);
}

static Value *slice_of(RelayLayer *layer, Value *x) {
    Builder *builder = layer->builder;
    Pool *pool = builder->pool;
    Sizes starts = relay_sizes(layer, "begin"), ends = relay_sizes(layer, "end"), steps = relay_sizes(layer, "strides");
    bool by_size = attribute_choice(&layer->attributes, "slice_mode", CHOICES("end", "size"));
    int count = starts.count > ends.count ? starts.count : ends.count;
    if (!ensure_rank_at_least(builder, x, count, "the input"))
        return NULL;
    Ints axes = relay_setting(layer, "axes") ? attribute_axes(&layer->attributes, "axes", x->shape.rank)
                                             : make_axes(0, x->shape.rank);
    attribute_check_length(builder, "axes", axes.count < count ? axes.count : count, count);
    for (int i = 0; i < axes.count && !builder->failed; i++) {
        Sym step = i < steps.count && !by_size ? within_reach(steps.at[i]) : sym_const(pool, 1),
            zero = sym_const(pool, 0);
        Sym far = sym_select(sym_lt(step, zero), sym_const(pool, -BEYOND_ANY_SIZE), sym_const(pool, BEYOND_ANY_SIZE));
        Sym start = i < starts.count ? within_reach(starts.at[i]) : sym_times(far, -1);
        Sym end = i < ends.count ? within_reach(ends.at[i]) : far;
        int axis = (int)axes.at[i];
        if (by_size && i < ends.count) {
            start = sym_max(sym_select(sym_lt(start, zero), sym_add(start, x->shape.dims[axis]), start), zero);
            end = sym_select(sym_lt(end, zero), far, sym_add(start, end));
        }
        if (sym_is_const(step) && step->value) {
            SliceAttributes slice = rearrange_whole(pool, &x->shape);
            rearrange_slice_axis(builder, &slice, axis, start, end, step->value);
            x = build_slice(builder, x, &slice);
        } else {
            x = gather_slice(builder, x, axis, start, end, step);
        }
    }
    return x;
}

static Value *strided_slice(RelayLayer *layer) {
    return slice_of(layer, layer->inputs[0]);
}

static Value *strided_set(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *flat = address_merge_leading(builder, x, x->shape.rank);
    Value *offsets = make_arange(builder, shape_count(builder->pool, &x->shape), 0, 1);
    offsets = slice_of(layer, build_reshape(builder, offsets, &x->shape));
    if (builder->failed)
        return NULL;
    Value *updates = broadcast_fit(builder, layer->inputs[1], &offsets->shape, "the new values");
    updates = build_broadcast(builder, updates, &offsets->shape);
    return build_reshape(builder, build_scatter(builder, flat, offsets, updates, SCATTER_REPLACE, 0), &x->shape);
}

static Value *slice_like(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *like = layer->inputs[1];
    Ints axes = relay_setting(layer, "axes")
                    ? attribute_axes(&layer->attributes, "axes", x->shape.rank)
                    : make_axes(0, like->shape.rank < x->shape.rank ? like->shape.rank : x->shape.rank);
    for (int i = 0; i < axes.count && ensure_rank_at_least(builder, like, (int)axes.at[i] + 1, "the second tensor");
         i++)
        x = build_slice_axis(builder, x, (int)axes.at[i], sym_const(builder->pool, 0), like->shape.dims[axes.at[i]]);
    return x;
}

static Value *split(RelayLayer *layer) {
    enum { MOST_SECTIONS = 1 << 14 };
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *first = NULL;
    int axis = relay_axis(layer, "axis");
    const Syntax *given = relay_setting(layer, "indices_or_sections");
    bool is_even = !given || given->kind != SYNTAX_LIST;
    Sizes cuts = relay_sizes(layer, "indices_or_sections");
    int64_t count = is_even ? attribute_count(&layer->attributes, "indices_or_sections", 0) : cuts.count + 1;
    if (count > MOST_SECTIONS)
        refuse(builder, "too-large", "a tensor is split into at most %d parts", MOST_SECTIONS);
    if (builder->failed)
        return NULL;
    Sym size = x->shape.dims[axis], start = sym_const(builder->pool, 0), part = sym_over(size, count);
    if (is_even && !ENSURE(builder, sym_eq(sym_times(part, count), size), "shape-mismatch",
                           "an axis of size %s cannot be split into %" PRId64 " equal parts", sym_text(size), count))
        return NULL;
    for (int i = 0; i < count; i++) {
        Sym end = is_even ? sym_add(start, part) : i < cuts.count ? within_reach(cuts.at[i]) : size;
        Value *piece = build_slice_axis(builder, x, axis, start, sym_sub(end, start));
        if (i)
            relay_yield(layer, piece);
        else
            first = piece;
        start = end;
    }
    return first;
}

/* A list with a pair for each of `count` axes from `first` on. */
static PadAttributes read_pads(RelayLayer *layer, const char *name, int rank, int first, int count) {
    PadAttributes pad = rearrange_no_pads(layer->builder->pool, rank);
    Sizes given = relay_sizes(layer, name);
    attribute_check_length(layer->builder, name, given.count, 2 * count);
    for (int i = 0; i < given.count && !layer->builder->failed; i++)
        (i % 2 ? &pad.after : &pad.before)->dims[first + i / 2] = within_reach(given.at[i]);
    return pad;
}

static Value *pad(RelayLayer *layer) {
    Value *x = layer->inputs[0];
    PadAttributes pads = read_pads(layer, "pad_width", x->shape.rank, 0, x->shape.rank);
    pads.mode = (PadMode)attribute_choice(&layer->attributes, "pad_mode", CHOICES("constant", "edge", "reflect"));
    return rearrange_pad(layer->builder, x, relay_scalar(layer, layer->input_count - 1, x->dtype), &pads);
}

static Value *mirror_pad(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    PadAttributes pads = read_pads(layer, "pad_width", x->shape.rank, 0, x->shape.rank);
    pads.mode = PAD_REFLECT;
    if (attribute_choice(&layer->attributes, "mode", CHOICES("SYMMETRIC", "REFLECT")))
        return rearrange_pad(builder, x, NULL, &pads);
    return rearrange_pad_symmetric(builder, x, &pads);
}

static Value *dilate(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    int rank = x->shape.rank;
    Ints strides = attribute_per_axis(&layer->attributes, "strides", rank, 1);
    Value *fill = build_number(builder, x, attribute_float(&layer->attributes, "dilation_value", 0));
    for (int axis = 0; axis < rank && !builder->failed; axis++) {
        double stride = (double)strides.at[axis];
        Sym size = sym_plus(sym_times(x->shape.dims[axis], strides.at[axis]), 1 - strides.at[axis]);
        Value *places = make_arange(builder, size, 0, 1),
              *rest = broadcast_with_number(builder, &op_rem, places, stride);
        Value *is_own = broadcast_place(builder, broadcast_with_number(builder, &op_eq, rest, 0), axis, rank);
        x = build_gather(builder, &op_gather, x, broadcast_with_number(builder, &op_div, places, stride), axis);
        x = broadcast_where(builder, is_own, x, fill);
    }
    return x;
}

/* Both directions pass through [batch, (size / block, block)..., rest] and [blocks..., batch, sizes / blocks..., rest].
 */
static Value *move_batch(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    bool to_batch = layer->detail;
    int count = attribute_ints(&layer->attributes, "block_shape").count, rank = x->shape.rank;
    if (!ensure_rank_at_least(builder, x, count + 1, "the input") || !ensure_rank_fits(builder, 2 * count + 2))
        return NULL;
    Ints blocks = attribute_per_axis(&layer->attributes, "block_shape", count, 1), order = {.count = 2 * count + 2};
    PadAttributes pads = read_pads(layer, to_batch ? "paddings" : "crops", rank, 1, count);
    if (to_batch)
        x = rearrange_pad(builder, x, build_number(builder, x, attribute_float(&layer->attributes, "pad_value", 0)),
                          &pads);
    if (builder->failed)
        return NULL;
    Shape shape = x->shape, in_space = {.rank = order.count}, in_batch = in_space;
    for (int i = 0; i < count; i++) {
        shape.dims[0] = (to_batch ? sym_times : sym_over)(shape.dims[0], blocks.at[i]);
        shape.dims[1 + i] = (to_batch ? sym_over : sym_times)(shape.dims[1 + i], blocks.at[i]);
        in_space.dims[order.at[count + 1 + i] = 1 + 2 * i] = (to_batch ? &shape : &x->shape)->dims[1 + i];
        in_space.dims[order.at[i] = 2 + 2 * i] = sym_const(builder->pool, blocks.at[i]);
        pads.before.dims[1 + i] = sym_times(pads.before.dims[1 + i], -1);
        pads.after.dims[1 + i] = sym_times(pads.after.dims[1 + i], -1);
    }
    in_space.dims[0] = (to_batch ? &x->shape : &shape)->dims[0];
    in_space.dims[order.at[order.count - 1] = order.count - 1] = shape_product(builder->pool, &shape, count + 1, rank);
    for (int i = 0; i < order.count; i++)
        in_batch.dims[i] = in_space.dims[order.at[i]];
    order = to_batch ? order : ints_inverse(&order);
    x = build_transpose(builder, build_reshape(builder, x, to_batch ? &in_space : &in_batch), &order);
    x = build_reshape(builder, x, &shape);
    return to_batch ? x : rearrange_pad(builder, x, NULL, &pads);
}

/* The places of the windows take the place of their axes, and their taps come last. */
static Value *sliding_windows(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    int first = relay_axis(layer, "axis"), rank = x->shape.rank;
    Ints sizes = attribute_per_axis(&layer->attributes, "window_shape", rank - first, 1);
    Ints strides = attribute_per_axis(&layer->attributes, "strides", rank - first, 1);
    for (int i = 0; i < sizes.count && ensure_rank_fits(builder, rank + i + 1); i++) {
        Sym taps = sym_const(builder->pool, sizes.at[i]), slack = sym_sub(x->shape.dims[first + i], taps);
        Value *starts = make_arange(builder, sym_plus(sym_over(slack, strides.at[i]), 1), 0, 2);
        starts = broadcast_with_number(builder, &op_mul, starts, (double)strides.at[i]);
        x = build_gather(builder, &op_gather, x, broadcast_add(builder, starts, make_arange(builder, taps, 1, 2)),
                         first + i);
        x = rearrange_move_axis(builder, x, first + i + 1, rank + i);
    }
    return x;
}

static Value *fifo_buffer(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *buffer = layer->inputs[1];
    int axis = relay_axis(layer, "axis");
    Value *both = build_concat(builder, (Value *[]){buffer, x}, 2, axis);
    return both ? build_slice_axis(builder, both, axis, x->shape.dims[axis], buffer->shape.dims[axis]) : NULL;
}

static const bool yes = true;

static const RelayOperator rows[] = {
    {"nn.batch_to_space_nd", "%data, block_shape, crops", 0, move_batch, NULL},
    {"nn.dilate", "%data, strides, dilation_value=0.0", 0, dilate, NULL},
    {"nn.fifo_buffer", "%data, %buffer, axis", 0, fifo_buffer, NULL},
    {"nn.mirror_pad", "%data, pad_width, mode=\"SYMMETRIC\"", 0, mirror_pad, NULL},
    {"nn.pad", "%data, ?pad_width, %pad_value=0, pad_mode=\"constant\"", 0, pad, NULL},
    {"nn.space_to_batch_nd", "%data, block_shape, paddings, pad_value=0", 0, move_batch, &yes},
    {"reverse", "%data, axis", 0, reverse, NULL},
    {"slice_like", "%data, %shape_like, axes=None", 0, slice_like, NULL},
    {"sliding_window", "%data, axis, window_shape, strides", 0, sliding_windows, NULL},
    {"split", "%data, indices_or_sections, axis=0", RELAY_MULTIPLE, split, NULL},
    {"strided_set", "%data, %v, %begin, %end, %strides=1", 0, strided_set, NULL},
    {"strided_slice", "%data, ?begin, ?end, ?strides=[1], axes=None, slice_mode=\"end\"", 0, strided_slice, NULL},
};

const RelayFamily relay_slicing = {rows, COUNT_OF(rows)};
