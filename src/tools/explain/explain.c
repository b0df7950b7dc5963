/* The report on a model: compiles it, perhaps times it, and puts the facts into the page. */
#include "driver/call.h"
#include "platform/clock.h"
#include "platform/path.h"
#include "tools/explain/facts.h"
#include "tools/trial.h"

#include <string.h>

enum { MIN_RUNS = 3, MAX_RUNS = 1000 };

static const double profile_seconds = 0.5;

/* Embedded by the build. */
extern const char page_frame[], page_style[], page_script[];

typedef struct Request {
    const tenon_source *source;
    const tenon_options *options;
    bool profiles;
    const tenon_tensor *const *inputs;
    int threads;
    tenon_error *failure; /* why compiling or profiling failed, which the page then shows */
    char **page;
} Request;

static Text begin_facts(Context *context, const Request *request) {
    Text json = {.arena = context->arena};
    json_open(&json, NULL, '{');
    json_put_string(&json, "model", path_name(request->source->name));
    json_put_string(&json, "version", tenon_version());
    json_put_number(&json, "level", request->options->level);
    json_open(&json, "stages", '[');
    for (int stage = 0; stage < stage_count(); stage++)
        if (options_stages(request->options) >> stage & 1)
            json_put_string(&json, NULL, stage_name(stage));
    json_close(&json, ']');
    return json;
}

/* Only the frame is searched for placeholders, so no text from a model can be taken for one. */
static Status make_page(Context *context, const Request *request, Text *json) {
    json_close(json, '}');
    const char *parts[][2] = {{"{{style}}", page_style}, {"{{facts}}", text_string(json)}, {"{{script}}", page_script}};
    Text page = {.arena = context->arena};
    const char *rest = page_frame;
    for (int i = 0; i < COUNT_OF(parts); i++) {
        const char *mark = strstr(rest, parts[i][0]);
        text_append(&page, rest, (size_t)(mark - rest));
        text_put(&page, parts[i][1]);
        rest = mark + strlen(parts[i][0]);
    }
    text_put(&page, rest);
    return hand_over_text(context, &page, request->page);
}

static Status time_steps(Context *context, const Runner *runner, int *runs) {
    TRY(trial_run(context, runner));
    tenon_context_set_profiling(runner->context, true);
    double deadline = clock_now() + profile_seconds;
    for (*runs = 0; *runs < MIN_RUNS || (*runs < MAX_RUNS && clock_now() < deadline); ++*runs)
        TRY(trial_run(context, runner));
    return STATUS_OK;
}

static Status put_profile(Context *context, const Trial *trial, const Program *program, Text *json) {
    Runner *runner = runner_reserve(context);
    int runs;
    TRY(pipeline_load_program(context, &trial->options, program, &runner->model));
    TRY(trial_bind(context, trial, runner));
    TRY(time_steps(context, runner, &runs));
    double flops, bfloat16_flops, bytes;
    tenon_error *error;
    if (tenon_measure_limits(runner->model, runner->context, &flops, &bfloat16_flops, &bytes, &error) != TENON_OK)
        return diagnose_error(context, error);
    json_open(json, "profile", '{');
    json_put_number(json, "runs", runs);
    json_put_number(json, "threads", tenon_context_threads(runner->context));
    json_put_number(json, "flops", flops);
    json_put_number(json, "bfloat16Flops", bfloat16_flops);
    json_put_number(json, "bytes", bytes);
    json_open(json, "steps", '[');
    for (int i = 0; i < program->steps.count; i++) {
        json_open(json, NULL, '{');
        json_put_number(json, "seconds", tenon_context_step_seconds(runner->context, i) / runs);
        json_put_number(json, "calls", (double)tenon_context_step_calls(runner->context, i) / runs);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
    return STATUS_OK;
}

/* Imports the model again, because the passes change the values that an outline points to. If the import fails, the
 * layers up to the failure are listed. */
static void put_layers(Context *context, const tenon_source *source, const tenon_options *options, Text *json) {
    Context *attempt = attempt_begin(context);
    Graph *graph;
    json_put_number(json, "imported",
                    pipeline_import(attempt, source, options, &(ImportNeeds){0}, &graph) == STATUS_OK);
    facts_of_layers(json, attempt);
    attempt_end(attempt);
}

static Status explain_success(Context *context, void *data) {
    const Request *request = data;
    Trial trial = {.options = *request->options};
    if (request->profiles)
        TRY(trial_create(context, request->source, request->options, request->inputs, request->threads, &trial));
    Program program = {0};
    TRY(pipeline_make_program(context, request->source, &trial.options, &(ImportNeeds){0}, &program));
    Text json = begin_facts(context, request);
    put_layers(context, request->source, &trial.options, &json);
    facts_of_program(&json, &program);
    if (request->profiles)
        TRY(put_profile(context, &trial, &program, &json));
    return make_page(context, request, &json);
}

static void put_error(Text *json, const tenon_error *error) {
    json_open(json, NULL, '{');
    json_put_string(json, "code", tenon_error_code(error));
    json_put_string(json, "layer", tenon_error_layer(error));
    json_put_string(json, "op", tenon_error_op(error));
    json_put_lines(json, "message", tenon_error_message(error));
    json_put_string(json, "help", tenon_error_help(error));
    json_open(json, "notes", '[');
    for (int i = 0; i < tenon_error_note_count(error); i++)
        json_put_string(json, NULL, tenon_error_note(error, i));
    json_close(json, ']');
    json_open(json, "path", '[');
    for (int i = 0; i < tenon_error_path_count(error); i++) {
        json_open(json, NULL, '{');
        json_put_string(json, "name", tenon_error_path_layer(error, i));
        json_put_string(json, "op", tenon_error_path_op(error, i));
        json_put_string(json, "type", tenon_error_path_type(error, i));
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static Status explain_failure(Context *context, void *data) {
    const Request *request = data;
    Text json = begin_facts(context, request);
    put_layers(context, request->source, request->options, &json);
    json_open(&json, "errors", '[');
    for (const tenon_error *error = request->failure; error; error = tenon_error_next(error))
        put_error(&json, error);
    json_close(&json, ']');
    return make_page(context, request, &json);
}

static tenon_status explain(Request request, tenon_error **error) {
    *request.page = NULL;
    request.options = options_or_default(request.options);
    if (call_guarded(explain_success, &request, NULL, &request.failure) == TENON_OK)
        return TENON_OK;
    (void)call_guarded(explain_failure, &request, NULL, NULL);
    if (error)
        *error = request.failure;
    else
        tenon_error_free(request.failure);
    return TENON_FAILED;
}

tenon_status tenon_source_explain(const tenon_source *source, const tenon_options *options, char **page,
                                  tenon_error **error) {
    if (!source || !page)
        return error_null_argument(error, __func__);
    return explain((Request){.source = source, .options = options, .page = page}, error);
}

tenon_status tenon_source_explain_profiled(const tenon_source *source, const tenon_options *options,
                                           const tenon_tensor *const *inputs, int threads, char **page,
                                           tenon_error **error) {
    if (!source || !page)
        return error_null_argument(error, __func__);
    return explain((Request){source, options, true, inputs, threads, .page = page}, error);
}
