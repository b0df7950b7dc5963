/* Routines: operators whose work depends on their data, so that no expression defines them. Generated code calls
 * them through the service table, and the compiler calls them to fold constants. runtime/abi.h says what each computes.
 */
#ifndef TENON_RUNTIME_ROUTINES_ROUTINE_H
#define TENON_RUNTIME_ROUTINES_ROUTINE_H

#include "runtime/abi.h"
#include "tenon/runtime.h"

/* The work of a call: independent items, of which a task takes `grain`. */
typedef struct RoutinePlan {
    int64_t items, grain;
    int64_t scratch_bytes; /* for each task */
} RoutinePlan;

typedef struct RoutineJob RoutineJob;

typedef struct Routine {
    RoutinePlan (*plan)(const AbiOperand *tensors, const int64_t *parameters);
    /* Does items [begin, end). */
    void (*run)(RoutineJob *job, int64_t begin, int64_t end, void *scratch);
} Routine;

struct RoutineJob {
    AbiLaunch launch; /* first, so that a task finds the job from it; `failure` says that an operand was bad */
    const Routine *routine;
    const AbiOperand *tensors;
    const int64_t *parameters;
    RoutinePlan plan;
    int64_t tasks;
    int64_t count;               /* what a routine that counts has found */
    uint64_t seed, turn;         /* the context's seed, and this step's calls since it was set */
    struct StringTable *strings; /* the context's; a call that involves strings is never folded */
};

/* A table of these ends with a row that has no routine. */
typedef struct RoutineRow {
    int32_t number;
    const Routine *routine;
} RoutineRow;

extern const RoutineRow runtime_routines[];

/* NULL if the table lacks it. */
static inline const Routine *routine_find(const RoutineRow *rows, int32_t number) {
    while (rows->routine && rows->number != number)
        rows++;
    return rows->routine;
}

static inline RoutineJob routine_prepare(const Routine *routine, const AbiOperand *tensors, const int64_t *parameters) {
    RoutinePlan plan = routine->plan(tensors, parameters);
    return (RoutineJob){.routine = routine,
                        .tensors = tensors,
                        .parameters = parameters,
                        .plan = plan,
                        .tasks = plan.items ? (plan.items - 1) / plan.grain + 1 : 0};
}

static inline void routine_task(AbiLaunch *launch, int64_t task, void *scratch) {
    RoutineJob *job = (RoutineJob *)launch;
    int64_t begin = task * job->plan.grain, rest = job->plan.items - begin;
    job->routine->run(job, begin, begin + (rest < job->plan.grain ? rest : job->plan.grain), scratch);
}

/* For the routines themselves. */

extern const Routine routine_top_k, routine_nonzero, routine_unique, routine_nms, routine_determinant, routine_fft,
    routine_random, routine_region_align, routine_region_max, routine_bitcast, routine_forest, routine_thresholds;
extern const Routine routine_strings, routine_join, routine_count_parts, routine_split, routine_change_case,
    routine_format, routine_parse, routine_match, routine_look_up;

/* How many items make a task large enough to give to a thread, if each takes about `cost` instructions. */
static inline int64_t routine_grain(int64_t cost) {
    enum { TASK_COST = 32768 };
    return TASK_COST / (cost > 1 ? cost : 1) + 1;
}

static inline void routine_fail(RoutineJob *job) {
    __atomic_store_n(&job->launch.failure, 1, __ATOMIC_RELAXED);
}

/* Elements of a float32 or float64 tensor. */
static inline double real_load(const AbiOperand *tensor, int64_t index) {
    return tensor->dtype == TENON_FLOAT32 ? ((const float *)tensor->data)[index]
                                          : ((const double *)tensor->data)[index];
}

static inline void real_store(const AbiOperand *tensor, int64_t index, double value) {
    if (tensor->dtype == TENON_FLOAT32)
        ((float *)tensor->data)[index] = (float)value;
    else
        ((double *)tensor->data)[index] = value;
}

#endif
