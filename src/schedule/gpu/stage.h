/* The stages of a GPU's kernel, each of which is one launch, and what they pass to each other. */
#ifndef TENON_SCHEDULE_GPU_STAGE_H
#define TENON_SCHEDULE_GPU_STAGE_H

#include "schedule/kernel.h"

/* Adds a stage of `blocks` blocks. */
Function *gpu_add_stage(Kernel *kernel, Sym blocks, int threads, Sym flops, const char *algorithm);
/* Adds a stage with a thread for each of `count` things, opens the branch that they take, and returns the number of
 * the thread's own. */
Sym gpu_open_threads(Kernel *kernel, Sym count, const char *algorithm, Function **function);
/* The same, with a thread for each index of a shape. */
Index gpu_open_grid(Kernel *kernel, const Shape *shape, const char *algorithm, Function **function);
/* The next stages run only if `condition` holds too. Returns what to restore the kernel's condition to. */
Sym gpu_require(Kernel *kernel, Sym condition);
/* As kernel_begin_variant, but the values that are held stay so. */
bool gpu_begin_variant(Kernel *kernel, Sym condition);
/* A temporary for the next stages. It takes no memory in a run that skips them. */
const Buffer *gpu_temporary(Kernel *kernel, DType dtype, const Shape *shape);

#endif
