/* Writes the host program: it checks guards, places tensors, launches kernels and branches. */
#ifndef TENON_CODEGEN_HOST_H
#define TENON_CODEGEN_HOST_H

#include "codegen/plan.h"
#include "codegen/units.h"

typedef struct Host {
    const Plan *plan;
    Arena *arena;
    Tasks *tasks;
    Text *out;      /* the statements of the function being written */
    Text functions; /* the finished ones */
    int function_count;
    Map symbols; /* their places in frame->sizes */
    int symbol_count;
} Host;

/* Returns the source, and adds the tasks that it launches and the program's steps. */
const char *host_generate(const Plan *plan, Tasks *tasks);

/* Pieces of C, for the files that write the host program. */
const char *host_sym(Host *host, Sym value);
const char *host_bytes(Host *host, DType dtype, const Shape *shape); /* saturates */
const char *host_pointer(const Host *host, const Storage *storage);
const char *host_failure(const Host *host, const Failure *failure); /* an initialiser of an AbiFailure */
int host_first_elastic(const Host *host);                           /* in frame->pointers */
int host_pointer_count(const Host *host);
/* Writes what gives `storage` its memory, just before it is defined. */
void host_define(Host *host, const Storage *storage);
void host_launch(Host *host, const Action *action);

#endif
