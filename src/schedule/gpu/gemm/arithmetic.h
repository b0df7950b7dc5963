/* The types and instructions that a contraction is computed with. */
#ifndef TENON_SCHEDULE_GPU_GEMM_ARITHMETIC_H
#define TENON_SCHEDULE_GPU_GEMM_ARITHMETIC_H

#include "schedule/contraction.h"

typedef struct Arithmetic {
    DType formats[SIDES]; /* that the operands are rounded to */
    DType sum;
    bool uses_mma; /* with float32 operands, that is TF32 */
} Arithmetic;

Arithmetic arithmetic_choose(const Kernel *kernel, const Node *node);

#endif
