/* A GPU target: the facts that schedules and the cost model work from. */
#ifndef TENON_TARGET_GPU_H
#define TENON_TARGET_GPU_H

#include "base/status.h"

enum { WARP_THREADS = 32, BLOCK_THREADS = 256 }; /* the latter is the most that any kernel asks for */
enum { BUSY_THREADS = 2 * BLOCK_THREADS };       /* that keep a multiprocessor busy */

/* Rates are for one multiprocessor in one cycle. */
typedef struct Gpu {
    const char *name;
    int architecture;                    /* 90 for sm_90; 0 for OpenCL */
    int units;                           /* multiprocessors */
    int lanes;                           /* float32 multiply-adds */
    int tensor_lanes;                    /* float16 multiply-adds with float32 sums, through mma; 0 if it is not used */
    int shared_bytes;                    /* that a block may declare, on it and on every newer GPU */
    int unit_shared_bytes, unit_threads; /* that the blocks on one multiprocessor have between them */
} Gpu;

/* The threads that keep the whole device busy. */
static inline int64_t gpu_capacity(const Gpu *gpu) {
    return (int64_t)gpu->units * BUSY_THREADS;
}

/* Whether it has cp.async. */
static inline bool gpu_copies_asynchronously(const Gpu *gpu) {
    return gpu->architecture >= 80;
}

const Gpu *gpu_for_opencl(void);
/* The newest CUDA that this machine's driver runs, such as 12080 for 12.8; 0 if there is none. */
int gpu_driver_version(void);
/* `name` is such as "sm_90". NULL means that of this machine's first GPU, or sm_80 if it has none. */
MUST_CHECK Status gpu_for_cuda(Diagnostic *diagnostic, const char *name, const Gpu **gpu);

#endif
