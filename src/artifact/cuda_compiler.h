/* Compiles CUDA C with the toolkit. No GPU or driver is needed. */
#ifndef TENON_ARTIFACT_CUDA_COMPILER_H
#define TENON_ARTIFACT_CUDA_COMPILER_H

#include "base/file.h"
#include "ir/graph.h"

typedef struct CompiledModule {
    Span text, binary;
} CompiledModule;

/* Fails unless NVRTC is there. `*toolkit` is set to its version, such as 13000 for 13.0. */
MUST_CHECK Status cuda_find_toolkit(Context *context, int *toolkit);
/* Replaces the text of each module, which is CUDA C with a NUL after it, by PTX, and adds the machine code for
 * sm_`architecture`. `*toolkit` is set to its version, such as 13000 for 13.0. */
MUST_CHECK Status cuda_compile(Context *context, int architecture, CompiledModule *modules, int count, int *toolkit);

#endif
