/* tenon run: runs a model once, and prints or saves its outputs. */
#include "cli/formats/labels.h"
#include "cli/model/inputs.h"
#include "cli/model/runner.h"
#include "cli/report/outputs.h"
#include "cli/subcommands/subcommands.h"
#include "cli/support/console.h"

enum { DEFAULT_TOP = 5 };

static tenon_status require_inputs(Job *job, Ports ports, const Datum *inputs) {
    for (int i = 0; i < ports.count; i++) {
        if (inputs[i].at)
            continue;
        const char *name = tenon_port_name(ports.at[i]);
        (void)job_fail(job, "missing-input", "input '%s' (%s) was not given", name, tenon_port_type_text(ports.at[i]));
        return job_help(job, "add --input %s=FILE", name);
    }
    return TENON_OK;
}

static tenon_status compute_outputs(Job *job, const Arguments *arguments, NamedArrays *outputs) {
    Model *model;
    Datum *inputs, *results;
    Runner runner;
    TRY(model_open(job, arguments, arguments->operands.at[0], ACCEPT_ARTIFACT, &model));
    TRY(read_inputs(job, arguments, model->inputs, &inputs));
    TRY(require_inputs(job, model->inputs, inputs));
    TRY(runner_create(job, model, inputs, arguments, &runner));
    if (tenon_context_device_name(runner.context))
        fprintf(stderr, "running on %s\n", printable(job, tenon_context_device_name(runner.context)));
    if (arguments->seed >= 0)
        tenon_context_set_seed(runner.context, (uint64_t)arguments->seed);
    TRY(runner_run(job, &runner, &results));
    Ports ports = runner_outputs(job, &runner);
    *outputs = name_arrays(job, ports.at, results, ports.count);
    for (int i = 0; i < ports.count; i++) /* an absent optional or an empty sequence has no array to print */
        if (results[i].count <= 0)
            printf("%s: %s\n", styled(job, stdout, STYLE_BOLD, printable(job, tenon_port_name(ports.at[i]))),
                   datum_count_text(job, results[i]));
    return TENON_OK;
}

tenon_status subcommand_run(Job *job, const Arguments *arguments) {
    Words labels = {0};
    if (arguments->labels) {
        TRY(read_labels(job, arguments->labels, arguments->labels_encoding, &labels));
    } else if (arguments->labels_encoding) {
        return job_misuse(job, "--labels-encoding is only for --labels");
    }
    NamedArrays outputs;
    TRY(compute_outputs(job, arguments, &outputs));
    if (arguments->output)
        TRY(write_arrays(job, arguments->output, outputs));
    TRY(print_summaries(job, outputs));
    if (arguments->top > 0 || arguments->labels)
        TRY(print_top_classes(job, outputs, arguments->top > 0 ? arguments->top : DEFAULT_TOP, labels));
    return TENON_OK;
}
