/* Random numbers. Each is a hash of its index and of a key for the call, so it is the same on any thread. */
#include "runtime/routines/routine.h"

#include <math.h>

enum { NORMAL, STREAM, SEEDED };

/* Draw `index` of the SplitMix64 generator that starts at `key`. */
static uint64_t draw(uint64_t key, uint64_t index) {
    uint64_t bits = key + (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

/* In [0, 1), with no more digits than a float of `digits` holds, so that storing it does not round it up to 1. */
static double uniform(uint64_t key, int64_t index, int digits) {
    return (double)(int64_t)(draw(key, (uint64_t)index) >> (64 - digits) << (53 - digits)) * 0x1p-53;
}

/* An item is two elements, since the Box-Muller transform gives a pair. */
static RoutinePlan plan(const AbiOperand *tensors, const int64_t *parameters) {
    return (RoutinePlan){(tensors[0].dims[0] + 1) / 2, routine_grain(parameters[NORMAL] ? 128 : 24), 0};
}

static void run(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    (void)scratch;
    const AbiOperand *result = job->tensors;
    const int64_t *parameters = job->parameters;
    uint64_t origin = parameters[SEEDED] ? 0 : draw(job->seed, 0);
    uint64_t key = draw(draw(origin, (uint64_t)parameters[STREAM]), job->turn);
    int digits = result->dtype == TENON_FLOAT32 && !parameters[NORMAL] ? 24 : 53;
    for (int64_t i = 2 * begin; i < 2 * end; i += 2) {
        double first = uniform(key, i, digits), second = uniform(key, i + 1, digits);
        if (parameters[NORMAL] && result->dtype == TENON_FLOAT32) {
            float radius = sqrtf(-2 * logf((float)(1 - first))), angle = (float)(2 * M_PI * second);
            first = radius * cosf(angle);
            second = radius * sinf(angle);
        } else if (parameters[NORMAL]) {
            double radius = sqrt(-2 * log(1 - first)), angle = 2 * M_PI * second;
            first = radius * cos(angle);
            second = radius * sin(angle);
        }
        real_store(result, i, first);
        if (i + 1 < result->dims[0])
            real_store(result, i + 1, second);
    }
}

const Routine routine_random = {plan, run};
