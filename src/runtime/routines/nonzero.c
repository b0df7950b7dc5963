/* The indices of the true elements of a list. */
#include "runtime/routines/routine.h"

#include <string.h>

static RoutinePlan plan(const AbiOperand *tensors, const int64_t *parameters) {
    (void)parameters;
    return (RoutinePlan){tensors[0].dims[0], INT64_MAX, 0};
}

static void run(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    (void)scratch;
    const uint8_t *flags = job->tensors[0].data;
    int64_t *places = job->tensors[1].data, count = 0;
    for (int64_t first = begin; first < end; first += 8) {
        /* Masks are mostly sparse, so eight flags are tested at once; among them no branch depends on the data. */
        uint64_t any = 1;
        if (first + 8 <= end)
            memcpy(&any, flags + first, sizeof any);
        for (int64_t i = first; any && i < first + 8 && i < end; i++) {
            places[count] = i;
            count += flags[i] != 0;
        }
    }
    job->count = count;
}

const Routine routine_nonzero = {plan, run};
