/* The host program's simple statements: allocations, copies, assignments and checks. */
#ifndef TENON_CODEGEN_HOST_STATEMENT_H
#define TENON_CODEGEN_HOST_STATEMENT_H

#include "codegen/host/host.h"

/* Gives `storage` the memory for `value`, just before that is defined there. */
void host_define(Host *host, const Storage *storage, const Value *value);
/* The same for a tensor that is not a value of the graph. */
void host_allocate(Host *host, const Storage *storage, DType dtype, const Shape *shape);
/* Defines `to` as a copy of `from`, unless that is where `from` lives. */
void host_copy(Host *host, const Storage *to, const Value *from);
void host_assign(Host *host, Sym symbol, Sym value);
/* Ends the run unless `condition` holds. The message shows the values of its symbols. */
void host_check(Host *host, Sym condition, const Failure *failure);

#endif
