/* Routines that few models need. The runtime stays small by lacking them: an artifact that calls one carries its code.
 * The compiler has them too, to fold constants. */
#ifndef TENON_RUNTIME_CARRIED_CARRIED_H
#define TENON_RUNTIME_CARRIED_CARRIED_H

#include "runtime/routines/routine.h"

/* Generated code defines this as `static`. */
#ifndef CARRIED
#define CARRIED
extern const Routine routine_special, routine_lu, routine_row_order, routine_substitute, routine_cholesky, routine_qr,
    routine_reflect, routine_jacobi;
#endif

/* Stands in for the service `call`. */
static inline int32_t carried_call(AbiRun *run, int32_t step, const AbiCall *call, const Routine *routine) {
    RoutineJob job = routine_prepare(routine, call->tensors, call->parameters);
    if (run->services->launch(run, step, routine_task, &job.launch, job.tasks, job.plan.scratch_bytes))
        return 1;
    return job.launch.failure ? run->services->fail(run, call->failure, 0, NULL, NULL) : 0;
}

#endif
