/* A batched GEMM with a fused epilogue. Matmul and convolution both come down to it. */
#ifndef TENON_SCHEDULE_CPU_GEMM_GEMM_H
#define TENON_SCHEDULE_CPU_GEMM_GEMM_H

#include "loop/lower.h"
#include "schedule/cpu/gemm/accumulate.h"
#include "schedule/quantized_weights.h"

/* What the cost model needs to know of a GEMM. A dynamic size is costed as a typical one. */
typedef struct GemmSizes {
    Sym batches, rows, columns;
    int64_t taps; /* a row is this many runs of `channels` elements */
    Sym channels;
    int64_t row_floats; /* the memory that one more row of the left matrix takes */
    int64_t run;        /* rows come in runs of this many that are evenly spaced in memory; 0 if all are */
    bool has_weights;   /* the right matrix is constant */
} GemmSizes;

typedef struct Gemm {
    const Node *node;
    GemmSizes sizes;
    Sym batch, row, column; /* variables over the sizes */
    Index result;           /* of the node, in terms of those variables, with its flat offset */
    const char *name;
    /* If set, a pool whose windows tile the result. A window's `members` are consecutive rows, and fill a tile. */
    const Node *pooling;
    int members;
    /* The right matrices, which are packed into panels. */
    const Value *right;
    Sym right_batches, right_batch; /* how many there are, and the one that `batch` uses */
    Expr expert; /* if set, `right_batch` is a variable, and this is its value for `row`, as in a mixture of experts */
    Index (*right_index)(const Node *node, Sym batch, Sym tap, Sym channel, Sym column);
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

/* With `keeps_batches`, batch axes never join the rows. */
Gemm gemm_of_matmul(Pool *pool, const Node *node, bool keeps_batches);
/* Whether the matmul multiplies each row by a constant matrix that an index picks. */
bool matmul_has_experts(const Kernel *kernel, const Node *node);
Gemm gemm_of_experts(Kernel *kernel, const Node *node);
/* `pooling` may be NULL. */
Gemm gemm_of_conv(Pool *pool, const Node *node, const Node *pooling);
Sym gemm_flops(const Gemm *gemm);

/* Adds the channels of a row, which lie along the operand's last axis, to the depth. */
void gemm_add_channels(Gemm *gemm, const Operand *operand, OperandForm form);

/* Of a matmul: element `step` of the row that the variables stand for. */
Expr gemm_read_left(Kernel *kernel, const Gemm *gemm, Sym step);
/* An element of a right matrix; 0 past its last column. */
Expr gemm_read_right(Kernel *kernel, const Gemm *gemm, Sym batch, Sym tap, Sym channel, Sym column);
/* Packs the right matrices as [right batch, panel, step, column of the panel]: while compiling if they are constant,
 * and otherwise in a stage of their own. With two terms, step i of n holds channels i and i + n; with four, channels
 * 4i to 4i + 3. */
const Buffer *gemm_pack_right(Kernel *kernel, const Gemm *gemm, int64_t width, const MicroKernel *micro);

/* A dynamic size may still have 0 as its only value, and a tile needs at least one row. */
static inline bool may_have_elements(const Value *value) {
    for (int axis = 0; axis < value->shape.rank; axis++)
        if (value->shape.dims[axis]->high <= 0)
            return false;
    return true;
}

#endif
