/* Attention: a matmul, any row-wise function of its result, and a second matmul, in one kernel. The scores never leave
 * the cache, and the keys and the values are read where they lie. */
#ifndef TENON_SCHEDULE_CPU_ATTENTION_ATTENTION_H
#define TENON_SCHEDULE_CPU_ATTENTION_ATTENTION_H

#include "schedule/contraction.h"

typedef struct Attention {
    Kernel *kernel;
    Contraction scores, mixing; /* the two matmuls; they have the same batches and rows, which are the queries */
    /* The float values that are computed from the scores and then reduced, in order, and last the weights. Each takes a
     * pass over the keys. Only element-wise ops lead to the first. */
    LIST(const Value *) passes;
} Attention;

/* For a few queries, as in generating a token, with the lanes along the channels. */
void attention_by_rows(const Attention *attention);
/* For many: a strip of them at a time, with the lanes across the queries. */
void attention_by_strips(const Attention *attention);

#endif
