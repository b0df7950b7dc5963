/* Walks decision trees, from each root to a leaf. */
#include "runtime/routines/routine.h"

enum { FEATURES, FORKS, SPLITS, ROOTS, LEAVES };

typedef struct Fork {
    int32_t feature, outcomes, next[2];
} Fork;

static RoutinePlan plan(const AbiOperand *tensors, const int64_t *parameters) {
    (void)parameters;
    enum { WALK_COST = 64, LEAST_ROWS = 16 };
    return (RoutinePlan){tensors[FEATURES].dims[0], LEAST_ROWS + routine_grain(WALK_COST * tensors[ROOTS].dims[0]), 0};
}

static int outcome(double feature, double split) {
    return feature < split ? ABI_BELOW : feature == split ? ABI_EQUAL : feature > split ? ABI_ABOVE : ABI_UNORDERED;
}

/* Returns -1 if the walk leaves the tables or enters a cycle. */
static int64_t find_leaf(const AbiOperand *tensors, int64_t row, int32_t at) {
    int64_t forks = tensors[FORKS].dims[0], width = tensors[FEATURES].dims[1];
    for (int64_t steps = 0; at >= 0; steps++) {
        if (at >= forks || steps == forks)
            return -1;
        const Fork *fork = (const Fork *)tensors[FORKS].data + at;
        if (fork->feature < 0 || fork->feature >= width)
            return -1;
        double feature = real_load(&tensors[FEATURES], row * width + fork->feature);
        at = fork->next[!(fork->outcomes & outcome(feature, real_load(&tensors[SPLITS], at)))];
    }
    return ~at;
}

/* A tree at a time, so that its forks stay in the cache for all of the task's rows. */
static void run(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    (void)scratch;
    const AbiOperand *tensors = job->tensors;
    int64_t trees = tensors[ROOTS].dims[0], *leaves = tensors[LEAVES].data;
    for (int64_t tree = 0; tree < trees; tree++)
        for (int64_t row = begin; row < end; row++) {
            leaves[row * trees + tree] = find_leaf(tensors, row, ((const int32_t *)tensors[ROOTS].data)[tree]);
            if (leaves[row * trees + tree] < 0)
                routine_fail(job);
        }
}

const Routine routine_forest = {plan, run};
