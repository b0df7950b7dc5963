/* Lists of a model's inputs or outputs. */
#include "cli/model/ports.h"

#include <string.h>

static void release_signature(void *signature) {
    tenon_signature_free(signature);
}

void job_own_signature(Job *job, tenon_signature *signature) {
    job_defer(job, release_signature, signature);
}

Ports signature_inputs(Job *job, const tenon_signature *signature) {
    int count = tenon_signature_input_count(signature);
    Ports ports = {JOB_ARRAY(job, const tenon_port *, count), count};
    for (int i = 0; i < count; i++)
        ports.at[i] = tenon_signature_input(signature, i);
    return ports;
}

tenon_status source_inputs(Job *job, const tenon_source *source, const tenon_options *options, Ports *ports) {
    tenon_signature *signature;
    TRY(tenon_source_inputs(source, options, &signature, &job->error));
    job_own_signature(job, signature);
    *ports = signature_inputs(job, signature);
    return TENON_OK;
}

int find_port(Ports ports, const char *name) {
    for (int i = 0; i < ports.count; i++)
        if (!strcmp(tenon_port_name(ports.at[i]), name))
            return i;
    return -1;
}

bool port_is_tensor(const tenon_port *port) {
    return tenon_port_kind(port) == TENON_KIND_TENSOR;
}

bool port_is_optional(const tenon_port *port) {
    return tenon_port_kind(port) == TENON_KIND_OPTIONAL || tenon_port_kind(port) == TENON_KIND_OPTIONAL_SEQUENCE;
}

bool port_is_sequence(const tenon_port *port) {
    return tenon_port_kind(port) == TENON_KIND_SEQUENCE || tenon_port_kind(port) == TENON_KIND_OPTIONAL_SEQUENCE;
}
