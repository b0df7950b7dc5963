/* The places of the k first elements of each row, in sorted order.
 *
 * Candidates gather in a buffer of about 2k. Whenever it is full it is sorted and cut to k, and the last of those is
 * the bar that later elements must beat. So the time is linear, and most elements cost one comparison. */
#include "runtime/routines/order.h"

enum { LEAST_SLACK = 16 };

static int64_t buffer_size(int64_t length, int64_t k) {
    return 2 * k + LEAST_SLACK < length ? 2 * k + LEAST_SLACK : length;
}

static RoutinePlan plan(const AbiOperand *tensors, const int64_t *parameters) {
    int64_t rows = tensors[0].dims[0], length = tensors[0].dims[1], k = parameters[0];
    return (RoutinePlan){k ? rows : 0, routine_grain(8 * length + 64 * k),
                         2 * buffer_size(length, k) * (int64_t)sizeof(Ranked)};
}

/* Inlined, so that each type of key gets a loop of its own. */
static inline __attribute__((always_inline)) void select_row(const RoutineJob *job, int32_t dtype, int64_t row,
                                                             Ranked *best) {
    const void *data = job->tensors[0].data;
    int64_t length = job->tensors[0].dims[1], k = job->parameters[0], size = buffer_size(length, k), count = 0;
    uint64_t flip = job->parameters[1] ? UINT64_MAX : 0, bar = 0;
    for (int64_t i = 0; i < length; i++) {
        uint64_t key = order_key(dtype, data, row * length + i) ^ flip;
        if (key >= bar && i >= size)
            continue;
        best[count++] = (Ranked){key, i};
        if (count == size) {
            order_sort(best, best + size, count);
            count = k;
            bar = best[k - 1].key;
        }
    }
    if (count > k)
        order_sort(best, best + size, count);
    for (int64_t i = 0; i < k; i++)
        ((int64_t *)job->tensors[1].data)[row * k + i] = best[i].index;
}

static void run(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    for (int64_t row = begin; row < end; row++) {
        if (job->tensors[0].dtype == TENON_FLOAT32)
            select_row(job, TENON_FLOAT32, row, scratch);
        else
            select_row(job, job->tensors[0].dtype, row, scratch);
    }
}

const Routine routine_top_k = {plan, run};
