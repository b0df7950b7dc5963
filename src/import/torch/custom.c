/* Translates the nodes of operators that the user supplies. Their first arguments are the declaration's inputs, and the
 * others, which go by name, become constant operands. */
#include "ops/custom/custom.h"

#include "import/torch/call.h"

#include <string.h>

static Value *list_constant(Call *call, const char *name, DType dtype) {
    Builder *builder = call->builder;
    Tensors numbers = call_tensors(call, name);
    Value **parts = ARENA_ARRAY(builder->context->arena, Value *, numbers.count);
    for (int i = 0; i < numbers.count; i++) {
        Value *number = numbers.at[i] ? tensor_read(builder, numbers.at[i])
                                      : refuse(builder, "invalid-model", "its argument '%s' holds None", name);
        parts[i] = broadcast_single(builder, build_cast(builder, number, dtype), 1, name);
    }
    return numbers.count ? build_concat(builder, parts, numbers.count, 0) : make_list(builder, dtype, 0, NULL);
}

static Value *attribute_constant(Call *call, const CustomAttribute *declared) {
    Builder *builder = call->builder;
    const Argument *given = call_argument(call, declared->name);
    DType dtype = declared->kind == CUSTOM_INT || declared->kind == CUSTOM_INTS ? DTYPE_I64 : DTYPE_F32;
    if (!declared->otherwise && !attribute_require(&call->attributes, declared->name))
        return NULL;
    if (!given)
        return build_constant(builder, dtype, &(Shape){0}, declared->otherwise);
    switch (declared->kind) {
    case CUSTOM_INT:
        return build_scalar(builder, dtype, 0, (Scalar){.i = attribute_int(&call->attributes, declared->name, 0)});
    case CUSTOM_FLOAT:
        return build_scalar(builder, dtype, 0, (Scalar){.f = attribute_float(&call->attributes, declared->name, 0)});
    case CUSTOM_STRING: {
        const char *text = attribute_string(&call->attributes, declared->name, "");
        return make_list(builder, DTYPE_U8, (int64_t)strlen(text) + 1, text);
    }
    case CUSTOM_TENSOR:
        return call_value(call, declared->name);
    default:
        return list_constant(call, declared->name, dtype);
    }
}

static Value *translate_custom(Call *call) {
    const Declaration *declared = call->detail;
    Arena *arena = call->builder->context->arena;
    if (call->argument_count < declared->inputs.count)
        return refuse(call->builder, "invalid-model", "it is declared with %d inputs, but has %d",
                      declared->inputs.count, call->argument_count);
    ValueList operands = {0};
    for (int i = 0; i < declared->inputs.count; i++)
        LIST_PUSH(arena, operands, call_value(call, call->arguments[i].name));
    for (int i = 0; i < declared->attributes.count; i++)
        LIST_PUSH(arena, operands, attribute_constant(call, &declared->attributes.at[i]));
    ValueList results = build_custom(call->builder, declared, &operands);
    for (int i = 0; i < results.count; i++)
        call_yield_value(call, results.at[i]);
    return NULL;
}

Status torch_bind_custom_operators(TorchImporter *importer) {
    Context *context = importer->builder.context;
    const GivenOperators *given = &importer->options->operators;
    for (int i = 0; i < given->count; i++) {
        Declaration *declared = ARENA_NEW(context->arena, Declaration);
        TRY(declaration_parse(context, given->at[i].declaration, declared));
        declared->source = given->at[i].source;
        TorchOperator row = {declared->name, NO_SELF, translate_custom, declared};
        map_put(&importer->operators, row.name, strlen(row.name), arena_copy(context->arena, &row, sizeof row));
    }
    return STATUS_OK;
}
