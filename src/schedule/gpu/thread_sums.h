/* Compensated summation for a thread's long sums. Every so many iterations, the sums are added to totals, and restart
 * from the rounding error of that addition. */
#ifndef TENON_SCHEDULE_GPU_THREAD_SUMS_H
#define TENON_SCHEDULE_GPU_THREAD_SUMS_H

#include "loop/function.h"

typedef struct ThreadSums {
    Function *function;
    const Buffer *sums; /* local */
    int count;
    int terms_per_iteration;
    const Buffer *totals; /* NULL if the sums need no help, and the functions below do nothing */
} ThreadSums;

/* Whether sums of so many iterations need the totals. */
bool thread_sums_are_long(DType dtype, int terms_per_iteration, Sym iterations);
/* Before the loop. The caller has set all but the totals. */
void thread_sums_start(ThreadSums *sum, ExprOp combine, Sym iterations);
/* At the end of each iteration. */
void thread_sums_carry(const ThreadSums *sum, Sym iteration);
/* After the loop. It leaves the results in the sums. */
void thread_sums_finish(const ThreadSums *sum);

#endif
