/* The state of the writer of the host program. */
#ifndef TENON_CODEGEN_HOST_HOST_H
#define TENON_CODEGEN_HOST_HOST_H

#include "codegen/plan/plan.h"

typedef struct Host {
    const Plan *plan;
    Arena *arena;
    Text *out;      /* the statements of the function being written */
    Text functions; /* the finished ones */
    int function_count;
    Map symbols; /* their places in frame->sizes */
    int symbol_count;
    Map launchers;        /* the names of the functions that launch kernels, by their bodies */
    Text device_failures; /* of all kernels on a GPU, which report one by its number */
    int device_failure_count;
} Host;

static inline const Storage *host_storage(const Host *host, const Value *value) {
    return host->plan->storage[value->id];
}

static inline bool host_is_gpu(const Host *host) {
    return host->plan->program->target->gpu;
}

#endif
