/* ONNX's operators that rearrange elements without looking at them. */
#include "import/onnx/layer.h"
#include "layers/rearrange.h"

#include <inttypes.h>

static Value *identity(Layer *layer) {
    return layer->inputs[0];
}

static Value *reshape(Layer *layer) {
    Shape target = layer_shape(layer, layer_sizes(layer, "shape", 1, 5));
    return rearrange_reshape(layer->builder, layer->inputs[0], &target,
                             !attribute_flag(&layer->attributes, "allowzero", false));
}

static Value *flatten(Layer *layer) {
    int rank = layer->inputs[0]->shape.rank;
    int64_t axis = attribute_int(&layer->attributes, "axis", 1);
    return rearrange_flatten(layer->builder, layer->inputs[0],
                             axis == rank ? rank : attribute_check_axis(layer->builder, axis, rank));
}

static Value *squeeze(Layer *layer) {
    Value *x = layer->inputs[0];
    Sizes list = layer_known_sizes(layer, "axes", 1, 13);
    Ints axes = {0};
    if (list.count)
        axes = layer_axes(layer, list, x->shape.rank);
    for (int axis = 0; !list.count && axis < x->shape.rank; axis++) {
        Sym is_one = sym_eq(x->shape.dims[axis], sym_const(layer->builder->pool, 1));
        if (layer_need_static(layer, &(Shape){1, {is_one}}, "with no axes given, which sizes are 1") &&
            sym_is(is_one, 1))
            axes.at[axes.count++] = axis;
    }
    return rearrange_squeeze(layer->builder, x, &axes);
}

static Value *unsqueeze(Layer *layer) {
    Value *x = layer->inputs[0];
    Sizes list = layer_known_sizes(layer, "axes", 1, 13);
    if (!layer_check_count(layer, list, list.count) || !ensure_rank_fits(layer->builder, x->shape.rank + list.count))
        return NULL;
    Ints axes = layer_axes(layer, list, x->shape.rank + list.count);
    return rearrange_unsqueeze(layer->builder, x, &axes);
}

static Value *transpose(Layer *layer) {
    int rank = layer->inputs[0]->shape.rank;
    Sizes list = layer_list(layer, "perm");
    Ints permutation = {.count = rank};
    for (int axis = 0; axis < rank; axis++)
        permutation.at[axis] = rank - 1 - axis;
    if (list.present && layer_check_count(layer, list, rank))
        permutation = layer_axes(layer, list, rank);
    return build_transpose(layer->builder, layer->inputs[0], &permutation);
}

static Value *concat(Layer *layer) {
    if (layer->opset >= 4)
        attribute_require(&layer->attributes, "axis");
    /* Skips parts that are empty along the axis, since exporters often give them wrong sizes on the other axes. */
    int axis = attribute_axis(&layer->attributes, "axis", 1, layer->inputs[0]->shape.rank), count = 0;
    for (int i = 0; i < layer->input_count; i++) {
        const Shape *shape = &layer->inputs[i]->shape;
        bool only_one_left = !count && i == layer->input_count - 1;
        if (only_one_left || axis >= shape->rank || !sym_is(shape->dims[axis], 0))
            layer->inputs[count++] = layer->inputs[i];
    }
    return build_concat(layer->builder, layer->inputs, count, axis);
}

/* Equal parts; from opset 18 on, the last may be smaller. */
static Sizes equal_parts(Layer *layer, Sym size) {
    Builder *builder = layer->builder;
    int count = layer->output_count;
    Sym *parts = ARENA_ARRAY(builder->context->arena, Sym, count);
    for (int i = 0; i < count; i++)
        parts[i] = sym_ceil_div(size, sym_const(builder->pool, count));
    if (layer->opset >= 18) {
        if (attribute_int(&layer->attributes, "num_outputs", count) != count)
            refuse(builder, "invalid-attribute", "'num_outputs' is not %d, the number of its outputs", count);
        parts[count - 1] = sym_sub(size, sym_times(parts[0], count - 1));
    }
    return (Sizes){"split", true, count, parts};
}

