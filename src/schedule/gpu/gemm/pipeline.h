/* How a block computes its tile: the pipeline that brings the operands to shared memory, and the epilogue. */
#ifndef TENON_SCHEDULE_GPU_GEMM_PIPELINE_H
#define TENON_SCHEDULE_GPU_GEMM_PIPELINE_H

#include "schedule/gpu/gemm/block.h"

/* Where the sums go: buffer[offset] = the epilogue's element. */
typedef struct Destination {
    Epilogue epilogue;
    const Buffer *buffer;
    Sym offset;
} Destination;

/* Some steps of one tile. */
typedef struct Work {
    const Contraction *contraction;
    Sym batch, tile[SIDES];
    Sym first_step, steps;
} Work;

/* The kernel's output, for the sums of its last contraction. */
Destination destination_of_result(Kernel *kernel, const Contraction *contraction);
/* Computes the destination in a stage of its own, from `sum`, which is in terms of the contraction's variables. */
void destination_map(Kernel *kernel, const Destination *destination, const Contraction *contraction, Expr sum,
                     const char *purpose);

/* Finds how the block would fetch each side, and lays its tiles out to suit. */
void pipeline_survey(Block *block, const Gpu *gpu, const Contraction *contraction);
/* Gives the block its ring of tiles and its sums, in a stage that has its threads. */
void pipeline_start(Block *block, const Kernel *kernel, Function *function);
/* Leaves the work's sums in the block's. All its threads must do this. Other work may follow. */
void pipeline_accumulate(const Block *block, const Work *work);
/* Starts to copy one side of the work's first step to the start of its tile, with no pipeline. */
void pipeline_copy(const Block *block, const Work *work, Side side);
/* Applies an epilogue to the block's sums in place. Those beyond the contraction's edges become `beyond`. */
void pipeline_apply(const Block *block, const Work *work, const Epilogue *epilogue, Expr beyond);
/* `sums` is laid out as the block's are. */
void pipeline_store(const Block *block, const Work *work, const Buffer *sums, const Destination *destination);

#endif
