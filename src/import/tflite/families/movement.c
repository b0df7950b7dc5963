/* TFLite's operators that reshape, join, cut and pad. */
#include "import/inputs.h"
#include "import/tflite/layer.h"

/* An old file has the shape in the options instead. */
static Value *reshape(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    const Value *given = layer->inputs[1];
    FlatVector listed = flat_vector(layer->op->options, 0, DTYPE_I32);
    Shape shape = {0};
    if (given && given->shape.rank == 1)
        shape = tflite_shape(layer, 1, "the shape");
    else if (!(listed.count == 1 && !flat_at(listed, 0).i) &&
             ensure_rank_fits(builder, listed.count)) /* [0] was a scalar */
        for (; shape.rank < listed.count; shape.rank++)
            shape.dims[shape.rank] = sym_const(builder->pool, flat_at(listed, shape.rank).i);
    return rearrange_reshape(builder, layer->inputs[0], &shape, false);
}

static Value *squeeze(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    FlatVector listed = flat_vector(layer->op->options, 0, DTYPE_I32);
    Ints axes = {0};
    for (int i = 0; i < listed.count && !builder->failed; i++) {
        int axis = attribute_check_axis(builder, flat_at(listed, i).i, x->shape.rank);
        if (!ints_contain(&axes, axis))
            axes.at[axes.count++] = axis;
    }
    for (int axis = 0; axis < x->shape.rank && !listed.count; axis++) {
        Sym is_one = sym_eq(x->shape.dims[axis], sym_const(builder->pool, 1));
        if (!sym_is_const(is_one))
            inputs_need_sizes(builder, layer->scope->walk->needs, &x->shape, "which axes have the size 1");
        else if (sym_is(is_one, 1))
            axes.at[axes.count++] = axis;
    }
    return rearrange_squeeze(builder, x, &axes);
}

static Value *expand_dims(TfliteLayer *layer) {
    Value *x = layer->inputs[0];
    return rearrange_unsqueeze(layer->builder, x, &(Ints){1, {tflite_axis(layer, 1, x->shape.rank + 1)}});
}

static Value *transpose(TfliteLayer *layer) {
    Value *x = layer->inputs[0];
    Ints given = tflite_ints(layer, 1, "the permutation"), order = {0};
    attribute_check_length(layer->builder, "perm", given.count, x->shape.rank);
    for (int i = 0; i < given.count; i++)
        attribute_append_axis(layer->builder, "perm", given.at[i], x->shape.rank, &order);
    return build_transpose(layer->builder, x, &order);
}

static Value *concatenate(TfliteLayer *layer) {
    enum { AXIS, ACTIVATION };
    Builder *builder = layer->builder;
    int axis = attribute_check_axis(builder, tflite_int(layer, AXIS, 0), layer->inputs[0]->shape.rank);
    if (tflite_flag(layer, ACTIVATION))
        return refuse(builder, "unsupported-attribute",
                      "it has a fused activation, which TFLite itself does not apply");
    return build_concat(builder, layer->inputs, layer->input_count, axis);
}

static Value *pack(TfliteLayer *layer) {
    enum { AXIS = 1 };
    Builder *builder = layer->builder;
    int axis = attribute_check_axis(builder, tflite_int(layer, AXIS, 0), layer->inputs[0]->shape.rank + 1);
    for (int i = 0; i < layer->input_count; i++)
        if (ensure_rank(builder, layer->inputs[i], layer->inputs[layer->input_count - 1]->shape.rank, "each input"))
            layer->inputs[i] = rearrange_unsqueeze(builder, layer->inputs[i], &(Ints){1, {axis}});
    return builder->failed ? NULL : build_concat(builder, layer->inputs, layer->input_count, axis);
}

/* A part for each output. Without `sizes` they are equal. */
static Value **split_along(TfliteLayer *layer, Value *x, int axis, const Sym *sizes) {
    Builder *builder = layer->builder;
    int count = layer->op->outputs.count;
    Value **parts = ARENA_ARRAY(builder->context->arena, Value *, count);
    Sym start = sym_const(builder->pool, 0);
    for (int i = 0; i < count && !builder->failed; i++) {
        Sym size = sizes ? sizes[i] : sym_over(x->shape.dims[axis], count);
        parts[i] = build_slice_axis(builder, x, axis, start, size);
        start = sym_add(start, size);
    }
    return ENSURE(builder, sym_eq(start, x->shape.dims[axis]), "shape-mismatch",
                  "axis %d has the size %s, but its %d parts add up to %s", axis, sym_text(x->shape.dims[axis]), count,
                  sym_text(start))
               ? parts
               : NULL;
}

