/* Reads the inputs and options of a TFLite operator. */
#include "import/tflite/layer.h"

#include "import/inputs.h"
#include "layers/activation.h"

const Location *tflite_location(Arena *arena, const TfliteOperator *op) {
    return location_create(arena, op->outputs.count ? op->outputs.at[0]->name : op->name, op->name);
}

int64_t tflite_int(TfliteLayer *layer, int slot, int64_t otherwise) {
    return flat_int(layer->op->options, slot, DTYPE_I32, otherwise);
}

int tflite_flag(TfliteLayer *layer, int slot) {
    return (int)flat_int(layer->op->options, slot, DTYPE_U8, 0);
}

double tflite_float(TfliteLayer *layer, int slot) {
    return flat_float(layer->op->options, slot);
}

int64_t tflite_count(TfliteLayer *layer, int slot, const char *name, int64_t otherwise) {
    return attribute_check_size(layer->builder, name, tflite_int(layer, slot, otherwise), 1);
}

Value *tflite_activate(Builder *builder, Value *x, int activation) {
    enum { NONE, RELU, RELU_N1_TO_1, RELU6, TANH };
    switch (activation) {
    case NONE:
        return x;
    case RELU:
        return activation_relu(builder, x);
    case RELU_N1_TO_1:
        return broadcast_clip(builder, x, -1, 1);
    case RELU6:
        return broadcast_clip(builder, x, 0, 6);
    case TANH:
        return build_unary(builder, &op_tanh, x);
    default:
        return refuse(builder, "unsupported-attribute", "its fused activation is number %d, which Tenon lacks",
                      activation);
    }
}

TfliteSizes tflite_sizes(TfliteLayer *layer, int index, int most, const char *what) {
    Builder *builder = layer->builder;
    Value *list = layer->inputs[index];
    if (!ensure_integer(builder, list, what))
        return (TfliteSizes){0};
    int64_t count = shape_static_count(&list->shape);
    if (count < 0)
        inputs_need_sizes(builder, layer->scope->walk->needs, &list->shape, what);
    else if (count > most)
        refuse(builder, "rank-mismatch", "%s may have %d entries at most, but is %s", what, most,
               describe_type(builder, list));
    const Sym *elements = builder->failed || !count ? NULL : build_elements(builder, list);
    return (TfliteSizes){elements ? (int)count : 0, elements};
}

const Sym *tflite_sizes_exactly(TfliteLayer *layer, int index, int count, const char *what) {
    static const Sym none[1];
    TfliteSizes sizes = tflite_sizes(layer, index, MAX_SYMBOLIC_ELEMENTS, what);
    if (sizes.count != count)
        refuse(layer->builder, "rank-mismatch", "%s must have %d entries, not %d", what, count, sizes.count);
    return layer->builder->failed ? NULL : count ? sizes.at : none;
}

Shape tflite_shape(TfliteLayer *layer, int index, const char *what) {
    TfliteSizes sizes = tflite_sizes(layer, index, MAX_RANK, what);
    Shape shape = {.rank = sizes.count};
    for (int axis = 0; axis < sizes.count; axis++)
        shape.dims[axis] = sizes.at[axis];
    return shape;
}

Ints tflite_ints(TfliteLayer *layer, int index, const char *what) {
    Shape sizes = tflite_shape(layer, index, what);
    Ints ints = {0};
    for (; ints.count < sizes.rank; ints.count++) {
        if (!sym_is_const(sizes.dims[ints.count])) {
            inputs_need_value(layer->builder, layer->scope->walk->needs, layer->inputs[index], what);
            return (Ints){0};
        }
        ints.at[ints.count] = sizes.dims[ints.count]->value;
    }
    return ints;
}

int tflite_axis(TfliteLayer *layer, int index, int rank) {
    Ints axes = tflite_ints(layer, index, "the axis");
    attribute_check_length(layer->builder, "axis", axes.count, 1);
    return attribute_check_axis(layer->builder, axes.at[0], rank);
}

Value *tflite_indices(TfliteLayer *layer, int index) {
    Value *indices = layer->inputs[index];
    return ensure_integer(layer->builder, indices, "the indices") ? build_cast(layer->builder, indices, DTYPE_I64)
                                                                  : NULL;
}

DType tflite_output_type(TfliteLayer *layer, int index) {
    const TfliteTensors *outputs = &layer->op->outputs;
    /* The walk reports a missing or unusable output. */
    return index < outputs->count && outputs->at[index]->dtype ? outputs->at[index]->dtype : DTYPE_I32;
}

void tflite_yield(TfliteLayer *layer, Value *value) {
    LIST_PUSH(layer->builder->context->arena, layer->later_outputs, value);
}

Value *tflite_yield_all(TfliteLayer *layer, Value *const *values, int count) {
    for (int i = 1; values && i < count; i++)
        tflite_yield(layer, values[i]);
    return values && count ? values[0] : NULL;
}
