/* Gathers generated functions into C files that compile in parallel. */
#ifndef TENON_CODEGEN_UNITS_H
#define TENON_CODEGEN_UNITS_H

#include "codegen/program.h"
#include "codegen/tasks.h"

void units_create(Program *program, const Tasks *tasks, const char *host);

#endif
