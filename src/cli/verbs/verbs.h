/* The verbs, a file each. */
#ifndef TENON_CLI_VERBS_VERBS_H
#define TENON_CLI_VERBS_VERBS_H

#include "cli/arguments.h"

tenon_status verb_check(Job *job, const Arguments *arguments);
tenon_status verb_ir(Job *job, const Arguments *arguments);
tenon_status verb_compile(Job *job, const Arguments *arguments);
tenon_status verb_run(Job *job, const Arguments *arguments);
tenon_status verb_test(Job *job, const Arguments *arguments);
tenon_status verb_bench(Job *job, const Arguments *arguments);
tenon_status verb_tune(Job *job, const Arguments *arguments);
tenon_status verb_explain(Job *job, const Arguments *arguments);
tenon_status verb_compare(Job *job, const Arguments *arguments);
tenon_status verb_quantize(Job *job, const Arguments *arguments);
tenon_status verb_doctor(Job *job, const Arguments *arguments);

/* Prints a line for each condition on sizes that the compiled model checks. */
void print_requirements(Job *job, const tenon_signature *signature);

#endif
