/* The TFLite importer's entry points. */
#include "import/explain/failure.h"
#include "import/inputs.h"
#include "import/missing.h"
#include "import/tflite/layer.h"
#include "import/tflite/tflite.h"
#include "import/weights.h"

#include <string.h>

bool is_tflite(Span file) {
    enum { IDENTIFIER_AT = 4, LENGTH = 4 };
    return file.size >= IDENTIFIER_AT + LENGTH && !memcmp(file.data + IDENTIFIER_AT, "TFL3", LENGTH);
}

static Status declare_inputs(Context *context, const TfliteModel *model, DeclaredInputs *inputs) {
    for (int i = 0; i < model->entry->inputs.count; i++) {
        const TfliteTensor *tensor = model->entry->inputs.at[i];
        if (tensor->refusal || !tensor->dtype)
            return diagnose(&context->diagnostic, "unsupported-type", "input '%s' %s", model->input_names[i],
                            tensor->refusal ? tensor->refusal : "is a resource");
        DeclaredInput input = {KIND_TENSOR, tensor->dtype, {model->input_names[i], tensor->shape.count, {{0}}}};
        for (int axis = 0; axis < tensor->shape.count; axis++) {
            bool is_dynamic = tensor->signature.count == tensor->shape.count && flat_at(tensor->signature, axis).i < 0;
            input.shape.dims[axis].size = is_dynamic || tensor->shape.at[axis] < 0 ? -1 : tensor->shape.at[axis];
        }
        LIST_PUSH(context->arena, *inputs, input);
    }
    return STATUS_OK;
}

/* Only in the subgraphs that the entry needs: another signature may train the model. */
static Status check_operators(TfliteWalk *walk) {
    Arena *arena = walk->builder.context->arena;
    MissingOperators missing = {.by_name.arena = arena};
    LIST(TfliteSubgraph *) reached = {0};
    LIST_PUSH(arena, reached, walk->model.entry);
    walk->model.entry->is_reached = true;
    for (int i = 0; i < reached.count; i++) {
        for (int k = 0; k < reached.at[i]->operators.count; k++) {
            const TfliteOperator *op = &reached.at[i]->operators.at[k];
            if (!op->row)
                missing_add(&missing, op->name, op);
            TfliteSubgraph *callee;
            for (int index = 0; (callee = tflite_callee(&walk->model, op, index)); index++) {
                if (!callee->is_reached)
                    LIST_PUSH(arena, reached, callee);
                callee->is_reached = true;
            }
        }
    }
    if (!missing.list.count)
        return STATUS_OK;
    walk->builder.location = tflite_location(arena, missing.list.at[0]->first_node);
    return missing_report(&walk->builder, &missing,
                          "convert the model again with only TFLITE_BUILTINS, or convert the original to ONNX");
}

static bool resume_walk(void *data, Map *lost) {
    TfliteScope *scope = data;
    Builder *builder = &scope->walk->builder;
    const TfliteOperator *failed = &scope->subgraph->operators.at[scope->next - 1];
    for (int i = 0; i < failed->outputs.count; i++)
        map_put_string(lost, failed->outputs.at[i]->name, lost);
    *builder = builder_create(builder->context, scope->walk->graph->body);
    builder->pool->overflowed = false;
    return tflite_walk(scope) != STATUS_OK;
}

static Status add_outputs(TfliteScope *scope) {
    TfliteWalk *walk = scope->walk;
    Builder *builder = &walk->builder;
    if (!scope->subgraph->outputs.count)
        return diagnose(&builder->context->diagnostic, "unsupported-output", "'%s' has no outputs",
                        walk->options->name);
    for (int i = 0; i < scope->subgraph->outputs.count; i++) {
        builder->location = location_create(builder->context->arena, walk->model.output_names[i], "Output");
        Value *value = tflite_value(scope, scope->subgraph->outputs.at[i]);
        TRY(builder_status(builder));
        graph_add_output(builder->context, walk->graph, walk->model.output_names[i], value);
    }
    return STATUS_OK;
}

Status import_tflite_inputs(Context *context, Span file, const ImportOptions *options, DeclaredInputs *inputs) {
    TfliteModel model;
    TRY(tflite_read_model(context, file, options->name, options->signature, &model));
    return declare_inputs(context, &model, inputs);
}

Status import_tflite_weights(Context *context, Span file, const ImportOptions *options, NamedWeights *weights) {
    TfliteModel model;
    TRY(tflite_read_model(context, file, options->name, options->signature, &model));
    for (int i = 0; i < model.entry->tensors.count; i++) {
        TfliteTensor *tensor = model.entry->tensors.at[i];
        if (tflite_is_constant(tensor) && tflite_elements(context->arena, tensor))
            named_weights_add(context->arena, weights, tensor->name, tensor->dtype, &tensor->shape, tensor->dense);
    }
    return STATUS_OK;
}

Status import_tflite(Context *context, Span file, const ImportOptions *options, Graph **graph, ImportNeeds *needs) {
    Graph *result = graph_create(context);
    TfliteWalk walk = {builder_create(context, result->body), options, needs, .graph = result,
                       .resources.arena = context->arena};
    DeclaredInputs declared = {0};
    TRY(tflite_read_model(context, file, options->name, options->signature, &walk.model));
    TRY(check_operators(&walk));
    TRY(declare_inputs(context, &walk.model, &declared));
    Value **inputs = ARENA_ARRAY(context->arena, Value *, declared.count);
    TRY(inputs_build(&walk.builder, &declared, options, needs, inputs));
    tflite_find_assignments(&walk);
    TfliteScope scope = tflite_enter(&walk, walk.model.entry, inputs);
    if (tflite_walk(&scope) != STATUS_OK) {
        bool can_go_on = !walk.model.file.is_damaged && walk.expanded <= MAX_EXPANDED_NODES;
        failure_report((FailedWalk){&walk.builder, can_go_on ? resume_walk : NULL, &scope}, options, needs);
        inputs_explain_failure(context, &declared, options);
        return STATUS_FAILED;
    }
    TRY(add_outputs(&scope));
    tflite_add_states(&walk);
    *graph = result;
    return STATUS_OK;
}
