/* tenon check: type-checks a source model, or validates a compiled one, and prints its signature. */
#include "cli/report/check.h"
#include "cli/model/model.h"
#include "cli/subcommands/subcommands.h"
#include "cli/support/console.h"

static void print_ports(Job *job, const char *role, Ports ports) {
    for (int i = 0; i < ports.count; i++)
        printf("%-6s %s: %s\n", role, styled(job, stdout, STYLE_BOLD, printable(job, tenon_port_name(ports.at[i]))),
               printable(job, tenon_port_type_text(ports.at[i])));
}

void print_requirements(Job *job, const tenon_signature *signature) {
    for (int i = 0; i < tenon_signature_requirement_count(signature); i++)
        printf("requires %s\n", printable(job, tenon_signature_requirement(signature, i)));
}

/* Of whichever is not NULL. */
static Ports list_outputs(Job *job, const tenon_model *artifact, const tenon_signature *signature) {
    int count = artifact ? tenon_model_output_count(artifact) : tenon_signature_output_count(signature);
    Ports ports = {JOB_ARRAY(job, const tenon_port *, count), count};
    for (int i = 0; i < count; i++)
        ports.at[i] = artifact ? tenon_model_output(artifact, i) : tenon_signature_output(signature, i);
    return ports;
}

tenon_status subcommand_check(Job *job, const Arguments *arguments) {
    Model *model;
    TRY(model_open(job, arguments, arguments->operands.at[0], ACCEPT_ARTIFACT_UNLOADED, &model));
    TRY(refuse_unused_inputs(job, arguments, model, "give --shape to set an input's shape"));
    tenon_signature *signature = NULL;
    if (!model->artifact) {
        TRY(tenon_source_check(model->source, model->options, &signature, &job->error));
        job_own_signature(job, signature);
        progress_erase();
    }
    Ports inputs = model->artifact ? model->inputs : signature_inputs(job, signature);
    Ports outputs = list_outputs(job, model->artifact, signature);
    if (arguments->json)
        return print_success_json(job, &inputs, &outputs, signature);
    print_ports(job, "input", inputs);
    print_ports(job, "output", outputs);
    if (signature)
        print_requirements(job, signature);
    if (model->artifact)
        printf("target %s\n", printable(job, tenon_model_target(model->artifact)));
    return TENON_OK;
}
