/* Winograd convolution, and its cost model. */
#ifndef TENON_SCHEDULE_CPU_WINOGRAD_WINOGRAD_H
#define TENON_SCHEDULE_CPU_WINOGRAD_WINOGRAD_H

#include "schedule/cpu/gemm/conv.h"
#include "schedule/cpu/gemm/gemm.h"

/* The result is cut into square patches, which are the rows of the GEMMs. */
typedef struct WinogradPlan {
    int patch; /* outputs along a side */
    TileShape tile;
    int64_t block_tiles; /* the most tiles of patches in a task */
    double cycles;
} WinogradPlan;

/* The weights of the input's channels for the guard, or NULL if the kernel cannot take Winograd in floats. */
const float *winograd_find(const Kernel *kernel);
bool winograd_suits(const Kernel *kernel, const Gemm *gemm, int patch);
WinogradPlan winograd_plan(const Kernel *kernel, const MicroKernel *micro, int patch, TileShape tile);
void schedule_winograd(Kernel *kernel, const Gemm *gemm, const MicroKernel *micro, int patch, TileShape tile);
Shape winograd_patches(const Conv *conv, int patch); /* [images, down, across] */

#endif
