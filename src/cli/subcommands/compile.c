/* tenon compile: writes a model's artifact, or its C source. */
#include "cli/model/model.h"
#include "cli/report/check.h"
#include "cli/subcommands/subcommands.h"
#include "cli/support/console.h"

#include <inttypes.h>

tenon_status subcommand_compile(Job *job, const Arguments *arguments) {
    if (!arguments->output) {
        (void)job_misuse(job, "'tenon compile' needs to know what to write");
        return job_help(job, arguments->emit == EMIT_C ? "add -o FOLDER" : "add -o model.so");
    }
    if (arguments->name && arguments->emit != EMIT_C) {
        (void)job_misuse(job, "--name names the files and functions of C source");
        return job_help(job, "add --emit c");
    }
    Model *model;
    TRY(model_open(job, arguments, arguments->operands.at[0], ACCEPT_SOURCE, &model));
    TRY(refuse_unused_inputs(job, arguments, model, "give --shape to set an input's shape"));
    tenon_footprint footprint = {0};
    if (arguments->emit == EMIT_C)
        TRY(tenon_source_emit_c_measured(model->source, model->options, arguments->output, arguments->name, &footprint,
                                         &job->error));
    else
        TRY(tenon_source_compile_to_file(model->source, model->options, arguments->output, &job->error));
    tenon_signature *signature;
    tenon_options_set_warning(model->options, NULL, NULL); /* compiling has given them all */
    TRY(tenon_source_check(model->source, model->options, &signature, &job->error));
    job_own_signature(job, signature);
    progress_erase();
    if (arguments->json)
        return print_success_json(job, NULL, NULL, signature);
    print_requirements(job, signature);
    if (footprint.memory_bytes || footprint.port_bytes)
        printf("flash: %" PRId64 " bytes of weights, beside the code\nRAM: %" PRId64
               " bytes of working memory, and %" PRId64 " bytes of inputs and outputs\n",
               footprint.weight_bytes, footprint.memory_bytes, footprint.port_bytes);
    return TENON_OK;
}
