/* What generated code and the runtime know of each other. This text is embedded in every generated source file.
 * Released artifacts rely on it: structs only grow at their ends, and no field changes its meaning. */
#ifndef TENON_RUNTIME_ABI_H
#define TENON_RUNTIME_ABI_H

#include <stdint.h>

/* A dense row-major tensor, aligned only to its element size. */
typedef struct AbiTensor {
    const void *data;
    const int64_t *dims;
} AbiTensor;

/* Why a run stopped, in the user's terms. */
typedef struct AbiFailure {
    const char *code, *layer, *op, *message;
} AbiFailure;

/* The arguments of one parallel loop. */
typedef struct AbiLaunch {
    void *const *buffers;
    const int64_t *sizes;
    int32_t failure; /* 0, or a number that a task stored atomically */
} AbiLaunch;

/* One iteration of a parallel loop. `scratch` is the thread's own, aligned to 64 bytes. */
typedef void (*AbiTask)(AbiLaunch *launch, int64_t task, void *scratch);

typedef struct AbiRun AbiRun;

/* A service that returns NULL or non-zero has recorded why, and the host program then returns non-zero at once. */
typedef struct AbiServices {
    uint64_t size; /* of this table, in bytes */
    /* The context's buffer number `slot`, of at least `bytes` (which may be 0), aligned to 64. Slots are numbered
     * densely from 0 and only grow; growing loses the contents, unless `keep` is set. A size that overflowed arrives
     * as INT64_MAX. */
    void *(*reserve)(AbiRun *run, int32_t slot, int64_t bytes, int32_t keep);
    /* Reports the shape of output `index` and returns where its elements go. Called once for each output. */
    void *(*output)(AbiRun *run, int32_t index, const int64_t *dims);
    /* Runs tasks 0 to count - 1 (there may be none) and waits for them. Each thread starts with the same contiguous
     * share in every launch, so that it finds its data in its cache. A profile charges the time to `step`. */
    int32_t (*launch)(AbiRun *run, int32_t step, AbiTask task, AbiLaunch *launch, int64_t count, int64_t scratch_bytes);
    /* Records a failure, with the values that named sizes had, and returns non-zero. */
    int32_t (*fail)(AbiRun *run, const AbiFailure *failure, int32_t count, const char *const *names,
                    const int64_t *values);
} AbiServices;

struct AbiRun {
    const AbiServices *services;
    const char *weights;     /* page-aligned */
    const AbiTensor *inputs; /* the runtime has checked them against the signature */
};

/* The host program of a code variant: 0 on success. */
typedef int32_t (*AbiEntry)(AbiRun *run);

#endif
