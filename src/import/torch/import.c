/* The PyTorch importer's entry points: from a .pt2 archive to a graph with its inputs and outputs. */
#include "import/explain/failure.h"
#include "import/inputs.h"
#include "import/torch/operators.h"

static Status start(Context *context, Span file, const ImportOptions *options, TorchImporter *importer) {
    Map empty = {.arena = context->arena};
    *importer = (TorchImporter){builder_create(context, NULL),
                                .options = options,
                                .operators = empty,
                                .symbols = empty,
                                .sources = empty,
                                .waived = empty,
                                .changed = empty};
    return program_open(context, file, options->name ? options->name : "the model", &importer->program);
}

Status import_torch_inputs(Context *context, Span file, const ImportOptions *options, DeclaredInputs *inputs) {
    TorchImporter importer;
    TRY(start(context, file, options, &importer));
    TRY(torch_declare_inputs(&importer, inputs));
    inputs->count -= torch_count_growing_states(&importer);
    return STATUS_OK;
}

typedef struct Stopped {
    TorchImporter *importer;
    TorchWalk *walk;
    Region *body;
} Stopped;

static bool resume_walk(void *data, Map *lost) {
    const Stopped *stopped = data;
    Builder *builder = &stopped->importer->builder;
    const json_t *failed = json_array_get(json_object_get(stopped->walk->graph, "nodes"), stopped->walk->next - 1);
    Names names = torch_result_names(builder->context->arena, failed);
    for (int i = 0; i < names.count; i++)
        if (names.at[i])
            map_put_string(lost, names.at[i], lost);
    *builder = builder_create(builder->context, stopped->body);
    builder->pool->overflowed = false;
    return torch_walk(stopped->importer, stopped->walk) != STATUS_OK;
}

static Status translate(TorchImporter *importer, Graph *graph) {
    Builder *builder = &importer->builder;
    Context *context = builder->context;
    const ImportOptions *options = importer->options;
    DeclaredInputs declared = {0};
    TRY(torch_bind_operators(importer));
    TRY(torch_declare_inputs(importer, &declared));
    Value **inputs = ARENA_ARRAY(context->arena, Value *, declared.count);
    TRY(inputs_build(builder, &declared, options, importer->needs, inputs));
    TorchWalk walk = torch_walk_start(importer, importer->program.graph);
    TRY(torch_bind_inputs(importer, &walk, inputs));
    if (torch_walk(importer, &walk) == STATUS_OK) {
        TRY(torch_add_outputs(importer, &walk, graph));
        TRY(torch_add_growing_states(importer, graph, inputs, declared.count));
        return torch_add_states(importer, graph);
    }
    failure_report((FailedWalk){builder, resume_walk, &(Stopped){importer, &walk, graph->body}}, options,
                   importer->needs);
    inputs_explain_failure(context, &declared, options);
    return STATUS_FAILED;
}

Status import_torch(Context *context, Span file, const ImportOptions *options, Graph **graph, ImportNeeds *needs) {
    TorchImporter fresh, importer;
    TRY(start(context, file, options, &fresh));
    fresh.needs = needs;
    Graph *result;
    Status status;
    importer = fresh;
    do {
        fresh.changed = importer.changed;
        importer = fresh;
        *needs = (ImportNeeds){0};
        context->outline.count = 0;
        result = graph_create(context);
        importer.builder.region = result->body;
        status = translate(&importer, result);
    } while (torch_find_changed(&importer));
    if (status != STATUS_OK) {
        torch_locate_errors(&importer);
        return STATUS_FAILED;
    }
    *graph = result;
    return STATUS_OK;
}
