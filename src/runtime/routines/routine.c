/* Finds a routine by its number, and cuts its work into tasks. */
#include "runtime/routines/routine.h"

enum { TASK_COST = 32768 };

static const Routine *const routines[] = {
    [ABI_TOP_K] = &routine_top_k,
    [ABI_NONZERO] = &routine_nonzero,
    [ABI_UNIQUE] = &routine_unique,
    [ABI_NMS] = &routine_nms,
    [ABI_DETERMINANT] = &routine_determinant,
    [ABI_FFT] = &routine_fft,
    [ABI_RANDOM] = &routine_random,
    [ABI_REGION_ALIGN] = &routine_region_align,
    [ABI_REGION_MAX] = &routine_region_max,
    [ABI_BITCAST] = &routine_bitcast,
    [ABI_STRINGS] = &routine_strings,
    [ABI_JOIN] = &routine_join,
    [ABI_COUNT_PARTS] = &routine_count_parts,
    [ABI_SPLIT] = &routine_split,
    [ABI_CHANGE_CASE] = &routine_change_case,
    [ABI_FORMAT] = &routine_format,
    [ABI_PARSE] = &routine_parse,
    [ABI_MATCH] = &routine_match,
    [ABI_LOOK_UP] = &routine_look_up,
    [ABI_FOREST] = &routine_forest,
    [ABI_THRESHOLDS] = &routine_thresholds,
    [ABI_SPECIAL] = &routine_special,
    [ABI_LU] = &routine_lu,
    [ABI_ROW_ORDER] = &routine_row_order,
    [ABI_SUBSTITUTE] = &routine_substitute,
    [ABI_CHOLESKY] = &routine_cholesky,
    [ABI_QR] = &routine_qr,
    [ABI_REFLECT] = &routine_reflect,
    [ABI_JACOBI] = &routine_jacobi,
};

int64_t routine_grain(int64_t cost) {
    return TASK_COST / (cost > 1 ? cost : 1) + 1;
}

bool routine_prepare(RoutineJob *job, const AbiCall *call) {
    if (call->routine < 1 || (size_t)call->routine >= sizeof routines / sizeof routines[0])
        return false;
    const Routine *routine = routines[call->routine];
    RoutinePlan plan = routine->plan(call->tensors, call->parameters);
    *job = (RoutineJob){.routine = routine,
                        .tensors = call->tensors,
                        .parameters = call->parameters,
                        .plan = plan,
                        .tasks = plan.items ? (plan.items - 1) / plan.grain + 1 : 0};
    return true;
}

void routine_task(AbiLaunch *launch, int64_t task, void *scratch) {
    RoutineJob *job = (RoutineJob *)launch;
    int64_t begin = task * job->plan.grain, rest = job->plan.items - begin;
    job->routine->run(job, begin, begin + (rest < job->plan.grain ? rest : job->plan.grain), scratch);
}