static Value *split(TfliteLayer *layer) {
    Value *x = layer->inputs[1];
    return tflite_yield_all(layer, split_along(layer, x, tflite_axis(layer, 0, x->shape.rank), NULL),
                            layer->op->outputs.count);
}

/* A size of -1 is what the others leave. */
static Value *split_by_sizes(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    int axis = tflite_axis(layer, 2, x->shape.rank), count = layer->op->outputs.count;
    const Sym *given = tflite_sizes_exactly(layer, 1, count, "the sizes");
    if (!given)
        return NULL;
    Sym zero = sym_const(builder->pool, 0), rest = x->shape.dims[axis],
        *sizes = ARENA_ARRAY(builder->context->arena, Sym, count);
    for (int i = 0; i < count; i++)
        rest = sym_sub(rest, sym_max(given[i], zero));
    for (int i = 0; i < count; i++)
        sizes[i] = sym_select(sym_lt(given[i], zero), rest, given[i]);
    return tflite_yield_all(layer, split_along(layer, x, axis, sizes), count);
}

static Value *unpack(TfliteLayer *layer) {
    enum { AXIS = 1 };
    Value *x = layer->inputs[0];
    int axis = attribute_check_axis(layer->builder, tflite_int(layer, AXIS, 0), x->shape.rank),
        count = layer->op->outputs.count;
    Value **parts = split_along(layer, x, axis, NULL);
    for (int i = 0; parts && i < count; i++)
        parts[i] = rearrange_squeeze(layer->builder, parts[i], &(Ints){1, {axis}});
    return tflite_yield_all(layer, parts, count);
}

static Value *slice(TfliteLayer *layer) {
    Value *x = layer->inputs[0];
    const Sym *begin = tflite_sizes_exactly(layer, 1, x->shape.rank, "the starts"),
              *sizes = tflite_sizes_exactly(layer, 2, x->shape.rank, "the sizes");
    if (!begin || !sizes)
        return NULL;
    SliceAttributes part = rearrange_whole(layer->builder->pool, &x->shape);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        part.starts.dims[axis] = begin[axis];
        /* -1 is the rest. A max, since a product of selects would be multiplied out. */
        Sym to_end = sym_const(layer->builder->pool, -1), rest = sym_sub(x->shape.dims[axis], begin[axis]);
        if (!ENSURE(layer->builder, sym_le(to_end, sizes[axis]), "invalid-value", "a size is below -1"))
            return NULL;
        part.sizes.dims[axis] = sym_max(sizes[axis], sym_mul(sym_eq(sizes[axis], to_end), rest));
    }
    return build_slice(layer->builder, x, &part);
}

/* NumPy's basic indexing. Each mask has a bit for each entry of the lists. */
static Value *strided_slice(TfliteLayer *layer) {
    enum { BEGIN_MASK, END_MASK, ELLIPSIS_MASK, NEW_AXIS_MASK, SHRINK_MASK, IS_OFFSET };
    Builder *builder = layer->builder;
    Pool *pool = builder->pool;
    Value *x = layer->inputs[0];
    Ints steps = tflite_ints(layer, 3, "the strides"), dropped = {0}, added = {0};
    const Sym *begin = tflite_sizes_exactly(layer, 1, steps.count, "the starts"),
              *end = tflite_sizes_exactly(layer, 2, steps.count, "the ends");
    uint64_t masks[SHRINK_MASK + 1];
    for (int i = 0; i < COUNT_OF(masks); i++)
        masks[i] = (uint64_t)tflite_int(layer, i, 0) & ((1U << steps.count) - 1);
    int skipped = x->shape.rank - steps.count + __builtin_popcountll(masks[ELLIPSIS_MASK] | masks[NEW_AXIS_MASK]);
    if (!begin || !end || skipped < 0 || __builtin_popcountll(masks[ELLIPSIS_MASK]) > 1 || ints_contain(&steps, 0))
        return refuse(builder, "invalid-attribute",
                      "it has a stride of 0, two ellipses, or more indices than the %d axes of its input",
                      x->shape.rank);
    SliceAttributes part = rearrange_whole(pool, &x->shape);
    for (int i = 0, axis = 0; i < steps.count && !builder->failed; i++) {
        int64_t beyond = steps.at[i] > 0 ? BEYOND_ANY_SIZE : -BEYOND_ANY_SIZE;
        if (masks[ELLIPSIS_MASK] >> i & 1) {
            axis += skipped;
        } else if (masks[NEW_AXIS_MASK] >> i & 1) {
            added.at[added.count] = axis - dropped.count + added.count;
            added.count++;
        } else if (masks[SHRINK_MASK] >> i & 1) {
            Sym index = masks[BEGIN_MASK] >> i & 1 ? sym_const(pool, 0) : begin[i];
            part.starts.dims[axis] =
                sym_select(sym_lt(index, sym_const(pool, 0)), sym_add(index, x->shape.dims[axis]), index);
            part.sizes.dims[axis] = sym_const(pool, 1);
            dropped.at[dropped.count++] = axis++;
        } else {
            Sym stop = tflite_flag(layer, IS_OFFSET) ? sym_add(begin[i], end[i]) : end[i];
            rearrange_slice_axis(builder, &part, axis++,
                                 masks[BEGIN_MASK] >> i & 1 ? sym_const(pool, steps.at[i] > 0 ? 0 : BEYOND_ANY_SIZE)
                                                            : begin[i],
                                 masks[END_MASK] >> i & 1 ? sym_const(pool, beyond) : stop, steps.at[i]);
        }
    }
    return rearrange_unsqueeze(builder, rearrange_squeeze(builder, build_slice(builder, x, &part), &dropped), &added);
}

