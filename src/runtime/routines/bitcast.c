/* Reinterprets a tensor's bytes as another type. A kernel could not preserve the bits, because it widens low-precision
 * floats as it loads them. */
#include "runtime/routines/routine.h"
#include "runtime/tensor_bytes.h"

#include <string.h>

enum { TASK_BYTES = 1 << 18 };

static RoutinePlan plan(const AbiOperand *tensors, const int64_t *parameters) {
    (void)parameters;
    return (RoutinePlan){tensor_bytes((tenon_dtype)tensors->dtype, tensors->rank, tensors->dims), TASK_BYTES, 0};
}

static void run(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    (void)scratch;
    memcpy((char *)job->tensors[1].data + begin, (const char *)job->tensors[0].data + begin, (size_t)(end - begin));
}

const Routine routine_bitcast = {plan, run};
