/* ATen's operators that join, pad, repeat and reorder tensors. */
#include "import/torch/call.h"
#include "layers/addressing.h"
#include "layers/rearrange.h"

static bool is_empty_list(const Value *value) {
    return value->shape.rank == 1 && sym_is(value->shape.dims[0], 0);
}

/* An empty 1-D tensor can be concatenated with one of any rank, which is how a KV cache starts. */
static Value *concatenate(Call *call) {
    ValueList given = call_operands(call, "tensors"), parts = {0};
    for (int i = 0; i < given.count; i++)
        if (!is_empty_list(given.at[i]))
            LIST_PUSH(call->builder->context->arena, parts, given.at[i]);
    int64_t axis = attribute_int(&call->attributes, "dim", 0);
    if (!parts.count)
        return given.count ? given.at[0] : NULL;
    return build_concat(call->builder, parts.at, parts.count,
                        attribute_check_axis(call->builder, axis, parts.at[0]->shape.rank));
}

static Value *stack(Call *call) {
    Builder *builder = call->builder;
    ValueList parts = call_operands(call, "tensors");
    if (!parts.count)
        return NULL;
    int rank = parts.at[0]->shape.rank, axis = attribute_axis(&call->attributes, "dim", 0, rank + 1);
    for (int i = 0; i < parts.count && ensure_rank(builder, parts.at[i], rank, "like the first, each part"); i++)
        parts.at[i] = rearrange_unsqueeze(builder, parts.at[i], &(Ints){1, {axis}});
    return build_concat(builder, parts.at, parts.count, axis);
}

/* hstack and vstack first raise each part to a minimum rank. */
static Value *stack_at_least(Call *call) {
    int least = *(const int *)call->detail;
    ValueList parts = call_operands(call, "tensors");
    for (int i = 0; i < parts.count; i++)
        if (parts.at[i]->shape.rank < least)
            parts.at[i] = broadcast_with_rank(call->builder, parts.at[i], least);
    if (!parts.count || call->builder->failed)
        return NULL;
    return build_concat(call->builder, parts.at, parts.count, least == 1 && parts.at[0]->shape.rank > 1);
}

/* The pads come in pairs, from the last axis backwards. */
static PadAttributes read_pads(Call *call) {
    int rank = call->self->shape.rank;
    const Argument *list = call_argument(call, call_either(call, "pad", "padding"));
    PadAttributes pad = rearrange_no_pads(call->builder->pool, rank);
    if (!list || list->items.count % 2 || list->items.count > 2 * rank)
        refuse(call->builder, "invalid-attribute", "its pads must be pairs, for at most %d axes", rank);
    for (int i = 0; list && i < list->items.count && !call->builder->failed; i++)
        (i % 2 ? &pad.after : &pad.before)->dims[rank - 1 - i / 2] = call_item_size(call, &list->items.at[i]);
    return pad;
}

/* PyTorch reflects or repeats the whole input, and only then cuts off what negative pads remove. */
static Value *pad_then_cut(Builder *builder, Value *x, const PadAttributes *pad) {
    PadAttributes added = *pad, removed = *pad;
    Sym zero = sym_const(builder->pool, 0);
    removed.mode = PAD_CONSTANT;
    for (int axis = 0; axis < pad->before.rank; axis++) {
        added.before.dims[axis] = sym_max(pad->before.dims[axis], zero);
        added.after.dims[axis] = sym_max(pad->after.dims[axis], zero);
        removed.before.dims[axis] = sym_min(pad->before.dims[axis], zero);
        removed.after.dims[axis] = sym_min(pad->after.dims[axis], zero);
    }
    return rearrange_pad(builder, rearrange_pad(builder, x, NULL, &added), NULL, &removed);
}

static Value *pad(Call *call) {
    static const char *const modes[] = {"constant", "replicate", "reflect", "circular", NULL};
    PadAttributes pads = read_pads(call);
    pads.mode =
        call->detail ? *(const PadMode *)call->detail : (PadMode)attribute_choice(&call->attributes, "mode", modes);
    Value *fill = call_optional(call, "value");
    if (pads.mode == PAD_EDGE || pads.mode == PAD_REFLECT)
        return pad_then_cut(call->builder, call->self, &pads);
    return rearrange_pad(call->builder, call->self, fill, &pads);
}

