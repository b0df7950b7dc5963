/* The public tuner: its arguments, the records that it resumes from, and its figures. */
#include "driver/call.h"
#include "driver/files.h"
#include "driver/pipeline.h"
#include "platform/clock.h"
#include "platform/file.h"
#include "tools/tune/search.h"

#include <math.h>
#include <stdlib.h>

typedef struct Start {
    tenon_tuner *tuner;
    const tenon_options *options;
    const tenon_tensor *const *inputs;
    const char *path;
} Start;

static void release_tensor(void *tensor) {
    tenon_tensor_free(tensor);
}

static void release_arena(void *arena) {
    arena_free(arena);
}

static Status copy_inputs(Context *context, tenon_tuner *tuner, const tenon_tensor *const *inputs) {
    tenon_signature *signature = ARENA_NEW(context->arena, tenon_signature);
    signature->arena.exhausted = context->arena->exhausted;
    arena_defer(context->arena, release_arena, &signature->arena);
    TRY(source_list_inputs(context, tuner->source, &tuner->options.given, signature));
    tuner->inputs = ARENA_ARRAY(&tuner->options.arena, const tenon_tensor *, signature->inputs.count);
    for (int i = 0; i < signature->inputs.count; i++) {
        const tenon_port *port = &signature->inputs.at[i];
        if (port->kind != TENON_KIND_TENSOR)
            return diagnose(&context->diagnostic, "unsupported-type",
                            "input '%s' is not a tensor, and only tensors can be tuned on", port->name);
        if (!inputs || !inputs[i])
            return diagnose(&context->diagnostic, "missing-input", "input '%s' (%s) was not given", port->name,
                            port->type_text);
        tenon_error *error;
        tenon_tensor *copy;
        if (tenon_port_check_shape(port, tenon_tensor_rank(inputs[i]), tenon_tensor_dims(inputs[i]), &error) ||
            tenon_tensor_convert(inputs[i], tenon_port_dtype(port), &copy, &error))
            return diagnose_error(context, error);
        arena_defer(&tuner->options.arena, release_tensor, copy);
        tuner->inputs[i] = copy;
    }
    return STATUS_OK;
}

/* A file that cannot be resumed may still be wanted, so it is never overwritten. */
static Status resume(Context *context, const tenon_tuner *tuner) {
    const char *path = tuner->records->path, *objection;
    FileInfo info;
    if (file_info(path, &info) || !info.bytes)
        return STATUS_OK;
    TRY(records_read(context, &tuner->options, tuner->records, &objection));
    if (!objection)
        return STATUS_OK;
    diagnose(&context->diagnostic, "cannot-resume", "'%s' %s", path, objection);
    return diagnose_help(&context->diagnostic, "write the records to another path, or remove that file");
}

static Status start(Context *context, void *data) {
    const Start *given = data;
    tenon_tuner *tuner = given->tuner;
    Arena *arena = &tuner->options.arena;
    options_copy(&tuner->options, given->options);
    tuner->options.tuning = NULL; /* it is not read, so it may be the file to update */
    ReadFiles read = files_read(context, tuner->source, &tuner->options);
    TRY(output_check(&context->diagnostic, &read, given->path));
    TRY(copy_inputs(context, tuner, given->inputs));
    Target target;
    TRY(pipeline_target(context, &tuner->options, &target));
    tuner->rounds_operands = target.precision != PRECISION_FLOAT32;
    tuner->records =
        records_create(arena, copy_string(arena, given->path), &target, tuner->options.level, tuner->threads);
    return resume(context, tuner);
}

tenon_status tenon_tuner_create(const tenon_source *source, const tenon_options *options,
                                const tenon_tensor *const *inputs, int threads, double seconds, const char *path,
                                tenon_tuner **tuner, tenon_error **error) {
    if (!source || !path || !tuner)
        return error_null_argument(error, __func__);
    if (threads < 0)
        return error_format(error, "invalid-argument", NULL, "the number of threads cannot be %d", threads);
    if (!isfinite(seconds) || seconds < 0)
        return error_format(error, "invalid-argument", NULL, "the budget cannot be %g seconds", seconds);
    tenon_tuner *made = calloc(1, sizeof *made);
    if (!made)
        return error_out_of_memory(error);
    *made = (tenon_tuner){.source = source,
                          .threads = threads ? threads : tenon_default_threads(),
                          .budget = seconds,
                          .start = clock_now()};
    if (call_guarded(start, &(Start){made, options_or_default(options), inputs, path}, &made->options.arena, error)) {
        tenon_tuner_free(made);
        return TENON_FAILED;
    }
    *tuner = made;
    return TENON_OK;
}

void tenon_tuner_free(tenon_tuner *tuner) {
    if (tuner)
        arena_free(&tuner->options.arena);
    free(tuner);
}

static Status step(Context *context, void *tuner) {
    return search_step(context, tuner);
}

tenon_status tenon_tuner_step(tenon_tuner *tuner, tenon_error **error) {
    if (!tuner)
        return error_null_argument(error, __func__);
    if (call_guarded(step, tuner, &tuner->options.arena, error) == TENON_OK)
        return TENON_OK;
    tuner->phase = PHASE_DONE;
    return TENON_FAILED;
}

bool tenon_tuner_is_done(const tenon_tuner *tuner) {
    return tuner->phase == PHASE_DONE;
}

/* Tuning ends with the budget or with the candidates, whichever goes first. */
double tenon_tuner_progress(const tenon_tuner *tuner) {
    if (tuner->phase == PHASE_DONE)
        return 1;
    int steps_done = tuner->rounds + 1, steps = steps_done + search_rounds_left(tuner) + 1;
    double of_steps = tuner->phase == PHASE_SURVEY ? 0 : (double)steps_done / steps;
    double spent = clock_now() - tuner->start;
    return fmin(0.99, fmax(of_steps, spent < tuner->budget ? spent / tuner->budget : 1));
}

int tenon_tuner_kernel_count(const tenon_tuner *tuner) {
    return tuner->groups.count;
}

int tenon_tuner_improved_count(const tenon_tuner *tuner) {
    int count = 0;
    for (int i = 0; i < tuner->groups.count; i++)
        count += tuner->groups.at[i].record->is_tuned;
    return count;
}

int tenon_tuner_untried_count(const tenon_tuner *tuner) {
    int count = 0;
    for (int i = 0; i < tuner->groups.count; i++)
        count += group_untried(&tuner->groups.at[i]);
    return count;
}

double tenon_tuner_untuned_seconds(const tenon_tuner *tuner) {
    return tuner->untuned_seconds;
}

double tenon_tuner_tuned_seconds(const tenon_tuner *tuner) {
    return tuner->tuned_seconds;
}
