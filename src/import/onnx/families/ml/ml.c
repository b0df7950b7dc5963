/* The attributes, inputs and scores that the operators of ai.onnx.ml share. */
#include "import/onnx/families/ml/ml.h"

#include "layers/rearrange.h"
#include "layers/statistics.h"
#include "layers/strings.h"

#include <math.h>

Value *ml_list(Layer *layer, const char *name, OnnxAttributeType type) {
    Builder *builder = layer->builder;
    const OnnxAttribute *list = attribute_require(&layer->attributes, name) ? layer_attribute(layer, name, type) : NULL;
    if (!list)
        return NULL;
    int count = type == ONNX_STRINGS ? list->strings.count
                : type == ONNX_INTS  ? list->integers.count
                                     : list->numbers.count;
    Shape shape = {1, {sym_const(builder->pool, count)}};
    if (type == ONNX_STRINGS)
        return strings_from_texts(builder, &shape, list->strings.at);
    if (type == ONNX_INTS)
        return build_constant(builder, DTYPE_I64, &shape, list->integers.at);
    return build_constant(builder, DTYPE_F32, &shape, list->numbers.at);
}

Value *ml_tensor(Layer *layer, const char *name) {
    const OnnxAttribute *attribute =
        attribute_require(&layer->attributes, name) ? layer_attribute(layer, name, ONNX_TENSOR) : NULL;
    Value *tensor = attribute ? onnx_constant(layer->builder, &layer->importer->external, attribute->tensor) : NULL;
    return strings_flatten(layer->builder, tensor);
}

Value *ml_reals(Layer *layer, const char *name) {
    const char *other = arena_format(layer->builder->context->arena, "%s_as_tensor", name);
    Value *list = layer_has(layer, name)    ? ml_list(layer, name, ONNX_FLOATS)
                  : layer_has(layer, other) ? ml_tensor(layer, other)
                                            : NULL;
    if (list && !dtype_is_float(list->dtype))
        return refuse(layer->builder, "invalid-attribute", "the attribute '%s' must hold floats", other);
    return list && shape_static_count(&list->shape) ? list : NULL;
}

Value *ml_rows(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    x = x->shape.rank == 1 ? broadcast_with_rank(builder, x, 2) : x;
    return x && ensure_rank(builder, x, 2, "the input")
               ? build_cast(builder, x, x->dtype == DTYPE_F64 ? DTYPE_F64 : DTYPE_F32)
               : NULL;
}

PostTransform ml_read_transform(Layer *layer) {
    static const char *const names[] = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", NULL};
    return (PostTransform)attribute_supported_choice(&layer->attributes, "post_transform", names);
}

Value *ml_transform(Builder *builder, Value *scores, PostTransform transform) {
    switch (transform) {
    case POST_NONE:
        return scores;
    case POST_SOFTMAX:
        return statistics_softmax(builder, scores, 1);
    case POST_LOGISTIC:
        return build_unary(builder, &op_sigmoid, scores);
    case POST_SOFTMAX_ZERO: {
        Value *is_zero = broadcast_with_number(builder, &op_eq, scores, 0);
        return statistics_softmax(
            builder, broadcast_where(builder, is_zero, build_number(builder, scores, -INFINITY), scores), 1);
    }
    }
    return NULL;
}

Value *ml_labels(Layer *layer, const char *integers_name) {
    const OnnxAttribute *strings = layer_attribute(layer, "classlabels_strings", ONNX_STRINGS);
    if (!strings || !strings->strings.count)
        return ml_list(layer, integers_name, ONNX_INTS);
    layer_attribute(layer, integers_name, ONNX_INTS);
    return ml_list(layer, "classlabels_strings", ONNX_STRINGS);
}

Value *ml_classify(Layer *layer, Value *scores, Value *labels, bool is_probability) {
    Builder *builder = layer->builder;
    PostTransform transform = ml_read_transform(layer);
    scores = build_cast(builder, scores, DTYPE_F32);
    if (!scores || !labels)
        return NULL;
    if (sym_is(scores->shape.dims[1], 1) && sym_is(labels->shape.dims[0], 2)) {
        if (transform != POST_NONE && transform != POST_LOGISTIC)
            return refuse(builder, "unsupported-attribute",
                          "ONNX does not define the softmax of one score for two classes");
        Value *first =
            broadcast_sub(builder, build_number(builder, scores, is_probability && transform == POST_NONE), scores);
        scores = build_concat(builder, (Value *[]){first, scores}, 2, 1);
    }
    if (!ensure_per_channel(builder, labels, (ValueAxis){scores, 1}, "the labels"))
        return NULL;
    layer_set_output(layer, 1, ml_transform(builder, scores, transform));
    Value *best = statistics_extreme_index(builder, scores, REDUCE_MAX, 1, false);
    return build_gather(builder, &op_gather, labels, rearrange_squeeze(builder, best, &(Ints){1, {1}}), 0);
}
