/* The task functions of a program. Kernels with the same text share one. */
#ifndef TENON_CODEGEN_TASKS_H
#define TENON_CODEGEN_TASKS_H

#include "codegen/print/printer.h"

/* The distinct task functions of a program. Number n is named task_n. */
typedef struct Tasks {
    Map numbers; /* by body */
    LIST(const char *) bodies;
    LIST(KernelNeeds) needs; /* of each, on a GPU */
} Tasks;

/* The number of the task with this body, which is added if it is new. */
int tasks_add(Tasks *tasks, const char *body, KernelNeeds needs);

#endif
