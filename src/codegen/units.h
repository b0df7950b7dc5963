/* Gathers generated functions into C files that compile in parallel. */
#ifndef TENON_CODEGEN_UNITS_H
#define TENON_CODEGEN_UNITS_H

#include "codegen/program.h"

/* The distinct task functions of a program. Number n is named task_n. */
typedef struct Tasks {
    Map numbers; /* by body */
    LIST(const char *) bodies;
} Tasks;

/* The number of the task with this body, which is added if it is new. */
int tasks_add(Tasks *tasks, const char *body);
void units_create(Program *program, const Tasks *tasks, const char *host);

#endif