static Value *reverse(TfliteLayer *layer) {
    Value *x = layer->inputs[0];
    Ints given = tflite_ints(layer, 1, "the axes"), axes = {0};
    for (int i = 0; i < given.count; i++)
        attribute_append_axis(layer->builder, "axis", given.at[i], x->shape.rank, &axes);
    for (int i = 0; i < axes.count; i++)
        x = rearrange_reverse(layer->builder, x, (int)axes.at[i]);
    return x;
}

/* Input `index` has a pair for each of `count` axes from `first` on. */
static PadAttributes read_pads(TfliteLayer *layer, int index, int first, int count) {
    Builder *builder = layer->builder;
    PadAttributes pads = rearrange_no_pads(builder->pool, layer->inputs[0]->shape.rank);
    const Sym *pairs = tflite_sizes_exactly(layer, index, 2 * count, "the paddings");
    for (int i = 0; pairs && i < count; i++) {
        Sym before = pairs[2 * i], after = pairs[2 * i + 1], zero = sym_const(builder->pool, 0);
        if (!ENSURE(builder, sym_le(zero, sym_min(before, after)), "invalid-attribute", "a padding is negative"))
            break;
        pads.before.dims[first + i] = sym_max(before, zero);
        pads.after.dims[first + i] = sym_max(after, zero);
    }
    return pads;
}

static Value *pad(TfliteLayer *layer) {
    Value *x = layer->inputs[0], *fill = layer->input_count > 2 ? layer->inputs[2] : NULL;
    PadAttributes pads = read_pads(layer, 1, 0, x->shape.rank);
    return rearrange_pad(layer->builder, x, fill ? broadcast_single(layer->builder, fill, 0, "the fill") : NULL, &pads);
}

static Value *mirror_pad(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    PadAttributes pads = read_pads(layer, 1, 0, x->shape.rank);
    pads.mode = PAD_REFLECT;
    return tflite_flag(layer, 0) ? rearrange_pad_symmetric(builder, x, &pads) : rearrange_pad(builder, x, NULL, &pads);
}

static Value *tile(TfliteLayer *layer) {
    Shape repeats = tflite_shape(layer, 1, "the multiples");
    return attribute_check_length(layer->builder, "multiples", repeats.rank, layer->inputs[0]->shape.rank)
               ? rearrange_tile(layer->builder, layer->inputs[0], &repeats)
               : NULL;
}

static Value *shuffle_depth(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    int64_t block = tflite_count(layer, 0, "block_size", 0);
    if (!ensure_rank(builder, layer->inputs[0], 4, "the input"))
        return NULL;
    Value *x = rearrange_move_axis(builder, layer->inputs[0], 3, 1);
    x = (*(const bool *)layer->detail ? rearrange_depth_to_space : rearrange_space_to_depth)(builder, x, block, true);
    return rearrange_move_axis(builder, x, 1, 3);
}

/* The batch and the spatial axes are [blocks..., batch] and [places...] on one side, and [batch] and [place, block]...
 * on the other. */
typedef struct Blocks {
    Ints sizes;
    int64_t product;
    Ints order; /* the transpose from the second to the first */
    PadAttributes pads;
} Blocks;

