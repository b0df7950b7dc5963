/* A GPU's kernels, which an artifact holds as data. */
#ifndef TENON_ARTIFACT_GPU_MODULES_H
#define TENON_ARTIFACT_GPU_MODULES_H

#include "codegen/program.h"

/* Compiles the modules, and returns the program with one more unit, which holds them. */
MUST_CHECK Status gpu_modules_embed(Context *context, const Program **program);

#endif
