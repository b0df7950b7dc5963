/* The ONNX importer's entry points: from a file's bytes to a graph with its inputs and outputs. */
#include "import/explain/failure.h"
#include "import/inputs.h"
#include "import/onnx/initializers.h"
#include "import/onnx/operators.h"

static Status declare_input(Builder *builder, const OnnxInput *input, DeclaredInput *declared) {
    builder->location = location_create(builder->context->arena, input->name, "Input");
    if (input->unsupported)
        return builder_fail(builder, "unsupported-type", "it is %s, which is not supported", input->unsupported);
    declared->kind = input->kind;
    declared->dtype = onnx_dtype(builder, input->type, "it");
    if (!ensure_rank_fits(builder, input->dims.count))
        return STATUS_FAILED;
    declared->shape = (GivenShape){.input = input->name, .rank = input->has_shape ? input->dims.count : -1};
    for (int axis = 0; axis < input->dims.count; axis++)
        declared->shape.dims[axis] = input->dims.at[axis];
    return STATUS_OK;
}

/* An input that has an initializer is a weight, unless the user gives it a shape or a value. */
static Status declare_inputs(Builder *builder, const OnnxGraph *graph, const ImportOptions *options,
                             DeclaredInputs *inputs) {
    Arena *arena = builder->context->arena;
    Map weights = {.arena = arena}, seen = {.arena = arena};
    for (int i = 0; i < graph->initializers.count; i++)
        map_put_string(&weights, graph->initializers.at[i]->name, graph);
    for (int i = 0; i < graph->inputs.count; i++) {
        const char *name = graph->inputs.at[i].name;
        if (map_get_string(&weights, name) && !inputs_given_shape(options, name) &&
            !inputs_given_constant(options, name))
            continue;
        DeclaredInput declared = {0};
        TRY(declare_input(builder, &graph->inputs.at[i], &declared));
        if (map_get_string(&seen, name))
            return builder_fail(builder, "invalid-model", "two inputs have this name");
        map_put_string(&seen, name, name);
        LIST_PUSH(arena, *inputs, declared);
    }
    return STATUS_OK;
}

static const char *model_name(const ImportOptions *options) {
    return options->name ? options->name : "the model";
}

Status import_onnx_inputs(Context *context, Span file, const ImportOptions *options, DeclaredInputs *inputs) {
    OnnxModel model;
    TRY(onnx_decode(context, file, model_name(options), &model));
    Builder builder = builder_create(context, NULL);
    *inputs = (DeclaredInputs){0};
    return declare_inputs(&builder, model.graph, options, inputs);
}

typedef struct Stopped {
    Importer *importer;
    Walk *walk;
} Stopped;

static bool resume_walk(void *data, Map *lost) {
    Importer *importer = ((Stopped *)data)->importer;
    Walk *walk = ((Stopped *)data)->walk;
    Builder *builder = &importer->builder;
    if (walk->done || walk->at.after || !walk->at.next)
        return false;
    const OnnxNames *outputs = &walk->at.graph->nodes.at[walk->at.next - 1].outputs;
    for (int i = 0; i < outputs->count; i++)
        map_put_string(lost, outputs->at[i], lost);
    *builder = builder_create(builder->context, walk->at.scope->region);
    builder->pool->overflowed = importer->ranks_differ = false;
    return onnx_walk(importer, walk) != STATUS_OK;
}

static Status translate_graph(Importer *importer, const ImportOptions *options, Graph *graph) {
    Builder *builder = &importer->builder;
    Context *context = builder->context;
    const OnnxGraph *source = importer->model.graph;
    DeclaredInputs declared = {0};
    TRY(declare_inputs(builder, source, options, &declared));
    Value **inputs = ARENA_ARRAY(context->arena, Value *, declared.count);
    TRY(inputs_build(builder, &declared, options, importer->needs, inputs));
    Walk walk = {.at = onnx_graph_start(importer, source, NULL)};
    for (int i = 0; i < declared.count; i++)
        map_put_string(&walk.at.scope->values, declared.at[i].shape.input, inputs[i]);
    if (onnx_walk(importer, &walk) != STATUS_OK) {
        failure_report((FailedWalk){builder, resume_walk, &(Stopped){importer, &walk}}, options, importer->needs);
        inputs_explain_failure(context, &declared, options);
        return STATUS_FAILED;
    }
    for (int i = 0; i < source->outputs.count; i++)
        graph_add_output(context, graph, source->outputs.at[i], walk.results.at[i]);
    return STATUS_OK;
}

Status import_onnx(Context *context, Span file, const ImportOptions *options, Graph **graph, ImportNeeds *needs) {
    Graph *result = graph_create(context);
    ImportNeeds unwanted = {0};
    Importer importer = {.builder = builder_create(context, result->body),
                         .external = external_data_create(context->arena, options->folder, &options->external),
                         .edit = options->edit,
                         .needs = needs ? needs : &unwanted};
    *importer.needs = (ImportNeeds){0};
    TRY(onnx_decode(context, file, model_name(options), &importer.model));
    if (!importer.model.graph->outputs.count)
        return diagnose(&context->diagnostic, "invalid-model", "the graph of '%s' has no outputs", model_name(options));
    onnx_replace_initializers(context->arena, importer.model.graph, options);
    TRY(onnx_expand_functions(context, &importer.model));
    TRY(onnx_sort(context, importer.model.graph));
    TRY(onnx_bind_operators(&importer, &options->operators));
    TRY(translate_graph(&importer, options, result));
    *graph = result;
    return STATUS_OK;
}
