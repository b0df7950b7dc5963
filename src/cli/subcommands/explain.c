/* tenon explain: writes an HTML report of how a model is compiled, or where it fails. */
#include "cli/formats/file.h"
#include "cli/model/examples.h"
#include "cli/subcommands/subcommands.h"
#include "cli/support/console.h"

#include <string.h>

static tenon_status make_page(Job *job, const Arguments *arguments, Model *model, char **page) {
    if (!arguments->profile)
        return tenon_source_explain(model->source, model->options, page, &job->error);
    const tenon_tensor **inputs;
    TRY(example_inputs(job, arguments, model, &inputs));
    return tenon_source_explain_profiled(model->source, model->options, inputs,
                                         arguments->threads < 0 ? 0 : arguments->threads, page, &job->error);
}

tenon_status subcommand_explain(Job *job, const Arguments *arguments) {
    if (!arguments->output) {
        (void)job_misuse(job, "'tenon explain' needs to know where to write the report");
        return job_help(job, "add -o report.html");
    }
    Model *model;
    char *page = NULL;
    TRY(model_open(job, arguments, arguments->operands.at[0], ACCEPT_SOURCE, &model));
    if (!arguments->profile)
        TRY(refuse_unused_inputs(job, arguments, model, "--input is only for --profile, which runs the model"));
    tenon_status status = make_page(job, arguments, model, &page);
    progress_erase();
    if (!page)
        return status;
    job_own_text(job, page);
    TRY(write_file(job, arguments->output, &(Contents){.data = (const uint8_t *)page, .size = strlen(page)}, 1));
    if (status != TENON_OK)
        printf("%s shows where the model fails\n", printable(job, arguments->output));
    return status;
}