static bool read_blocks(TfliteLayer *layer, Blocks *blocks) {
    Builder *builder = layer->builder;
    const Value *x = layer->inputs[0];
    *blocks = (Blocks){.sizes = tflite_ints(layer, 1, "the block's shape"), .product = 1};
    int count = blocks->sizes.count;
    if (!ensure_rank_at_least(builder, x, count + 1, "the input") || !ensure_rank_fits(builder, x->shape.rank + count))
        return false;
    blocks->order = make_axes(0, x->shape.rank + count);
    blocks->order.at[count] = 0;
    for (int i = 0; i < count; i++) {
        blocks->product = attribute_check_size(
            builder, "block_shape",
            blocks->product * attribute_check_size(builder, "block_shape", blocks->sizes.at[i], 1), 1);
        blocks->order.at[i] = 2 + 2 * i;
        blocks->order.at[count + 1 + i] = 1 + 2 * i;
    }
    blocks->pads = read_pads(layer, 2, 1, count);
    return !builder->failed;
}

static Value *space_to_batch(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    Blocks blocks;
    Value *x = read_blocks(layer, &blocks) ? rearrange_pad(builder, layer->inputs[0], NULL, &blocks.pads) : NULL;
    if (!x)
        return NULL;
    Shape cut = {1, {x->shape.dims[0]}}, result = x->shape;
    result.dims[0] = sym_times(result.dims[0], blocks.product);
    for (int axis = 1; axis < result.rank; axis++) {
        bool is_spatial = axis <= blocks.sizes.count;
        cut.dims[cut.rank++] = result.dims[axis] =
            sym_over(result.dims[axis], is_spatial ? blocks.sizes.at[axis - 1] : 1);
        if (is_spatial)
            cut.dims[cut.rank++] = sym_const(builder->pool, blocks.sizes.at[axis - 1]);
    }
    return build_reshape(builder, build_transpose(builder, build_reshape(builder, x, &cut), &blocks.order), &result);
}

static Value *batch_to_space(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    Blocks blocks;
    if (!read_blocks(layer, &blocks))
        return NULL;
    Shape cut = shape_from_ints(builder->pool, blocks.sizes.at, blocks.sizes.count), result = x->shape;
    cut.dims[cut.rank++] = result.dims[0] = sym_over(result.dims[0], blocks.product);
    for (int axis = 1; axis < result.rank; axis++) {
        cut.dims[cut.rank++] = result.dims[axis];
        result.dims[axis] = sym_times(result.dims[axis], axis <= blocks.sizes.count ? blocks.sizes.at[axis - 1] : 1);
        blocks.pads.before.dims[axis] = sym_times(blocks.pads.before.dims[axis], -1);
        blocks.pads.after.dims[axis] = sym_times(blocks.pads.after.dims[axis], -1);
    }
    Ints order = ints_inverse(&blocks.order);
    x = build_reshape(builder, build_transpose(builder, build_reshape(builder, x, &cut), &order), &result);
    return x ? rearrange_pad(builder, x, NULL, &blocks.pads) : NULL;
}

static const bool to_space = true, to_depth = false;

static const TfliteRow rows[] = {
    {"BATCH_TO_SPACE_ND", 3, 3, TFLITE_MOVES, batch_to_space, NULL},
    {"CONCATENATION", 1, ANY_COUNT, TFLITE_MOVES, concatenate, NULL},
    {"DEPTH_TO_SPACE", 1, 1, TFLITE_MOVES, shuffle_depth, &to_space},
    {"EXPAND_DIMS", 2, 2, TFLITE_MOVES, expand_dims, NULL},
    {"MIRROR_PAD", 2, 2, TFLITE_MOVES, mirror_pad, NULL},
    {"PACK", 1, ANY_COUNT, TFLITE_MOVES, pack, NULL},
    {"PAD", 2, 3, 0, pad, NULL},
    {"PADV2", 2, 3, 0, pad, NULL},
    {"RESHAPE", 1, 2, TFLITE_MOVES, reshape, NULL},
    {"REVERSE_V2", 2, 2, TFLITE_MOVES, reverse, NULL},
    {"SLICE", 3, 3, TFLITE_MOVES, slice, NULL},
    {"SPACE_TO_BATCH_ND", 3, 3, 0, space_to_batch, NULL},
    {"SPACE_TO_DEPTH", 1, 1, TFLITE_MOVES, shuffle_depth, &to_depth},
    {"SPLIT", 2, 2, TFLITE_MOVES, split, NULL},
    {"SPLIT_V", 3, 3, TFLITE_MOVES, split_by_sizes, NULL},
    {"SQUEEZE", 1, 1, TFLITE_MOVES, squeeze, NULL},
    {"STRIDED_SLICE", 4, 4, TFLITE_MOVES, strided_slice, NULL},
    {"TILE", 2, 2, TFLITE_MOVES, tile, NULL},
    {"TRANSPOSE", 2, 2, TFLITE_MOVES, transpose, NULL},
    {"UNPACK", 1, 1, TFLITE_MOVES, unpack, NULL},
};

const TfliteFamily tflite_movement = {rows, COUNT_OF(rows)};
