/* The distinct rows of a matrix. */
#include "runtime/routines/order.h"
#include "runtime/strings.h"

#include <stdlib.h>

enum { ROWS, FIRSTS, GROUPS, SIZES };

static RoutinePlan plan(const AbiOperand *tensors, const int64_t *parameters) {
    (void)parameters;
    int64_t count = tensors[ROWS].dims[0];
    return (RoutinePlan){count, INT64_MAX, 2 * count * (int64_t)sizeof(Ranked)};
}

static uint64_t key_at(const AbiOperand *rows, int64_t row, int64_t column) {
    return order_key(rows->dtype, rows->data, row * rows->dims[1] + column);
}

/* qsort passes no context, so while it runs each key is the address of the rows. */
static int compare_texts(const void *left, const void *right) {
    const AbiOperand *rows =
        (const void *)(uintptr_t)((const Ranked *)left)->key; /* NOLINT(performance-no-int-to-ptr) */
    const char *const *texts = rows->data;
    int64_t a = ((const Ranked *)left)->index, b = ((const Ranked *)right)->index, width = rows->dims[1];
    int order = 0;
    for (int64_t column = 0; column < width && !order; column++)
        order = strcmp(string_text(texts[a * width + column]), string_text(texts[b * width + column]));
    return order ? order : (a > b) - (a < b);
}

/* Stable sorts by each column, from the last, leave the rows in lexical order. The keys of strings tell only which are
 * equal, so those are then ordered by their texts. */
static void sort_rows(const AbiOperand *rows, Ranked *order) {
    int64_t count = rows->dims[0];
    for (int64_t i = 0; i < count; i++)
        order[i] = (Ranked){0, i};
    for (int64_t column = rows->dims[1] - 1; column >= 0; column--) {
        for (int64_t i = 0; i < count; i++)
            order[i].key = key_at(rows, order[i].index, column);
        order_sort(order, order + count, count);
    }
    if (rows->dtype != TENON_STRING || !rows->dims[1])
        return;
    for (int64_t i = 0; i < count; i++)
        order[i].key = (uintptr_t)rows;
    qsort(order, (size_t)count, sizeof *order, compare_texts);
    for (int64_t i = 0; i < count; i++)
        order[i].key = key_at(rows, order[i].index, 0);
}

static bool rows_differ(const AbiOperand *rows, Ranked a, Ranked b) {
    bool differ = a.key != b.key;
    for (int64_t column = 1; column < rows->dims[1] && !differ; column++)
        differ = key_at(rows, a.index, column) != key_at(rows, b.index, column);
    return differ;
}

static void run(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    const AbiOperand *rows = &job->tensors[ROWS];
    int64_t *firsts = job->tensors[FIRSTS].data, *groups = job->tensors[GROUPS].data;
    int64_t *sizes = job->tensors[SIZES].data;
    Ranked *order = scratch;
    sort_rows(rows, order);
    /* On entry, groups[i] is the first row that equals row i. In either order, it is visited before the rest of its
     * group. */
    for (int64_t i = begin, first = 0; i < end; i++) {
        if (i == begin || rows_differ(rows, order[i - 1], order[i]))
            first = order[i].index;
        groups[order[i].index] = first;
    }
    int64_t count = 0;
    for (int64_t i = begin; i < end; i++) {
        int64_t row = job->parameters[0] ? order[i].index : i;
        if (groups[row] == row) {
            firsts[count] = row;
            sizes[count] = 0;
            groups[row] = count++;
        } else {
            groups[row] = groups[groups[row]];
        }
        sizes[groups[row]]++;
    }
    job->count = count;
}

const Routine routine_unique = {plan, run};
