/* Kernel launches in the host program. */
#ifndef TENON_CODEGEN_HOST_LAUNCH_H
#define TENON_CODEGEN_HOST_LAUNCH_H

#include "codegen/host/host.h"

/* Allocates the kernel's result and temporaries, and launches each of its stages. */
void host_launch(Host *host, const Action *action);

#endif
