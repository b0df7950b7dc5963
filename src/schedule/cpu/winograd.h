/* The cost model of Winograd convolution. */
#ifndef TENON_SCHEDULE_CPU_WINOGRAD_H
#define TENON_SCHEDULE_CPU_WINOGRAD_H

#include "schedule/cpu/conv.h"
#include "schedule/cpu/tile.h"

/* The result is cut into square patches, which are the rows of the products. */
typedef struct WinogradPlan {
    int patch; /* outputs along a side */
    TileShape tile;
    int64_t block_tiles; /* tiles of patches in a task */
    int64_t groups;      /* tasks that share a block, each with its own panels */
    double cycles;
} WinogradPlan;

/* Returns false if Winograd does not apply, or would be slower than the direct schedule. */
bool winograd_plan(const Kernel *kernel, WinogradPlan *plan);
Shape winograd_patches(const Conv *conv, int patch); /* [images, down, across] */

#endif
