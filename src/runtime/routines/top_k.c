/* The indices of the top k elements of each row, in sorted order.
 *
 * Candidates gather in a buffer of about 2k. Whenever it is full it is sorted and cut to k, and the last of those is
 * the bar that later elements must beat. So the time is linear, and most elements cost one comparison. For a small k
 * the buffer is just k long, and stays sorted. */
#include "runtime/routines/order.h"

enum { FEW = 32, BLOCK = 16 };

typedef float Floats __attribute__((vector_size(16), aligned(4), may_alias));

static int64_t buffer_size(int64_t length, int64_t k) {
    return k <= FEW ? k : 2 * k < length ? 2 * k : length;
}

static RoutinePlan plan(const AbiOperand *tensors, const int64_t *parameters) {
    int64_t rows = tensors[0].dims[0], length = tensors[0].dims[1], k = parameters[0];
    return (RoutinePlan){k ? rows : 0, routine_grain(8 * length + 64 * k),
                         2 * buffer_size(length, k) * (int64_t)sizeof(Ranked)};
}

typedef struct Selection {
    Ranked *best;
    int64_t k, size, count;
    Ranked bar; /* set once `size` elements have been offered */
} Selection;

static inline void admit(Selection *selection, Ranked item) {
    Ranked *best = selection->best;
    if (selection->k <= FEW) {
        int64_t at = selection->count < selection->k ? selection->count++ : selection->k - 1;
        for (; at > 0 && best[at - 1].key > item.key; at--)
            best[at] = best[at - 1];
        best[at] = item;
        selection->bar = best[selection->count - 1];
        return;
    }
    best[selection->count++] = item;
    if (selection->count == selection->size) {
        order_sort(best, best + selection->size, selection->count);
        selection->count = selection->k;
        selection->bar = best[selection->k - 1];
    }
}

/* Whether all of a block are surely worse than `bar`. A tie is left to the sort. */
static inline bool block_loses(const float *block, float bar, bool largest) {
    const Floats *parts = (const Floats *)block;
    __typeof__(parts[0] < bar) lost = largest
                                          ? (parts[0] < bar) & (parts[1] < bar) & (parts[2] < bar) & (parts[3] < bar)
                                          : (parts[0] > bar) & (parts[1] > bar) & (parts[2] > bar) & (parts[3] > bar);
    uint64_t halves[2];
    memcpy(halves, &lost, sizeof halves);
    return (halves[0] & halves[1]) == UINT64_MAX;
}

/* Inlined, so that float32 gets a loop of its own. */
static inline __attribute__((always_inline)) void select_row(const RoutineJob *job, int32_t dtype, int64_t row,
                                                             Ranked *best) {
    int64_t length = job->tensors[0].dims[1], k = job->parameters[0], start = row * length;
    const float *floats = job->tensors[0].data;
    bool largest = job->parameters[1];
    Selection selection = {.best = best, .k = k, .size = buffer_size(length, k)};
    for (int64_t first = 0; first < length; first += BLOCK) {
        if (dtype == TENON_FLOAT32 && first >= selection.size && first + BLOCK <= length &&
            block_loses(floats + start + first, floats[start + selection.bar.index], largest))
            continue;
        for (int64_t i = first; i < first + BLOCK && i < length; i++) {
            uint64_t key = order_key(dtype, job->tensors[0].data, start + i) ^ (largest ? UINT64_MAX : 0);
            if (key < selection.bar.key || i < selection.size)
                admit(&selection, (Ranked){key, i});
        }
    }
    if (selection.count > k)
        order_sort(best, best + selection.size, selection.count);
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
