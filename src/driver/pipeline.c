/* The pipeline (import, passes, code generation, artifact), and the entry points that run all of it or a part. */
#include "driver/pipeline.h"

#include "base/scratch.h"
#include "codegen/custom_units.h"
#include "codegen/generate.h"
#include "driver/call.h"
#include "driver/files.h"
#include "driver/tuning_records.h"
#include "ir/outline.h"
#include "ir/text/text.h"
#include "loop/analysis.h"
#include "passes/analysis/input_sizes.h"
#include "passes/passes.h"
#include "runtime/model.h"

#include <stdlib.h>
#include <string.h>

Status pipeline_import(Context *context, const tenon_source *source, const tenon_options *options, ImportNeeds *needs,
                       Graph **graph) {
    TRY(options_announce(context, options, "importing"));
    context->outline.count = 0;
    TRY(source_import(context, source, &options->given, graph, needs));
    TRY(files_check_external(context, source, options));
    if (source->params_choices > 1)
        options_warn(options, "params-assumed",
                     arena_format(context->arena,
                                  "of the %d files of weights beside the model, the last epoch's is used: '%s'",
                                  source->params_choices, source->params.path));
    for (int i = 0; i < options->output_values.count; i++)
        TRY(outline_expose(context, *graph, options->output_values.at[i]));
    return options->cut ? graph_cut(context, *graph, options->cut) : STATUS_OK;
}

static Status quantize(Context *context, const tenon_options *options, Graph *graph) {
    int count;
    TRY(options_announce(context, options, "quantizing"));
    TRY(weights_quantize(context, graph, options->weight_bits, &count));
    if (!count)
        options_warn(options, "quantization-unused",
                     "the model has no large matmul or embedding with float weights, so nothing is quantized");
    return STATUS_OK;
}

static Status make_graph(Context *context, const tenon_source *source, const tenon_options *options,
                         const char *stop_after, ImportNeeds *needs, Graph **graph) {
    TRY(pipeline_import(context, source, options, needs, graph));
    if (options->weight_bits && !(stop_after && !strcmp(stop_after, "import")))
        TRY(quantize(context, options, *graph));
    TRY(options_announce(context, options, "optimising"));
    return passes_run(context, *graph, options_stages(options), stop_after);
}

Status pipeline_target(Context *context, const tenon_options *options, Target *target) {
    TRY(target_parse(&context->diagnostic, options->target, target));
    target->weight_form = options->weight_form;
    if (options->level)
        target_allow_precision(target, options->precision);
    return STATUS_OK;
}

static void warn_of_precision(Arena *arena, const tenon_options *options, Target target) {
    const char *name = precision_name(options->precision);
    target_allow_precision(&target, options->precision);
    options_warn(options, "precision-unused",
                 target.precision
                     ? arena_format(arena, "-O0 does not use %s, so the model stays float32", name)
                     : arena_format(arena, "the target has no %s instructions, so the model stays float32", name));
}

static void apply_typical_sizes(Arena *arena, const tenon_options *options, const Graph *graph) {
    SymSet symbols = input_symbols(arena, graph);
    for (int i = 0; i < options->typical_sizes.count; i++) {
        const TypicalSize *typical = &options->typical_sizes.at[i];
        Text names = {.arena = arena};
        bool is_used = false;
        for (int j = 0; j < symbols.count; j++) {
            text_format(&names, "%s'%s'", j ? ", " : "; they have ", symbols.at[j]->name);
            if (strcmp(symbols.at[j]->name, typical->symbol) != 0)
                continue;
            sym_set_typical(symbols.at[j], typical->size);
            is_used = true;
        }
        if (!is_used)
            options_warn(options, "typical-unused",
                         arena_format(arena, "the inputs have no dynamic axis named '%s'%s", typical->symbol,
                                      text_string(&names)));
    }
}

Status pipeline_generate(Context *context, const tenon_source *source, const tenon_options *options, Tuning *tuning,
                         ImportNeeds *needs, Program *program) {
    Target *target = ARENA_NEW(context->arena, Target);
    Graph *graph;
    TRY(pipeline_target(context, options, target));
    TRY(make_graph(context, source, options, NULL, needs, &graph));
    if (target->precision != options->precision)
        warn_of_precision(context->arena, options, *target);
    apply_typical_sizes(context->arena, options, graph);
    TRY(options_announce(context, options, "generating code"));
    int level = stages_have_schedules(options_stages(options)) ? options->level : 0;
    TRY(program_generate(context, graph, target, level, tuning, program));
    program->read = files_read(context, source, options);
    program->metadata = options->metadata;
    return program_add_operators(context, program, &options->given.operators);
}

Status pipeline_make_program(Context *context, const tenon_source *source, const tenon_options *options,
                             ImportNeeds *needs, Program *program) {
    if (!options->tuning)
        return pipeline_generate(context, source, options, NULL, needs, program);
    Arena *arena = context->arena;
    Target target;
    const char *objection;
    TRY(pipeline_target(context, options, &target));
    Records *records = records_create(arena, options->tuning, &target, options->level, 0);
    TRY(records_read(context, options, records, &objection));
    Tuning *tuning = records_tuning(arena, records);
    TRY(pipeline_generate(context, source, options, tuning, needs, program));
    if (!records_review(arena, options, records, tuning) && tuning->sites.count && !objection)
        objection = "has no record for this model at these shapes";
    if (objection)
        options_warn(options, "tuning-ignored",
                     arena_format(arena, "'%s' %s, so it is ignored", records->path, objection));
    return STATUS_OK;
}

