/* tenon tune: times candidate schedules for a model's kernels, and records those that are faster. */
#include "cli/model/examples.h"
#include "cli/subcommands/subcommands.h"
#include "cli/support/console.h"

enum { DEFAULT_BUDGET_SECONDS = 60 };

static void release_tuner(void *tuner) {
    tenon_tuner_free(*(tenon_tuner **)tuner);
}

static void show_progress(void *user, const char *stage, int64_t done, int64_t total) {
    (void)done;
    (void)total;
    progress_bar(tenon_tuner_progress(*(tenon_tuner **)user), stage);
}

static bool has_dynamic_axis(Ports ports) {
    for (int i = 0; i < ports.count; i++)
        for (int axis = 0; axis < tenon_port_rank(ports.at[i]); axis++)
            if (tenon_port_dim(ports.at[i], axis) < 0)
                return true;
    return false;
}

static void print_result(Job *job, const tenon_tuner *tuner, const char *path) {
    int kernels = tenon_tuner_kernel_count(tuner), untried = tenon_tuner_untried_count(tuner);
    double before = tenon_tuner_untuned_seconds(tuner), after = tenon_tuner_tuned_seconds(tuner);
    printf("%s: %d of %d kernel%s improved", printable(job, path), tenon_tuner_improved_count(tuner), kernels,
           kernels == 1 ? "" : "s");
    if (after < before)
        printf(", from %.3f ms to %.3f ms a run (%.2fx)", before * 1e3, after * 1e3, before / after);
    putchar('\n');
    if (untried)
        printf("%d candidate%s left: run it again to resume\n", untried, untried == 1 ? " is" : "s are");
}

tenon_status subcommand_tune(Job *job, const Arguments *arguments) {
    if (!arguments->output) {
        (void)job_misuse(job, "'tenon tune' needs to know where to write its records");
        return job_help(job, "add -o model.tuning");
    }
    Model *model;
    const tenon_tensor **inputs;
    TRY(model_open(job, arguments, arguments->operands.at[0], ACCEPT_SOURCE, &model));
    TRY(example_inputs(job, arguments, model, &inputs));
    tenon_tuner **tuner = JOB_ARRAY(job, tenon_tuner *, 1);
    job_defer(job, release_tuner, (void *)tuner);
    tenon_options_set_progress(model->options, show_progress, (void *)tuner);
    TRY(tenon_tuner_create(model->source, model->options, inputs, arguments->threads < 0 ? 0 : arguments->threads,
                           arguments->budget < 0 ? DEFAULT_BUDGET_SECONDS : arguments->budget, arguments->output, tuner,
                           &job->error));
    if (!arguments->inputs.count && has_dynamic_axis(model->inputs))
        print_warning(NULL, "sizes-assumed",
                      "tuning with size 1 for each dynamic axis; give a typical --input to tune for its shape");
    while (!tenon_tuner_is_done(*tuner))
        TRY(tenon_tuner_step(*tuner, &job->error));
    progress_erase();
    for (int i = 0; i < model->inputs.count; i++)
        printf("input %s: %s\n", printable(job, tenon_port_name(model->inputs.at[i])),
               tenon_tensor_type_text(inputs[i]));
    print_result(job, *tuner, arguments->output);
    return TENON_OK;
}
