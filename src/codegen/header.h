/* Writes the header of a program's artifact, in the layout of runtime/header.h. */
#ifndef TENON_CODEGEN_HEADER_H
#define TENON_CODEGEN_HEADER_H

#include "codegen/weights.h"

/* Its checksum is left zero. Weights that are linked into a program have no extents. */
Text header_write(Arena *arena, const Program *program, WeightExtents extents);

#endif
