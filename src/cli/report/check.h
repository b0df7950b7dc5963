/* The result of checking or compiling a model, as JSON. */
#ifndef TENON_CLI_REPORT_CHECK_H
#define TENON_CLI_REPORT_CHECK_H

#include "cli/model/ports.h"

/* Prints an empty list of errors, and the ports and the requirements unless they are NULL. */
tenon_status print_success_json(Job *job, const Ports *inputs, const Ports *outputs, const tenon_signature *signature);
/* The job's failure. Returns false if it could not be printed. */
bool print_failure_json(Job *job);

#endif
