/* What a microcontroller can run, and what that takes of it. */
#ifndef TENON_ARTIFACT_EMIT_MICROCONTROLLER_H
#define TENON_ARTIFACT_EMIT_MICROCONTROLLER_H

#include "codegen/program.h"
#include "tenon/compiler.h"

/* Fails, naming the layer or the input, if the program needs a heap or more than 32 bits can address. */
MUST_CHECK Status microcontroller_check(Context *context, const Program *program);
tenon_footprint microcontroller_footprint(const Program *program);

#endif
