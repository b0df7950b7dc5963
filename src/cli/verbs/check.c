/* tenon check: type-checks a source model, or validates a compiled one, and prints its signature. */
#include "cli/console.h"
#include "cli/model.h"
#include "cli/verbs/verbs.h"

static void print_port(Job *job, const char *role, const tenon_port *port) {
    printf("%-6s %s: %s\n", role, styled(job, stdout, STYLE_BOLD, printable(job, tenon_port_name(port))),
           printable(job, tenon_port_type_text(port)));
}

static void print_artifact(Job *job, const tenon_model *model) {
    for (int i = 0; i < tenon_model_input_count(model); i++)
        print_port(job, "input", tenon_model_input(model, i));
    for (int i = 0; i < tenon_model_output_count(model); i++)
        print_port(job, "output", tenon_model_output(model, i));
    printf("target %s\n", printable(job, tenon_model_target(model)));
}

tenon_status verb_check(Job *job, const Arguments *arguments) {
    Model *model;
    TRY(model_open(job, arguments, arguments->operands.at[0], ACCEPT_ARTIFACT, &model));
    if (model->artifact) {
        print_artifact(job, model->artifact);
        return TENON_OK;
    }
    tenon_signature *signature;
    TRY(tenon_source_check(model->source, model->options, &signature, &job->error));
    job_own_signature(job, signature);
    progress_erase();
    for (int i = 0; i < tenon_signature_input_count(signature); i++)
        print_port(job, "input", tenon_signature_input(signature, i));
    for (int i = 0; i < tenon_signature_output_count(signature); i++)
        print_port(job, "output", tenon_signature_output(signature, i));
    return TENON_OK;
}