static Value *flip(Call *call) {
    Builder *builder = call->builder;
    Ints axes =
        call->detail
            ? (Ints){1, {attribute_check_axis(call->builder, *(const int *)call->detail, call->self->shape.rank)}}
            : call_axes(call, "dims", call->self->shape.rank);
    SliceAttributes slice = rearrange_whole(builder->pool, &call->self->shape);
    for (int i = 0; i < axes.count && !builder->failed; i++) {
        slice.starts.dims[axes.at[i]] =
            sym_max(sym_plus(slice.sizes.dims[axes.at[i]], -1), sym_const(builder->pool, 0));
        slice.steps.at[axes.at[i]] = -1;
    }
    return build_slice(builder, call->self, &slice);
}

static Value *roll_axis(Builder *builder, Value *x, int axis, Sym shift) {
    if (builder->failed)
        return NULL;
    Sym size = x->shape.dims[axis], zero = sym_const(builder->pool, 0);
    Sym moved = sym_min(sym_mod(shift, sym_max(size, sym_const(builder->pool, 1))), size);
    Sym kept = sym_max(sym_sub(size, moved), zero);
    if (moved == zero)
        return x;
    Value *parts[] = {build_slice_axis(builder, x, axis, kept, moved), NULL};
    parts[1] = build_slice_axis(builder, x, axis, zero, kept);
    return build_reshape(builder, build_concat(builder, parts, 2, axis), &x->shape);
}

static Value *roll(Call *call) {
    Builder *builder = call->builder;
    Shape shifts = call_sizes(call, "shifts");
    Ints axes = attribute_ints(&call->attributes, "dims");
    Value *x = axes.count ? call->self : address_merge_leading(builder, call->self, call->self->shape.rank);
    if (!attribute_check_length(builder, "shifts", shifts.rank, axes.count ? axes.count : 1))
        return NULL;
    for (int i = 0; i < shifts.rank && x; i++)
        x = roll_axis(builder, x, attribute_check_axis(call->builder, axes.at[i], x->shape.rank), shifts.dims[i]);
    return build_reshape(builder, x, &call->self->shape);
}

static Value *repeat(Call *call) {
    Shape given = call_sizes(call, call_either(call, "repeats", "dims"));
    int rank = given.rank > call->self->shape.rank ? given.rank : call->self->shape.rank;
    Shape repeats = make_ones_shape(call->builder->pool, rank);
    for (int i = 0; i < given.rank; i++)
        repeats.dims[rank - given.rank + i] = given.dims[i];
    return rearrange_tile(call->builder, broadcast_with_rank(call->builder, call->self, rank), &repeats);
}

/* For counts 2, 0, 1 it is 0, 0, 2. */
static Value *repeated_indices(Call *call, Value *counts) {
    Builder *builder = call->builder;
    if (!ensure_rank(builder, counts, 1, "the counts"))
        return NULL;
    counts = build_cast(builder, counts, DTYPE_I64);
    Value *sum = build_reduce(builder, counts, REDUCE_SUM, &(Ints){1, {0}});
    Sym total = call_natural(call, call_item_size(call, &(Item){.tensor = tensor_create(builder, sum)}));
    Value *ends =
        broadcast_place(builder, build_scan(builder, counts, &(ScanAttributes){SCAN_SUM, 0, false, false}), 1, 2);
    return address_merge_leading(builder, address_search(builder, ends, make_arange(builder, total, 1, 2)), 2);
}

/* Repeats each element (ab -> aabb). */
static Value *repeat_each(Call *call) {
    Builder *builder = call->builder;
    call_ignore(call, "output_size");
    if (!call_has(call, "self"))
        return repeated_indices(call, call->self);
    Value *x = call_has(call, "dim") ? call->self : address_merge_leading(builder, call->self, call->self->shape.rank);
    Value *counts = call_value(call, "repeats");
    int axis = x ? attribute_axis(&call->attributes, "dim", 0, x->shape.rank) : 0;
    if (!x || builder->failed)
        return NULL;
    if (shape_static_count(&counts->shape) != 1)
        return ensure_per_channel(builder, counts, (ValueAxis){x, axis}, "the counts")
                   ? build_gather(builder, &op_gather, x, repeated_indices(call, counts), axis)
                   : NULL;
    Sym count = call_natural(call, call_size(call, "repeats", 1));
    return rearrange_repeat_each(builder, x, axis, count);
}

