/* The ops on sequences and optionals in the host program. */
#ifndef TENON_CODEGEN_HOST_CONTAINERS_H
#define TENON_CODEGEN_HOST_CONTAINERS_H

#include "codegen/host/host.h"

void host_container_op(Host *host, const Node *node);

#endif
