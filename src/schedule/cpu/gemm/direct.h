/* The direct schedule of a GEMM, and its cost model. */
#ifndef TENON_SCHEDULE_CPU_GEMM_DIRECT_H
#define TENON_SCHEDULE_CPU_GEMM_DIRECT_H

#include "schedule/cpu/gemm/gemm.h"

/* How a GEMM's loops are blocked and ordered. What depends on dynamic sizes is a Sym, and so is decided at launch. */
typedef struct DirectPlan {
    Sym tiles;           /* of full height, down the rows. The last may overlap the one before it. */
    int short_rows;      /* the height of the tiles for any rows that those leave, or 0 */
    Split blocks;        /* of tiles; a task has one */
    int64_t block_tiles; /* the most in a block */
    int64_t chunks;      /* parts of the depth, so that a part of the panel stays in cache while the tiles pass */
    bool has_all_panels; /* a task finishes each tile's rows before the next; otherwise it has one panel */
    Sym shares_panel;    /* whether consecutive tasks share their panel, and not their rows */
    bool dequantizes;    /* each chunk of a quantized panel becomes floats once, for all the tiles of a block */
} DirectPlan;

/* Cycles on one core; infinite if the tile cannot be used.  */
double direct_cycles(const Target *target, const Gemm *gemm, const MicroKernel *micro, TileShape tile);
DirectPlan direct_plan(const Target *target, const Gemm *gemm, const MicroKernel *micro, TileShape tile);
void schedule_direct(Kernel *kernel, Gemm *gemm, const MicroKernel *micro, TileShape tile);

#endif
