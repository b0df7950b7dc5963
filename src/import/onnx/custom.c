/* Translates the nodes of operators that the user supplies. Their attributes become constant operands. */
#include "ops/custom/custom.h"

#include "import/onnx/layer.h"

#include <string.h>

static Value *list_constant(Builder *builder, DType dtype, const void *data, int64_t count) {
    return build_constant(builder, dtype, &(Shape){1, {sym_const(builder->pool, count)}}, count ? data : "");
}

static Value *attribute_constant(Layer *layer, const CustomAttribute *declared) {
    static const OnnxAttributeType types[] = {ONNX_INT, ONNX_FLOAT, ONNX_INTS, ONNX_FLOATS, ONNX_STRING, ONNX_TENSOR};
    Builder *builder = layer->builder;
    if (!declared->otherwise)
        attribute_require(&layer->attributes, declared->name);
    const OnnxAttribute *given = layer_attribute(layer, declared->name, types[declared->kind]);
    if (builder->failed)
        return NULL;
    DType dtype = declared->kind == CUSTOM_INT || declared->kind == CUSTOM_INTS ? DTYPE_I64 : DTYPE_F32;
    if (!given)
        return build_constant(builder, dtype, &(Shape){0}, declared->otherwise);
    switch (declared->kind) {
    case CUSTOM_INT:
        return build_constant(builder, dtype, &(Shape){0}, &given->integer);
    case CUSTOM_FLOAT:
        return build_constant(builder, dtype, &(Shape){0}, &given->number);
    case CUSTOM_INTS:
        return list_constant(builder, dtype, given->integers.at, given->integers.count);
    case CUSTOM_FLOATS:
        return list_constant(builder, dtype, given->numbers.at, given->numbers.count);
    case CUSTOM_STRING:
        return list_constant(builder, DTYPE_U8, given->string, (int64_t)strlen(given->string) + 1);
    default:
        return onnx_constant(builder, &layer->importer->external, given->tensor);
    }
}

static Value *translate_custom(Layer *layer) {
    const Declaration *declared = layer->detail;
    Arena *arena = layer->builder->context->arena;
    ValueList operands = {0};
    for (int i = 0; i < layer->input_count; i++)
        LIST_PUSH(arena, operands, layer->inputs[i]);
    for (int i = 0; i < declared->attributes.count; i++)
        LIST_PUSH(arena, operands, attribute_constant(layer, &declared->attributes.at[i]));
    ValueList results = build_custom(layer->builder, declared, &operands);
    for (int i = 0; i < results.count; i++)
        layer_set_output(layer, i, results.at[i]);
    return layer->outputs[0];
}

Status onnx_bind_custom_operators(Importer *importer, const GivenOperators *given) {
    Context *context = importer->builder.context;
    for (int i = 0; i < given->count; i++) {
        Declaration *declared = ARENA_NEW(context->arena, Declaration);
        TRY(declaration_parse(context, given->at[i].declaration, declared));
        declared->source = given->at[i].source;
        int inputs = declared->inputs.count;
        Operator row = {declared->function, 1, inputs, inputs, declared->outputs.count, 0, translate_custom, declared};
        BoundOperator bound = {arena_copy(context->arena, &row, sizeof row), 1, .is_custom = true};
        map_put_string(&importer->operators, declared->name, arena_copy(context->arena, &bound, sizeof bound));
    }
    return STATUS_OK;
}
