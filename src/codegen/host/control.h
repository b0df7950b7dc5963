/* The branches and loops of the host program. */
#ifndef TENON_CODEGEN_HOST_CONTROL_H
#define TENON_CODEGEN_HOST_CONTROL_H

#include "codegen/host/host.h"

/* Writes the statements of a branch, or of a loop's body. */
typedef void RegionWriter(Host *host, const Region *region);

void host_if(Host *host, const Node *node, RegionWriter *put_region);
void host_loop(Host *host, const Node *node, RegionWriter *put_region);

#endif