static Value *split(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    int axis = attribute_axis(&layer->attributes, "axis", 0, x->shape.rank);
    Sizes parts = layer_sizes(layer, "split", 1, layer->input_count > 1 ? 1 : 13);
    if (builder->failed)
        return NULL;
    if (!parts.count)
        parts = equal_parts(layer, x->shape.dims[axis]);
    Sym start = sym_const(builder->pool, 0), total = start;
    for (int i = 0; i < parts.count; i++)
        total = sym_add(total, parts.at[i]);
    if (!layer_check_count(layer, parts, layer->output_count) ||
        !ENSURE(builder, sym_eq(total, x->shape.dims[axis]), "shape-mismatch",
                "axis %d of %s does not split into %d parts whose sizes add up to %s", axis,
                describe_shape(builder, &x->shape), parts.count, sym_text(total)))
        return NULL;
    for (int i = 0; i < parts.count; i++) {
        layer_set_output(layer, i, build_slice_axis(builder, x, axis, start, parts.at[i]));
        start = sym_add(start, parts.at[i]);
    }
    return layer->outputs[0];
}

static Value *slice(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    Sizes starts = layer_sizes(layer, "starts", 1, 10), ends = layer_sizes(layer, "ends", 2, 10);
    Sizes list = layer_known_sizes(layer, "axes", 3, 10), steps = layer_known_sizes(layer, "steps", 4, 1);
    Ints axes = layer_axes(layer, list, x->shape.rank);
    if (!list.present && starts.count < axes.count)
        axes.count = starts.count;
    if (!layer_check_count(layer, starts, axes.count) || !layer_check_count(layer, ends, axes.count) ||
        (steps.present && !layer_check_count(layer, steps, axes.count)))
        return NULL;
    SliceAttributes attributes = rearrange_whole(builder->pool, &x->shape);
    for (int i = 0; i < axes.count; i++) {
        int64_t step = steps.present ? steps.at[i]->value : 1;
        if (!step)
            return refuse(builder, "invalid-value", "the step on axis %" PRId64 " is 0", axes.at[i]);
        rearrange_slice_axis(builder, &attributes, (int)axes.at[i], starts.at[i], ends.at[i], step);
    }
    return build_slice(builder, x, &attributes);
}

static Value *pad(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *fill = layer_input(layer, 2);
    Sizes pads = layer_sizes(layer, layer->opset < 2 ? "paddings" : "pads", 1, 11);
    Ints axes = layer_axes(layer, layer_known_sizes(layer, "axes", 3, 1), x->shape.rank);
    PadAttributes attributes = rearrange_no_pads(builder->pool, x->shape.rank);
    attributes.mode = (PadMode)attribute_choice(
        &layer->attributes, "mode",
        (const char *const[]){
            [PAD_CONSTANT] = "constant", [PAD_EDGE] = "edge", [PAD_REFLECT] = "reflect", [PAD_WRAP] = "wrap", NULL});
    if (!layer_check_count(layer, pads, 2 * axes.count))
        return NULL;
    for (int i = 0; i < axes.count; i++) {
        attributes.before.dims[axes.at[i]] = pads.at[i];
        attributes.after.dims[axes.at[i]] = pads.at[axes.count + i];
    }
    if (layer->opset < 11)
        fill = build_number(builder, x, attribute_float(&layer->attributes, "value", 0));
    else if (fill)
        fill = shape_static_count(&fill->shape) ? broadcast_single(builder, fill, 0, "the constant value") : NULL;
    return rearrange_pad(builder, x, fill, &attributes);
}

static Value *center_crop_pad(Layer *layer) {
    Value *x = layer->inputs[0];
    Ints axes = layer_axes(layer, layer_list(layer, "axes"), x->shape.rank);
    Sizes sizes = layer_sizes(layer, "shape", 1, 1);
    if (!layer_check_count(layer, sizes, axes.count))
        return NULL;
    PadAttributes attributes = rearrange_no_pads(layer->builder->pool, x->shape.rank);
    for (int i = 0; i < axes.count; i++) {
        /* Half of the difference, rounded toward zero: an odd element is added or removed at the end. */
        Sym growth = sym_sub(sizes.at[i], x->shape.dims[axes.at[i]]);
        Sym before = sym_over(sym_add(growth, sym_lt(sizes.at[i], x->shape.dims[axes.at[i]])), 2);
        attributes.before.dims[axes.at[i]] = before;
        attributes.after.dims[axes.at[i]] = sym_sub(growth, before);
    }
    return rearrange_pad(layer->builder, x, NULL, &attributes);
}