static Value *shuffle_pixels(Call *call) {
    Builder *builder = call->builder;
    Shape shape = call->self->shape;
    if (!ensure_rank_at_least(builder, call->self, 3, "the input"))
        return NULL;
    Value *x = address_merge_leading(builder, call->self, shape.rank - 3);
    x = call_has(call, "upscale_factor")
            ? rearrange_depth_to_space(builder, x, attribute_int(&call->attributes, "upscale_factor", 1), false)
            : rearrange_space_to_depth(builder, x, attribute_int(&call->attributes, "downscale_factor", 1), false);
    for (int i = 1; x && i <= 3; i++)
        shape.dims[shape.rank - i] = x->shape.dims[4 - i];
    return build_reshape(builder, x, &shape);
}

static Value *shuffle_channels(Call *call) {
    Builder *builder = call->builder;
    const Shape *from = &call->self->shape;
    Sym groups = sym_const(builder->pool, attribute_count(&call->attributes, "groups", 1));
    if (!ensure_rank_at_least(builder, call->self, 2, "the input") || !ensure_rank_fits(builder, from->rank + 1))
        return NULL;
    Shape split = {3, {from->dims[0], groups, sym_div(from->dims[1], groups)}};
    for (int axis = 2; axis < from->rank; axis++)
        split.dims[split.rank++] = from->dims[axis];
    return build_reshape(builder, rearrange_move_axis(builder, build_reshape(builder, call->self, &split), 1, 2), from);
}

static Value *triangle(Call *call) {
    Value *k = make_size(call->builder, call_size(call, "diagonal", 0), DTYPE_I64);
    return rearrange_triangle(call->builder, call->self, k, *(const bool *)call->detail);
}

static const PadMode edge = PAD_EDGE, reflect = PAD_REFLECT;

static const TorchOperator rows[] = {
    {"cat", NO_SELF, concatenate, NULL},
    {"channel_shuffle", AS_GIVEN, shuffle_channels, NULL},
    {"concat", NO_SELF, concatenate, NULL},
    {"concatenate", NO_SELF, concatenate, NULL},
    {"constant_pad_nd", AS_GIVEN, pad, NULL},
    {"flip", AS_GIVEN, flip, NULL},
    {"fliplr", AS_GIVEN, flip, &(const int){1}},
    {"flipud", AS_GIVEN, flip, &(const int){0}},
    {"hstack", NO_SELF, stack_at_least, &(const int){1}},
    {"pad", AS_GIVEN, pad, NULL},
    {"pixel_shuffle", AS_GIVEN, shuffle_pixels, NULL},
    {"pixel_unshuffle", AS_GIVEN, shuffle_pixels, NULL},
    {"reflection_pad1d", AS_GIVEN, pad, &reflect},
    {"reflection_pad2d", AS_GIVEN, pad, &reflect},
    {"reflection_pad3d", AS_GIVEN, pad, &reflect},
    {"repeat", AS_GIVEN, repeat, NULL},
    {"repeat_interleave", AS_GIVEN, repeat_each, NULL},
    {"replication_pad1d", AS_GIVEN, pad, &edge},
    {"replication_pad2d", AS_GIVEN, pad, &edge},
    {"replication_pad3d", AS_GIVEN, pad, &edge},
    {"roll", AS_GIVEN, roll, NULL},
    {"stack", NO_SELF, stack, NULL},
    {"tile", AS_GIVEN, repeat, NULL},
    {"tril", AS_GIVEN, triangle, &(const bool){false}},
    {"triu", AS_GIVEN, triangle, &(const bool){true}},
    {"vstack", NO_SELF, stack_at_least, &(const int){2}},
};

const TorchFamily torch_movement = {"aten.", rows, COUNT_OF(rows)};
