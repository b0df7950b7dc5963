/* The direct schedule of a GEMM, and its cost model. */
#ifndef TENON_SCHEDULE_CPU_DIRECT_H
#define TENON_SCHEDULE_CPU_DIRECT_H

#include "schedule/cpu/gemm.h"

/* How a GEMM is cut into tasks. */
typedef struct DirectPlan {
    TileShape tile;
    int64_t block_tiles; /* the most tiles, down the rows, in a task */
    int64_t chunks;      /* parts of the depth, so that a part of the panel stays in cache while the tiles pass */
    enum {
        BY_PANEL, /* a task has one panel, and consecutive tasks share it */
        BY_BLOCK, /* a task has one panel, and consecutive tasks share their rows */
        BY_ROW,   /* a task has all panels, and finishes each tile's rows before the next */
    } order;
} DirectPlan;

/* Cycles on one core; infinite if the tile cannot be used.  */
double direct_cycles(const Target *target, const GemmSizes *sizes, TileShape tile, Packing packing);
DirectPlan direct_plan(const Target *target, const Gemm *gemm, TileShape tile, Packing packing);
void schedule_direct(Kernel *kernel, Gemm *gemm, TileShape tile, Packing packing);

#endif
