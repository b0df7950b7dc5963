/* A contraction for the CPU's register tiles: what is known of its weights, and where its left matrix lies. */
#ifndef TENON_SCHEDULE_CPU_GEMM_GEMM_H
#define TENON_SCHEDULE_CPU_GEMM_GEMM_H

#include "loop/lower.h"
#include "schedule/contraction.h"
#include "schedule/cpu/gemm/accumulate.h"
#include "schedule/quantized_weights.h"

typedef struct Gemm {
    Contraction contraction;
    /* What the cost model needs to know of the left matrix. */
    int64_t row_floats; /* the memory that one more row takes */
    int64_t even_rows;  /* rows come in runs of this many that are evenly spaced in memory; 0 if all are */
    /* What traits.h finds. */
    unsigned traits;
    WeightOnly weight_only;       /* their quantized format, if `bits` is set */
    const float *channel_weights; /* for Winograd's guard; NULL if float Winograd cannot be used */
    int64_t largest_sum;          /* a bound on an integer convolution's results, or 0 if none was looked for */
    /* Sets the fields below, adding a stage if the left matrix cannot be read in place. */
    void (*locate_left)(Kernel *kernel, struct Gemm *gemm, OperandForm form);
    const Buffer *left;
    Sym left_offset; /* of a row, in terms of batch and row */
    /* Where dividing each row into coordinates would be slow, left_offset is in terms of `place`, the row's position in
     * `grid`, instead. */
    Shape grid;
    Index place;
    Depth depth;
    int64_t run;    /* in a left matrix of bytes, how many are contiguous along the innermost axis of the depth */
    Sym begin, end; /* if set, a row is 0 outside this part of the depth's outermost axis */
} Gemm;

Gemm gemm_of_matmul(const Contraction *matmul);
/* `pooling` may be NULL. */
Gemm gemm_of_conv(Pool *pool, const Node *node, const Node *pooling);

/* Adds the channels of a row, which lie along the operand's last axis, to the depth. */
void gemm_add_channels(Gemm *gemm, const Operand *operand, OperandForm form);

/* Packs the right matrices as [right batch, panel, step, column of the panel]: while compiling if they are constant,
 * and otherwise in a stage of their own. With two terms, step i of n holds channels i and i + n; with four, channels
 * 4i to 4i + 3. */
const Buffer *gemm_pack_right(Kernel *kernel, const Gemm *gemm, int64_t width, const MicroKernel *micro);

#endif
