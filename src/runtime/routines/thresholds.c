/* Walks decision trees whose every test is "feature <= threshold" in float32.
 *
 * A CPU cannot predict which way a node goes. So several walks take their steps in turn, with no branch on the data,
 * and each one's loads overlap with the others'. */
#include "runtime/routines/routine.h"

enum { FEATURES, NODES, ROOTS, LEAVES };
enum { WALKS = 8 };

typedef struct TreeNode {
    float threshold;
    uint32_t feature, next[2];
} TreeNode;

typedef struct Trees {
    const TreeNode *nodes;
    uint64_t count, width, leaves;
} Trees;

static RoutinePlan plan(const AbiOperand *tensors, const int64_t *parameters) {
    (void)parameters;
    enum { WALK_COST = 64, ROWS = 256 };
    return (RoutinePlan){tensors[FEATURES].dims[0],
                         ROWS * (1 + routine_grain(WALK_COST * tensors[ROOTS].dims[0]) / ROWS), 0};
}

/* Moves each of `at` to its leaf, where a walk stays while the others go on. Walk i reads the features at `row + i *
 * stride`. Returns false if one leaves the tables or enters a cycle. */
static inline __attribute__((always_inline)) bool descend(Trees trees, const float *row, int64_t stride,
                                                          uint64_t at[WALKS]) {
    for (uint64_t steps = 0; steps <= trees.count; steps++) {
        uint64_t ended = ~UINT64_C(0); /* its top bit says whether all have */
#pragma GCC unroll 8
        for (int i = 0; i < WALKS; i++) {
            if (__builtin_expect(at[i] >= trees.count, 0))
                return false;
            const TreeNode *node = &trees.nodes[at[i]];
            if (__builtin_expect(node->feature >= trees.width, 0))
                return false;
            at[i] = node->next[row[i * stride + node->feature] <= node->threshold];
            ended &= at[i] - trees.leaves;
        }
        if (ended >> 63)
            return true;
    }
    return false;
}

/* Whole groups of rows take a tree at a time, so that its nodes stay in the cache. The other rows take several trees.
 */
static void run(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    (void)scratch;
    const AbiOperand *tensors = job->tensors;
    const uint32_t *roots = tensors[ROOTS].data;
    const float *features = tensors[FEATURES].data;
    int64_t count = tensors[ROOTS].dims[0], width = tensors[FEATURES].dims[1], *leaves = tensors[LEAVES].data;
    int64_t rest = end - (end - begin) % WALKS;
    Trees trees = {tensors[NODES].data, (uint64_t)tensors[NODES].dims[0], (uint64_t)width,
                   (uint64_t)job->parameters[0]};
    uint64_t at[WALKS];
    bool is_sound = true;
    for (int64_t tree = 0; tree < count; tree++) {
        for (int64_t row = begin; row < rest; row += WALKS) {
            for (int i = 0; i < WALKS; i++)
                at[i] = roots[tree];
            is_sound = is_sound && descend(trees, features + row * width, width, at);
            for (int i = 0; i < WALKS; i++)
                leaves[tree * tensors[FEATURES].dims[0] + row + i] = (int64_t)at[i];
        }
    }
    for (int64_t row = rest; row < end; row++) {
        for (int64_t tree = 0; tree < count; tree += WALKS) {
            for (int i = 0; i < WALKS; i++)
                at[i] = roots[tree + i < count ? tree + i : tree];
            is_sound = is_sound && descend(trees, features + row * width, 0, at);
            for (int i = 0; i < WALKS && tree + i < count; i++)
                leaves[(tree + i) * tensors[FEATURES].dims[0] + row] = (int64_t)at[i];
        }
    }
    if (!is_sound)
        routine_fail(job);
}

const Routine routine_thresholds = {plan, run};
