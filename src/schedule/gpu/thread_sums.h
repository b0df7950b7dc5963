/* Keeps rounding from piling up in a thread's sums. Every so many turns of their loop, the sums are added to totals,
 * and go on from what that addition left out. */
#ifndef TENON_SCHEDULE_GPU_THREAD_SUMS_H
#define TENON_SCHEDULE_GPU_THREAD_SUMS_H

#include "loop/function.h"

typedef struct ThreadSums {
    Function *function;
    const Buffer *sums; /* local */
    int count;
    int terms_per_turn;
    const Buffer *totals; /* NULL if the sums need no help, and the functions below do nothing */
} ThreadSums;

/* Before the loop. The caller has set all but the totals. */
void thread_sums_start(ThreadSums *sum, ExprOp combine, Sym turns);
/* At the end of each turn. */
void thread_sums_settle(const ThreadSums *sum, Sym turn);
/* After the loop. It leaves the results in the sums. */
void thread_sums_finish(const ThreadSums *sum);

#endif
