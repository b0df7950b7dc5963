/* Attention: a matmul, any row-wise function of its result, and a second matmul, in one kernel. */
#ifndef TENON_SCHEDULE_GPU_ATTENTION_ATTENTION_H
#define TENON_SCHEDULE_GPU_ATTENTION_ATTENTION_H

#include "schedule/gpu/gemm/pipeline.h"

enum { TILE_KEYS = 64, ROW_PADDING = 4 };
enum { WEIGHING_REGISTERS = 32 }; /* that a thread needs to turn scores in memory into weights */

typedef struct Attention {
    Kernel *kernel;
    Contraction scores, mixing; /* the two matmuls; the caller has read all operands but the weights */
    Arithmetic arithmetic;
    const Value *masked; /* the scores after their element-wise ops, which are the first value that is reduced */
    Epilogue masking;    /* those ops */
    Destination destination;
} Attention;

/* Whether attention can use such blocks. A row of their scores takes at least two threads. */
static inline bool attention_suits(const BlockShape *shape) {
    return shape->sizes[RIGHT] == TILE_KEYS && shape->sizes[LEFT] <= TILE_KEYS;
}

/* For a softmax. These hold the scores of one tile of keys at a time. The first returns false unless the operands have
 * 16 bits, for tensor cores, and their rows are short enough. */
bool gpu_attention_in_registers(const Attention *attention);
void gpu_attention_in_shared_memory(const Attention *attention);
/* For any other function. It holds whole rows of scores. */
void gpu_attention_by_rows(const Attention *attention);

#endif
