/* The public comparison: it holds the references and tolerances, and keeps the search's finding. */
#include "driver/call.h"
#include "driver/files.h"
#include "driver/tensor.h"
#include "ir/text/text.h"
#include "tools/compare/search.h"

#include <stdlib.h>
#include <string.h>

/* The relative tolerance when matmuls and convolutions round their operands to low precision. */
#define BFLOAT16_TOLERANCE 1e-1

struct tenon_comparison {
    const tenon_source *source;
    tenon_options options; /* its arena holds all below */
    Arrays references;
    Tolerance tolerance;
    tenon_error *finding;
    const char *value, *stage;
    Cut cut;
    ImportOptions given; /* with which the cut was made */
    LIST(tenon_tensor *) inputs;
    tenon_tensor *expected;
};

/* The arguments of an entry point; each uses a few. */
typedef struct Request {
    tenon_comparison *comparison;
    const tenon_options *options;
    Array reference;
    const tenon_tensor *const *inputs;
    int threads;
    char **text;
} Request;

static tenon_status serve(Work work, Request request, tenon_error **error) {
    return call_guarded(work, &request, &request.comparison->options.arena, error);
}

static Status copy_options(Context *context, void *data) {
    const Request *request = data;
    options_copy(&request->comparison->options, request->options);
    /* A reproducer may be asked for long after the run. */
    return files_detach(context, &request->comparison->source, &request->comparison->options);
}

tenon_status tenon_comparison_create(const tenon_source *source, const tenon_options *options,
                                     tenon_comparison **comparison, tenon_error **error) {
    if (!source || !comparison)
        return error_null_argument(error, __func__);
    tenon_comparison *made = malloc(sizeof *made);
    if (!made)
        return error_out_of_memory(error);
    *made = (tenon_comparison){.source = source, .tolerance = {-1, -1, -1, false}};
    if (serve(copy_options, (Request){.comparison = made, .options = options_or_default(options)}, error) != TENON_OK) {
        tenon_comparison_free(made);
        return TENON_FAILED;
    }
    *comparison = made;
    return TENON_OK;
}

static void forget_finding(tenon_comparison *comparison) {
    tenon_error_free(comparison->finding);
    tenon_tensor_free(comparison->expected);
    while (comparison->inputs.count)
        tenon_tensor_free(comparison->inputs.at[--comparison->inputs.count]);
    comparison->finding = NULL;
    comparison->expected = NULL;
    comparison->value = comparison->stage = NULL;
}

void tenon_comparison_free(tenon_comparison *comparison) {
    if (!comparison)
        return;
    forget_finding(comparison);
    arena_free(&comparison->options.arena);
    free(comparison);
}

static Status add_reference(Context *context, void *data) {
    (void)context;
    Request *request = data;
    Arena *arena = &request->comparison->options.arena;
    request->reference.input = copy_string(arena, request->reference.input);
    LIST_PUSH(arena, request->comparison->references, request->reference);
    return STATUS_OK;
}

tenon_status tenon_comparison_add_reference(tenon_comparison *comparison, const char *name, const tenon_tensor *tensor,
                                            tenon_error **error) {
    if (!comparison || !tensor)
        return error_null_argument(error, __func__);
    Request request = {.comparison = comparison, .reference = tensor->value};
    request.reference.input = name;
    return serve(add_reference, request, error);
}

void tenon_comparison_set_tolerance(tenon_comparison *comparison, double relative, double absolute, int64_t integer) {
    comparison->tolerance = (Tolerance){relative, absolute, integer, false};
}

static Status import_cut(Context *context, const tenon_comparison *comparison, Graph **graph) {
    tenon_options options = comparison->options;
    options.given = comparison->given;
    options.cut = &comparison->cut;
    return pipeline_import(context, comparison->source, &options, &(ImportNeeds){0}, graph);
}

static Status copy_array(Context *context, const char *name, const Array *array, tenon_tensor **tensor) {
    tenon_error *error;
    *tensor = tensor_allocate(name, (tenon_dtype)array->dtype, array->rank, array->dims, array->data, &error);
    return *tensor ? STATUS_OK : diagnose_error(context, error);
}

