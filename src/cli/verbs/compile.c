/* tenon compile: writes a model's artifact. */
#include "cli/console.h"
#include "cli/report/check.h"
#include "cli/verbs/verbs.h"

tenon_status verb_compile(Job *job, const Arguments *arguments) {
    if (!arguments->output) {
        (void)job_misuse(job, "'tenon compile' needs to know what to write");
        return job_help(job, "add -o model.so");
    }
    Model *model;
    TRY(model_open(job, arguments, arguments->operands.at[0], ACCEPT_SOURCE, &model));
    TRY(tenon_source_compile_to_file(model->source, model->options, arguments->output, &job->error));
    progress_erase();
    return arguments->json ? print_success_json(job, NULL, NULL) : TENON_OK;
}
