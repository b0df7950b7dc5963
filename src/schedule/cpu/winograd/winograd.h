/* Winograd convolution, and its cost model. */
#ifndef TENON_SCHEDULE_CPU_WINOGRAD_WINOGRAD_H
#define TENON_SCHEDULE_CPU_WINOGRAD_WINOGRAD_H

#include "schedule/cpu/conv.h"
#include "schedule/cpu/micro_kernel.h"

/* The result is cut into square patches, which are the rows of the GEMMs. */
typedef struct WinogradPlan {
    int patch; /* outputs along a side */
    TileShape tile;
    int64_t block_tiles; /* tiles of patches in a task */
    int64_t groups;      /* tasks that share a block, each with its own panels */
    double cycles;
} WinogradPlan;

/* The weights of the input's channels for the guard, or NULL if the kernel cannot take Winograd. */
const float *winograd_find(const Kernel *kernel);
/* Its cycles are infinite if the patch is too large for the window. */
WinogradPlan winograd_plan(const Kernel *kernel, int patch, TileShape tile);
void schedule_winograd(Kernel *kernel, const float *channel_weights, int patch, TileShape tile);
Shape winograd_patches(const Conv *conv, int patch); /* [images, down, across] */

#endif
