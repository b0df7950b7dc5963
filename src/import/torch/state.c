/* Loads a program's weights, and makes states of those that it changes. */
#include "import/torch/importer.h"
#include "ops/constant.h"

#include <string.h>

static const void *unless_zeros(const Value *constant, const uint8_t *data) {
    for (int64_t i = dtype_bytes(constant->dtype, shape_static_count(&constant->shape)); i-- > 0;)
        if (data[i])
            return data;
    return NULL;
}

static bool is_taken(const Region *body, const char *name) {
    for (int i = 0; i < body->parameters.count; i++)
        if (body->parameters.at[i]->name && !strcmp(body->parameters.at[i]->name, name))
            return true;
    return false;
}

void torch_name_state(Builder *builder, Value *parameter, const char *name) {
    while (is_taken(builder->region, name))
        name = arena_format(builder->context->arena, "%s_state", name);
    parameter->name = name;
}

static void make_state(Builder *builder, TorchWeight *weight) {
    Tensor *tensor = weight->tensor;
    const Value *constant = tensor->value;
    if (!constant->constant_depth) { /* it repeats its elements */
        tensor_refuse_state(builder, tensor->stored_as);
        return;
    }
    weight->initial = unless_zeros(constant, constant_data(builder->pool, constant));
    weight->parameter = tensor->value =
        region_add_parameter(builder->context, builder->region, constant->dtype, &constant->shape);
    torch_name_state(builder, weight->parameter, tensor->stored_as);
}

/* A weight may be stored in a narrower float type than the graph takes it in. */
void torch_load_weight(TorchImporter *importer, Tensor *tensor, const json_t *description) {
    Builder *builder = &importer->builder;
    Value *imaginary = NULL;
    const void *replacement = map_get_string(&importer->options->replacements, tensor->stored_as);
    tensor->value = program_weight(builder, &importer->program, tensor->stored_as, replacement, &imaginary);
    if (tensor->value && dtype_is_half(tensor->value->dtype) && !imaginary && description)
        tensor->value = build_cast(builder, tensor->value, program_dtype(builder, description, "it"));
    for (int i = 0; i < 2 && imaginary && !builder->failed; i++) {
        tensor->parts[i] = tensor_create(builder, i ? imaginary : tensor->value);
        tensor->parts[i]->stored_as = tensor->stored_as;
    }
    if (builder->failed || !tensor->value)
        return;
    TorchWeight weight = {.tensor = tensor};
    if (map_get_string(&importer->changed, tensor->stored_as))
        make_state(builder, &weight);
    LIST_PUSH(builder->context->arena, importer->weights, weight);
}

void torch_set_next_value(TorchImporter *importer, const char *name, Value *value) {
    for (TorchWeight *weight = importer->weights.at; weight < importer->weights.at + importer->weights.count;
         weight++) {
        if (strcmp(weight->tensor->stored_as, name) != 0)
            continue;
        if (!weight->tensor->may_be_state || weight->tensor->parts[0])
            break;
        weight->tensor->is_written = true;
        weight->next = value;
        return;
    }
    tensor_refuse_state(&importer->builder, name);
}

bool torch_find_changed(TorchImporter *importer) {
    size_t known = importer->changed.count;
    for (int i = 0; i < importer->weights.count; i++) {
        const Tensor *tensor = importer->weights.at[i].tensor;
        if (tensor->is_written && tensor->may_be_state)
            map_put_string(&importer->changed, tensor->stored_as, tensor);
    }
    return importer->changed.count > known;
}

static bool shares_memory(const TorchImporter *importer, const Tensor *tensor) {
    const char *storage = program_storage_name(&importer->program, tensor->stored_as);
    for (int i = 0; i < importer->weights.count; i++) {
        const Tensor *other = importer->weights.at[i].tensor;
        if (other != tensor && !strcmp(storage, program_storage_name(&importer->program, other->stored_as)))
            return true;
    }
    return false;
}

Status torch_add_states(TorchImporter *importer, Graph *graph) {
    Builder *builder = &importer->builder;
    for (int i = 0; i < importer->weights.count && !builder->failed; i++) {
        const TorchWeight *weight = &importer->weights.at[i];
        Value *parameter = weight->parameter;
        if (!parameter)
            continue;
        builder->location = location_create(builder->context->arena, parameter->name, "Output");
        if (shares_memory(importer, weight->tensor))
            tensor_refuse_state(builder, parameter->name);
        Value *next = build_cast(builder, weight->next ? weight->next : weight->tensor->value, parameter->dtype);
        next = broadcast_fit(builder, next, &parameter->shape, "its new value");
        next = build_broadcast(builder, next, &parameter->shape);
        if (next)
            graph_add_state(builder->context, graph, parameter, next, weight->initial);
    }
    return builder_status(builder);
}
