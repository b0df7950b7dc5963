/* Matmul and convolution in one form: for each batch, row and column, a sum of products over the terms. */
#ifndef TENON_SCHEDULE_GPU_GEMM_CONTRACTION_H
#define TENON_SCHEDULE_GPU_GEMM_CONTRACTION_H

#include "schedule/kernel.h"

/* A side also names its own axis of the result: the left has the rows, and the right the columns. */
typedef enum { LEFT, RIGHT, SIDES } Side;

/* The types and instructions that a contraction is computed with. */
typedef struct Arithmetic {
    DType formats[SIDES]; /* that the operands are rounded to */
    DType sum;
    bool uses_mma; /* with float32 operands, that is TF32 */
} Arithmetic;

typedef struct Contraction {
    const Node *node;
    const char *name;
    Sym batches, sizes[SIDES], terms;
    Sym batch, outer[SIDES], term; /* variables over those, or the constant 0 */
    Index result, operands[SIDES]; /* in terms of the variables */
    Sym inside;                    /* whether the left element is inside the input, not in its padding */
    Expr elements[SIDES];          /* set by operand_read */
} Contraction;

/* With `keeps_batches`, batch axes never join the rows. */
Contraction contraction_describe(Pool *pool, const Node *node, bool keeps_batches);
Sym contraction_flops(const Contraction *contraction);
bool contraction_is_dynamic(const Contraction *contraction);

#endif
