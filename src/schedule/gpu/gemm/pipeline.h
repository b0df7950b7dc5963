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

/* Finds how the block would fetch each side. */
void pipeline_survey(Block *block, const Gpu *gpu, const Contraction *contraction);
/* Adds a stage of such blocks. */
void pipeline_add_stage(Kernel *kernel, Block *block, Sym blocks, Sym flops, const char *algorithm);
/* Leaves the work's sums in the block's. All its threads must do this. Other work may follow. */
void pipeline_accumulate(const Block *block, const Work *work);
/* `sums` is laid out as the block's are. */
void pipeline_store(const Block *block, const Work *work, const Buffer *sums, const Destination *destination);

#endif