static Value *expand(Layer *layer) {
    Shape shape = layer_shape(layer, layer_sizes(layer, "shape", 1, 1));
    return broadcast_expand(layer->builder, layer->inputs[0], &shape);
}

/* The first version took a count and one axis, both in the data's type. */
static Value *tile_one_axis(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    for (int i = 1; i < 3; i++)
        layer->inputs[i] = build_cast(builder, layer->inputs[i], DTYPE_I64);
    Sizes tiles = layer_sizes(layer, "tiles", 1, 1), axis = layer_known_sizes(layer, "axis", 2, 1);
    if (!layer_check_count(layer, tiles, 1) || !layer_check_count(layer, axis, 1))
        return NULL;
    Shape repeats = make_ones_shape(builder->pool, x->shape.rank);
    repeats.dims[attribute_check_axis(layer->builder, axis.at[0]->value, x->shape.rank)] = tiles.at[0];
    return rearrange_tile(builder, x, &repeats);
}

static Value *tile(Layer *layer) {
    Sizes list = layer_sizes(layer, "repeats", 1, 1);
    layer_check_count(layer, list, layer->inputs[0]->shape.rank);
    Shape repeats = layer_shape(layer, list);
    return rearrange_tile(layer->builder, layer->inputs[0], &repeats);
}

static Value *move_blocks(Layer *layer, Value *(*move)(Builder *builder, Value *x, int64_t block, bool blocks_first)) {
    attribute_require(&layer->attributes, "blocksize");
    bool blocks_first = !attribute_choice(&layer->attributes, "mode", (const char *const[]){"DCR", "CRD", NULL});
    return move(layer->builder, layer->inputs[0], attribute_int(&layer->attributes, "blocksize", 1), blocks_first);
}

static Value *depth_to_space(Layer *layer) {
    return move_blocks(layer, rearrange_depth_to_space);
}

static Value *space_to_depth(Layer *layer) {
    return move_blocks(layer, rearrange_space_to_depth);
}

static const Operator rows[] = {
    {"CenterCropPad", 18, 2, 2, 1, 0, center_crop_pad, NULL},
    {"Concat", 1, 1, MANY, 1, 0, concat, NULL},
    {"DepthToSpace", 1, 1, 1, 1, 0, depth_to_space, NULL},
    {"Expand", 8, 2, 2, 1, 0, expand, NULL},
    {"Flatten", 1, 1, 1, 1, 0, flatten, NULL},
    {"Identity", 1, 1, 1, 1, CONTAINERS, identity, NULL},
    {"Pad", 1, 1, 1, 1, 0, pad, NULL},
    {"Pad", 11, 2, 3, 1, 0, pad, NULL},
    {"Pad", 18, 2, 4, 1, 0, pad, NULL},
    {"Reshape", 1, 1, 1, 1, 0, reshape, NULL},
    {"Reshape", 5, 2, 2, 1, 0, reshape, NULL},
    {"Slice", 1, 1, 1, 1, 0, slice, NULL},
    {"Slice", 10, 3, 5, 1, 0, slice, NULL},
    {"SpaceToDepth", 1, 1, 1, 1, 0, space_to_depth, NULL},
    {"Split", 1, 1, 2, MANY, 0, split, NULL},
    {"Split", 2, 1, 1, MANY, 0, split, NULL},
    {"Split", 13, 1, 2, MANY, 0, split, NULL},
    {"Squeeze", 1, 1, 1, 1, 0, squeeze, NULL},
    {"Squeeze", 13, 1, 2, 1, 0, squeeze, NULL},
    {"Tile", 1, 3, 3, 1, 0, tile_one_axis, NULL},
    {"Tile", 6, 2, 2, 1, 0, tile, NULL},
    {"Transpose", 1, 1, 1, 1, 0, transpose, NULL},
    {"Unsqueeze", 1, 1, 1, 1, 0, unsqueeze, NULL},
    {"Unsqueeze", 13, 2, 2, 1, 0, unsqueeze, NULL},
};

const OperatorFamily onnx_movement = {"", rows, COUNT_OF(rows)};
