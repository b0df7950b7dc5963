/* A GPU target: the facts that schedules and the cost model work from. */
#ifndef TENON_TARGET_GPU_H
#define TENON_TARGET_GPU_H

#include "base/status.h"

enum { WARP_THREADS = 32, BLOCK_THREADS = 256 }; /* the latter is the most that any kernel asks for */

/* Rates are for one multiprocessor in one cycle. */
typedef struct Gpu {
    const char *name;
    int architecture; /* 90 for sm_90; 0 for OpenCL */
    int units;        /* multiprocessors */
    int lanes;        /* float32 multiply-adds */
    int tensor_lanes; /* float16 multiply-adds with float32 sums, through mma; 0 if it is not used */
    int shared_bytes; /* that a block may declare */
} Gpu;

/* The threads that keep the whole device busy. */
static inline int64_t gpu_capacity(const Gpu *gpu) {
    return (int64_t)gpu->units * 2 * BLOCK_THREADS;
}

const Gpu *gpu_for_opencl(void);
/* `name` is such as "sm_90". NULL means that of this machine's first GPU, or sm_80 if it has none. */
MUST_CHECK Status gpu_for_cuda(Diagnostic *diagnostic, const char *name, const Gpu **gpu);

#endif