Status pipeline_load_program(Context *context, const tenon_options *options, const Program *program,
                             tenon_model **model) {
    Scratch *folder;
    TRY(scratch_create(context->arena, &context->diagnostic, &folder));
    const char *path = arena_format(context->arena, "%s/model.so", scratch_path(folder));
    TRY(artifact_build(context, program, &options->build, path));
    tenon_error *error;
    tenon_status status = tenon_model_load(path, model, &error);
    scratch_remove(folder);
    if (status != TENON_OK)
        return diagnose_error(context, error);
    (*model)->read = read_files_copy(&program->read);
    if ((*model)->read)
        return STATUS_OK;
    tenon_model_free(*model);
    *model = NULL;
    arena_give_up(context->arena);
}

Status pipeline_load(Context *context, const tenon_source *source, const tenon_options *options, ImportNeeds *needs,
                     tenon_model **model) {
    Program program = {0};
    TRY(pipeline_make_variants(context, source, options, needs, &program));
    return pipeline_load_program(context, options, &program, model);
}

/* The arguments of an entry point; each uses a few. */
typedef struct Request {
    const tenon_source *source;
    const tenon_options *options;
    ImportNeeds needs;
    tenon_signature *signature;
    const char *after, *path;
    PrintDetail detail;
    char **text;
    tenon_model **model;
} Request;

static Status list_inputs(Context *context, void *data) {
    const Request *request = data;
    return source_list_inputs(context, request->source, &request->options->given, request->signature);
}

static Status check(Context *context, void *data) {
    Request *request = data;
    Graph *graph;
    TRY(make_graph(context, request->source, request->options, "import", &request->needs, &graph));
    signature_add_inputs(request->signature, graph);
    signature_add_outputs(request->signature, graph);
    signature_add_requirements(request->signature, graph);
    return STATUS_OK;
}

static Status print_ir(Context *context, void *data) {
    Request *request = data;
    Graph *graph;
    TRY(make_graph(context, request->source, request->options, request->after, &request->needs, &graph));
    Text text = {.arena = context->arena};
    graph_print(&text, graph, request->detail);
    return hand_over_text(context, &text, request->text);
}

static Status compile_to_file(Context *context, void *data) {
    Request *request = data;
    Program program = {0};
    TRY(pipeline_make_variants(context, request->source, request->options, &request->needs, &program));
    return artifact_build(context, &program, &request->options->build, request->path);
}

static Status compile_and_load(Context *context, void *data) {
    Request *request = data;
    return pipeline_load(context, request->source, request->options, &request->needs, request->model);
}

static tenon_status serve(Work work, Request request, tenon_error **error) {
    request.options = options_or_default(request.options);
    return call_guarded(work, &request, request.signature ? &request.signature->arena : NULL, error);
}

/* `signature` may be NULL. */
static tenon_status serve_signature(Work work, Request request, tenon_signature **signature, tenon_error **error) {
    request.signature = calloc(1, sizeof *request.signature);
    if (!request.signature)
        return error_out_of_memory(error);
    tenon_status status = serve(work, request, error);
    if (status == TENON_OK && signature)
        *signature = request.signature;
    else
        tenon_signature_free(request.signature);
    return status;
}

tenon_status tenon_source_inputs(const tenon_source *source, const tenon_options *options, tenon_signature **signature,
                                 tenon_error **error) {
    if (!source || !signature)
        return error_null_argument(error, __func__);
    return serve_signature(list_inputs, (Request){.source = source, .options = options}, signature, error);
}

tenon_status tenon_source_check(const tenon_source *source, const tenon_options *options, tenon_signature **signature,
                                tenon_error **error) {
    if (!source)
        return error_null_argument(error, __func__);
    return serve_signature(check, (Request){.source = source, .options = options}, signature, error);
}

tenon_status tenon_source_ir(const tenon_source *source, const tenon_options *options, const char *after, bool weights,
                             char **text, tenon_error **error) {
    if (!source || !text)
        return error_null_argument(error, __func__);
    PrintDetail detail = weights ? PRINT_COMPLETE : PRINT_BRIEF;
    return serve(print_ir,
                 (Request){.source = source, .options = options, .after = after, .detail = detail, .text = text},
                 error);
}

tenon_status tenon_source_compile_to_file(const tenon_source *source, const tenon_options *options, const char *path,
                                          tenon_error **error) {
    if (!source || !path)
        return error_null_argument(error, __func__);
    return serve(compile_to_file, (Request){.source = source, .options = options, .path = path}, error);
}

tenon_status tenon_source_compile(const tenon_source *source, const tenon_options *options, tenon_model **model,
                                  tenon_error **error) {
    if (!source || !model)
        return error_null_argument(error, __func__);
    return serve(compile_and_load, (Request){.source = source, .options = options, .model = model}, error);
}

void tenon_text_free(char *text) {
    free(text);
}
