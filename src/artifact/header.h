/* Writes the header of a program's artifact, in the layout of runtime/header.h. */
#ifndef TENON_ARTIFACT_HEADER_H
#define TENON_ARTIFACT_HEADER_H

#include "codegen/plan/weights.h"

/* Its checksum is left zero. Weights that are linked into a program have no extents. */
Text header_write(Arena *arena, const Program *program, WeightExtents extents);

#endif
