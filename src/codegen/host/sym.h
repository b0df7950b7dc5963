/* Symbolic integers as C expressions of the host program. */
#ifndef TENON_CODEGEN_HOST_SYM_H
#define TENON_CODEGEN_HOST_SYM_H

#include "codegen/host/host.h"

const char *host_sym(Host *host, Sym value);

#endif
