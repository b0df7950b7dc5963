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

/* Returns false if there is no such routine. */
bool routine_prepare(RoutineJob *job, const AbiCall *call);
void routine_task(AbiLaunch *launch, int64_t task, void *scratch);

/* For the routines themselves. */

extern const Routine routine_top_k, routine_nonzero, routine_unique, routine_nms, routine_determinant, routine_fft,
    routine_random, routine_region_align, routine_region_max, routine_bitcast, routine_forest, routine_thresholds;
extern const Routine routine_special, routine_lu, routine_row_order, routine_substitute, routine_cholesky, routine_qr, routine_reflect, routine_jacobi;
extern const Routine routine_strings, routine_join, routine_count_parts, routine_split, routine_change_case,
    routine_format, routine_parse, routine_match, routine_look_up;

/* How many items make a task large enough to give to a thread, if each takes about `cost` instructions. */
int64_t routine_grain(int64_t cost);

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
