/* Writes the host program: it checks guards, places tensors, launches kernels, branches and loops. */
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

/* Returns the source, and adds the program's steps. */
const char *host_generate(const Plan *plan);

/* Pieces of C, for the files that write the host program. */
const char *host_sym(Host *host, Sym value);
const char *host_bytes(Host *host, DType dtype, const Shape *shape); /* saturates */
const char *host_pointer(const Host *host, const Storage *storage);
const char *host_failure(const Host *host, const Failure *failure); /* an initialiser of an AbiFailure */
int host_first_elastic(const Host *host);                           /* in frame->pointers */
int host_pointer_count(const Host *host);
/* An array of Syms, or a null pointer if there are none. */
const char *host_syms(Host *host, const Sym *values, int count);
const char *host_data(const Host *host, const Value *value);
/* An element of a small integer or bool tensor. Unless its elements are known, it must have been fetched. */
const char *host_element(Host *host, const Value *value, int index);

static inline const Storage *host_storage(const Host *host, const Value *value) {
    return host->plan->storage[value->id];
}

static inline bool host_is_gpu(const Host *host) {
    return host->plan->program->target->gpu;
}

/* An initialiser of a Place on a GPU. `offset` is NULL for the storage's own. */
const char *host_place(const Host *host, const Storage *storage, const char *offset);

/* Statements. */

/* On a GPU, a tensor is in device memory. The host fetches one before it reads it, and sends one that it has made. */
void host_fetch(Host *host, const Value *value);
void host_send(Host *host, const Value *value);
/* Brings an output to where the caller wants it. */
void host_deliver(Host *host, int number);
void host_reserve_on_device(Host *host, const Storage *storage, const char *bytes, bool keep);
/* Copies `from` to `skipped` bytes into `to`, on any target. */
void host_copy_bytes(Host *host, const Storage *to, const char *skipped, const Value *from, const char *bytes);

/* Gives `storage` the memory for `value`, just before that is defined there. */
void host_define(Host *host, const Storage *storage, const Value *value);
/* Defines `to` as a copy of `from`, unless that is where `from` lives. */
void host_copy(Host *host, const Storage *to, const Value *from);
void host_assign(Host *host, Sym symbol, Sym value);
/* Ends the run unless `condition` holds. The message shows the values of its symbols. */
void host_check(Host *host, Sym condition, const Failure *failure);
void host_launch(Host *host, const Action *action);
void host_call_custom(Host *host, const Node *node);
void host_region(Host *host, const Region *region);
void host_if(Host *host, const Node *node);
void host_loop(Host *host, const Node *node);
void host_call_routine(Host *host, const Node *node);
void host_container_op(Host *host, const Node *node);

#endif
