/* The subcommands, a file each. */
#ifndef TENON_CLI_SUBCOMMANDS_SUBCOMMANDS_H
#define TENON_CLI_SUBCOMMANDS_SUBCOMMANDS_H

#include "cli/options/arguments.h"

tenon_status subcommand_check(Job *job, const Arguments *arguments);
tenon_status subcommand_ir(Job *job, const Arguments *arguments);
tenon_status subcommand_compile(Job *job, const Arguments *arguments);
tenon_status subcommand_run(Job *job, const Arguments *arguments);
tenon_status subcommand_test(Job *job, const Arguments *arguments);
tenon_status subcommand_bench(Job *job, const Arguments *arguments);
tenon_status subcommand_tune(Job *job, const Arguments *arguments);
tenon_status subcommand_explain(Job *job, const Arguments *arguments);
tenon_status subcommand_compare(Job *job, const Arguments *arguments);
tenon_status subcommand_quantize(Job *job, const Arguments *arguments);
tenon_status subcommand_generate(Job *job, const Arguments *arguments);
tenon_status subcommand_doctor(Job *job, const Arguments *arguments);

/* Prints a line for each condition on sizes that the compiled model checks. */
void print_requirements(Job *job, const tenon_signature *signature);

#endif
