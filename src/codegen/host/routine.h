/* The calls of the runtime's routines in the host program. */
#ifndef TENON_CODEGEN_HOST_ROUTINE_H
#define TENON_CODEGEN_HOST_ROUTINE_H

#include "codegen/host/host.h"

void host_call_routine(Host *host, const Node *node);

#endif
