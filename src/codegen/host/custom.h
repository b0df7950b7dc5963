/* The calls of custom operators in the host program. */
#ifndef TENON_CODEGEN_HOST_CUSTOM_H
#define TENON_CODEGEN_HOST_CUSTOM_H

#include "codegen/host/host.h"

void host_call_custom(Host *host, const Node *node);

#endif
