/* Lists of a model's inputs or outputs. */
#ifndef TENON_CLI_MODEL_PORTS_H
#define TENON_CLI_MODEL_PORTS_H

#include "cli/support/job.h"

typedef struct Ports {
    const tenon_port **at;
    int count;
} Ports;

/* Frees it in job_end. */
void job_own_signature(Job *job, tenon_signature *signature);
Ports signature_inputs(Job *job, const tenon_signature *signature);
/* The inputs that a run of `source` must supply. `options` may be NULL. */
tenon_status source_inputs(Job *job, const tenon_source *source, const tenon_options *options, Ports *ports);
/* The index of the port with this name, or -1. */
int find_port(Ports ports, const char *name);

bool port_is_tensor(const tenon_port *port);
bool port_is_optional(const tenon_port *port);
bool port_is_sequence(const tenon_port *port);

#endif