static void keep_given(tenon_comparison *comparison, const ImportOptions *given) {
    Arena *arena = &comparison->options.arena;
    comparison->given = given_fork(arena, &comparison->options.given);
    for (int i = 0; i < given->shapes.count; i++)
        give_shape(arena, &comparison->given, &given->shapes.at[i]);
    for (int i = 0; i < given->constants.count; i++)
        give_constant(arena, &comparison->given, &given->constants.at[i]);
}

static Status keep_finding(Context *context, tenon_comparison *comparison, const Trial *trial, const Finding *finding) {
    Arena *arena = &comparison->options.arena;
    comparison->value = copy_string(arena, finding->value);
    comparison->stage = finding->stage;
    comparison->cut = finding->cut;
    keep_given(comparison, &trial->options.given);
    Graph *graph;
    TRY(import_cut(context, comparison, &graph));
    for (int i = 0; i < graph_input_count(graph); i++) {
        const char *name = graph->body->parameters.at[i]->name;
        LIST_PUSH(arena, comparison->inputs, NULL);
        TRY(copy_array(context, name, map_get_string(&trial->arrays, name), &comparison->inputs.at[i]));
    }
    if (finding->expected)
        TRY(copy_array(context, finding->value, finding->expected, &comparison->expected));
    const Location *place = finding->location;
    error_raise(&comparison->finding, &(ErrorParts){.code = finding->code,
                                                    .layer = place->layer,
                                                    .op = place->op,
                                                    .message = finding->message,
                                                    .help = finding->help});
    return STATUS_OK;
}

static Status run(Context *context, void *data) {
    const Request *request = data;
    tenon_comparison *comparison = request->comparison;
    Question question = {.references = comparison->references, .tolerance = comparison->tolerance};
    if (comparison->options.precision != PRECISION_FLOAT32 && question.tolerance.relative < 0)
        question.tolerance.relative = BFLOAT16_TOLERANCE;
    Finding finding;
    TRY(trial_create(context, comparison->source, &comparison->options, request->inputs, request->threads,
                     &question.trial));
    TRY(search_mismatch(context, &question, &finding));
    return finding.code ? keep_finding(context, comparison, &question.trial, &finding) : STATUS_OK;
}

tenon_status tenon_comparison_run(tenon_comparison *comparison, const tenon_tensor *const *inputs, int threads,
                                  tenon_error **error) {
    if (!comparison)
        return error_null_argument(error, __func__);
    forget_finding(comparison);
    if (serve(run, (Request){.comparison = comparison, .inputs = inputs, .threads = threads}, error) == TENON_OK)
        return TENON_OK;
    forget_finding(comparison);
    return TENON_FAILED;
}

const tenon_error *tenon_comparison_finding(const tenon_comparison *comparison) {
    return comparison->finding;
}

const char *tenon_comparison_value(const tenon_comparison *comparison) {
    return comparison->value ? comparison->value : "";
}

const char *tenon_comparison_stage(const tenon_comparison *comparison) {
    return comparison->stage ? comparison->stage : "";
}

static Status print_reproducer(Context *context, void *data) {
    const Request *request = data;
    if (!request->comparison->finding)
        return diagnose(&context->diagnostic, "invalid-argument", "the comparison has found nothing to reproduce");
    Graph *graph;
    TRY(import_cut(context, request->comparison, &graph));
    Text text = {.arena = context->arena};
    graph_print(&text, graph, PRINT_COMPLETE);
    return hand_over_text(context, &text, request->text);
}

tenon_status tenon_comparison_reproducer(tenon_comparison *comparison, char **text, tenon_error **error) {
    if (!comparison || !text)
        return error_null_argument(error, __func__);
    return serve(print_reproducer, (Request){.comparison = comparison, .text = text}, error);
}

const tenon_tensor *tenon_comparison_reproducer_input(const tenon_comparison *comparison, int index) {
    return index >= 0 && index < comparison->inputs.count ? comparison->inputs.at[index] : NULL;
}

const tenon_tensor *tenon_comparison_expected(const tenon_comparison *comparison) {
    return comparison->expected;
}
