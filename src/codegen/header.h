/* Writes the header of a program's artifact, in the layout of runtime/header.h. */
#ifndef TENON_CODEGEN_HEADER_H
#define TENON_CODEGEN_HEADER_H

#include "codegen/program.h"

/* Its checksum is left zero. */
Text header_write(Arena *arena, const Program *program);

#endif
