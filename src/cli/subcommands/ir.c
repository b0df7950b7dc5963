/* tenon ir: prints a model's IR. */
#include "cli/model/model.h"
#include "cli/subcommands/subcommands.h"
#include "cli/support/console.h"

tenon_status subcommand_ir(Job *job, const Arguments *arguments) {
    Model *model;
    char *text;
    TRY(model_open(job, arguments, arguments->operands.at[0], ACCEPT_SOURCE, &model));
    TRY(refuse_unused_inputs(job, arguments, model, "give --shape to set an input's shape"));
    TRY(tenon_source_ir(model->source, model->options, arguments->after, arguments->weights, &text, &job->error));
    progress_erase();
    fputs(text, stdout);
    tenon_text_free(text);
    return TENON_OK;
}
