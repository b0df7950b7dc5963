/* tenon bench: times a model, and with --profile each of its steps. */
#include "cli/model/examples.h"
#include "cli/model/inputs.h"
#include "cli/report/timing.h"
#include "cli/subcommands/subcommands.h"
#include "cli/support/console.h"
#include "platform/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_WARMUP = 3, FEWEST_RUNS = 5, MOST_RUNS = 1000000 };

static bool has_run_enough(const Arguments *arguments, int runs, double seconds) {
    if (arguments->runs > 0)
        return runs == arguments->runs;
    return runs == MOST_RUNS || (runs >= FEWEST_RUNS && seconds >= (arguments->seconds < 0 ? 1 : arguments->seconds));
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static tenon_status time_runs(Job *job, const Arguments *arguments, tenon_context *context, Timing *timing) {
    for (int i = 0; i < (arguments->warmup < 0 ? DEFAULT_WARMUP : arguments->warmup); i++)
        TRY(tenon_context_run(context, &job->error));
    tenon_context_set_profiling(context, arguments->profile);
    double *times = JOB_ARRAY(job, double, MOST_RUNS), total = 0;
    int runs = 0;
    do {
        double start = clock_now();
        TRY(tenon_context_run(context, &job->error));
        times[runs] = clock_now() - start;
        total += times[runs++];
    } while (!has_run_enough(arguments, runs, total));
    qsort(times, (size_t)runs, sizeof *times, compare_doubles);
    timing->runs = runs;
    timing->least = times[0];
    timing->median = (times[(runs - 1) / 2] + times[runs / 2]) / 2;
    timing->mean = total / runs;
    timing->most = times[runs - 1];
    return TENON_OK;
}

static void apply_roofline(const Roofline *roofline, StepTiming *step) {
    bool uses_bfloat16 = strstr(tenon_step_algorithm(step->step), "bfloat16") != NULL;
    double computing = step->flops / (uses_bfloat16 ? roofline->bfloat16_flops : roofline->flops);
    double moving = step->bytes / roofline->bytes;
    step->roofline_seconds = fmax(computing, moving);
    if (step->roofline_seconds > 0)
        step->bound = computing > moving ? "compute" : "memory";
}

static tenon_status collect_steps(Job *job, const tenon_context *context, Timing *timing) {
    Roofline *roofline = &timing->roofline;
    TRY(tenon_measure_limits(timing->model, context, &roofline->flops, &roofline->bfloat16_flops, &roofline->bytes,
                             &job->error));
    timing->step_count = tenon_model_step_count(timing->model);
    timing->steps = JOB_ARRAY(job, StepTiming, timing->step_count);
    for (int i = 0; i < timing->step_count; i++) {
        const tenon_step *step = tenon_model_step(timing->model, i);
        double calls = (double)tenon_context_step_calls(context, i) / timing->runs;
        timing->steps[i] = (StepTiming){.step = step,
                                        .seconds = tenon_context_step_seconds(context, i) / timing->runs,
                                        .calls = calls,
                                        .tasks = (double)tenon_context_step_tasks(context, i) / timing->runs,
                                        .flops = calls * (double)tenon_step_flops(step),
                                        .bytes = calls * (double)tenon_step_bytes(step)};
        if (roofline->flops > 0)
            apply_roofline(roofline, &timing->steps[i]);
    }
    return TENON_OK;
}

static bool any_missing(const Datum *inputs, int count) {
    for (int i = 0; i < count; i++)
        if (!inputs[i].at)
            return true;
    return false;
}

tenon_status subcommand_bench(Job *job, const Arguments *arguments) {
    Timing timing = {.path = arguments->operands.at[0]};
    Model *model;
    Datum *inputs;
    Runner runner;
    TRY(model_open(job, arguments, timing.path, ACCEPT_ARTIFACT_WITH_SHAPES, &model));
    TRY(read_inputs(job, arguments, model->inputs, &inputs));
    bool is_random = any_missing(inputs, model->inputs.count);
    /* Never specialise on random values: if the model needs --shape or --const, ask for it as `compile` does. */
    if (model->source && !arguments->inputs.count)
        TRY(tenon_source_check(model->source, model->options, NULL, &job->error));
    TRY(fill_random_inputs(job, arguments, model, inputs));
    TRY(runner_create(job, model, inputs, arguments, &runner));
    if (time_runs(job, arguments, runner.context, &timing) != TENON_OK) {
        if (is_random)
            return job_help(job, "the inputs were random, with size 1 for each dynamic axis; give --shape or --input");
        return TENON_FAILED;
    }
    timing.model = runner.model;
    timing.threads = tenon_context_threads(runner.context);
    timing.memory_bytes = tenon_context_memory_bytes(runner.context);
    timing.device = tenon_context_device_name(runner.context);
    if (timing.device)
        timing.memory_bytes = tenon_context_device_bytes(runner.context);
    timing.inputs = name_arrays(job, model->inputs.at, runner.inputs, model->inputs.count);
    if (arguments->profile)
        TRY(collect_steps(job, runner.context, &timing));
    if (arguments->json)
        return print_timing_json(job, &timing);
    print_timing(job, &timing);
    return TENON_OK;
}
