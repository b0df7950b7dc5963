/* ONNX's operators that choose elements by their values. */
#include "import/onnx/layer.h"
#include "layers/addressing.h"
#include "layers/rearrange.h"
#include "layers/selection.h"

static Value *top_k(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    int axis = attribute_axis(&layer->attributes, "axis", -1, x->shape.rank);
    bool largest = layer->opset < 11 || attribute_flag(&layer->attributes, "largest", true);
    if (layer->opset >= 11)
        attribute_flag(&layer->attributes, "sorted", true); /* if it is not set, any order will do */
    Sym k = layer->opset >= 10 ? layer_size(layer, "k", 1)
            : attribute_require(&layer->attributes, "k")
                ? sym_const(builder->pool, attribute_int(&layer->attributes, "k", 0))
                : NULL;
    if (builder->failed)
        return NULL;
    Value *indices = selection_top(builder, x, axis, k, largest);
    layer_set_output(layer, 1, indices);
    return build_gather(builder, &op_gather_elements, x, indices, axis);
}

static Value *nonzero(Layer *layer) {
    Builder *builder = layer->builder;
    const Shape *shape = &layer->inputs[0]->shape;
    Value *offsets = broadcast_place(builder, selection_nonzero(builder, layer->inputs[0]), 1, 2);
    if (!shape->rank)
        return build_slice_axis(builder, offsets, 0, sym_const(builder->pool, 0), sym_const(builder->pool, 0));
    Value *coordinates[MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++)
        coordinates[axis] = address_coordinate(builder, offsets, shape, axis);
    return build_concat(builder, coordinates, shape->rank, 0);
}

/* The first input, which is flattened if the layer names no axis. */
static Value *input_along_axis(Layer *layer, int *axis) {
    Value *x = layer->inputs[0];
    *axis = layer_has(layer, "axis") ? attribute_axis(&layer->attributes, "axis", 0, x->shape.rank) : 0;
    return layer_has(layer, "axis") ? x : address_merge_leading(layer->builder, x, x->shape.rank);
}

static Value *compress(Layer *layer) {
    Builder *builder = layer->builder;
    int axis;
    Value *x = input_along_axis(layer, &axis), *condition = layer->inputs[1];
    if (condition->dtype != DTYPE_BOOL || condition->shape.rank != 1)
        return refuse(builder, "type-mismatch", "the condition must be a list of bools, but is %s",
                      describe_type(builder, condition));
    return build_gather(builder, &op_gather, x, selection_nonzero(builder, condition), axis);
}

static Value *unique(Layer *layer) {
    int axis;
    Value *x = input_along_axis(layer, &axis);
    Groups groups = selection_unique(layer->builder, x, axis, attribute_flag(&layer->attributes, "sorted", true));
    layer_set_output(layer, 1, groups.firsts);
    layer_set_output(layer, 2, groups.of_slices);
    layer_set_output(layer, 3, groups.sizes);
    return build_gather(layer->builder, &op_gather, x, groups.firsts, axis);
}

static Value *overlap_limit(Layer *layer) {
    Builder *builder = layer->builder;
    if (!layer_input(layer, 3))
        return build_scalar(builder, DTYPE_F32, 0, (Scalar){.f = 0});
    Value *limit = broadcast_single(builder, layer->inputs[3], 0, "the IoU threshold");
    const Sym *valid =
        build_elements(builder, build_binary(builder, &op_eq, broadcast_clip(builder, limit, 0, 1), limit));
    return ENSURE(builder, valid[0], "invalid-value", "the IoU threshold must be from 0 to 1") ? limit : NULL;
}

static Value *nms(Layer *layer) {
    Builder *builder = layer->builder;
    NmsOptions options = {attribute_flag(&layer->attributes, "center_point_box", false), sym_const(builder->pool, 0),
                          overlap_limit(layer), NULL};
    if (layer_input(layer, 2))
        options.most = layer_size(layer, "max_output_boxes_per_class", 2);
    if (layer_input(layer, 4))
        options.score_limit = broadcast_single(builder, layer->inputs[4], 0, "the score threshold");
    return selection_nms(builder, layer->inputs[0], layer->inputs[1], &options);
}

static const Operator rows[] = {
    {"Compress", 9, 2, 2, 1, 0, compress, NULL}, {"NonMaxSuppression", 10, 2, 5, 1, FLOATS | WIDENED, nms, NULL},
    {"NonZero", 9, 1, 1, 1, 0, nonzero, NULL},   {"TopK", 1, 1, 1, 2, NUMBERS, top_k, NULL},
    {"TopK", 10, 2, 2, 2, NUMBERS, top_k, NULL}, {"Unique", 11, 1, 1, 4, 0, unique, NULL},
};

const OperatorFamily onnx_selections = {"", rows, COUNT_OF(rows)};
