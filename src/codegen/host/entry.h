/* Writes the host program: it checks guards, places tensors, launches kernels, branches and loops. */
#ifndef TENON_CODEGEN_HOST_ENTRY_H
#define TENON_CODEGEN_HOST_ENTRY_H

#include "codegen/plan/plan.h"

/* Returns the source, and adds the program's steps. */
const char *host_generate(const Plan *plan);

#endif
