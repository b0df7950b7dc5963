/* A context's stream and memory on one device. */
#ifndef TENON_RUNTIME_DEVICE_SESSION_H
#define TENON_RUNTIME_DEVICE_SESSION_H

#include "runtime/device/resident.h"

/* Device memory that only grows. */
typedef struct DeviceBlock {
    void *memory;
    int64_t capacity;
    /* Of an output that continues an input, in this run. */
    int64_t axis, room;
    int64_t lender; /* 1 + the input whose memory it is written to, or 0 */
} DeviceBlock;

typedef struct DeviceBlocks {
    DeviceBlock *at;
    int64_t count;
} DeviceBlocks;

typedef struct Commands {
    char *data;
    size_t bytes, capacity;
} Commands;

/* Commands that were launched together. */
typedef struct Batch {
    Commands commands;
    void *recording;
    int64_t last_use;
} Batch;

enum { KEPT_BATCHES = 16 };

struct AbiSession {
    Resident *resident;
    Queue *queue;
    bool has_callers_stream;
    DeviceBlocks areas[AREA_WEIGHTS];
    void *failure;        /* an int32: 0, or the number of the first failure of a kernel */
    bool may_have_failed; /* it has not been seen to be 0 since a kernel that can fail */
    struct OutputPool *pool;
    Commands pending;
    Batch batches[KEPT_BATCHES];
    int64_t batch_count; /* launched so far */
};

/* Makes it if it is new. That may move the others of its area. */
DeviceBlock *session_block(AbiSession *session, Place place, AbiProblem *problem);
bool session_reserve(AbiSession *session, Place place, int64_t bytes, bool keep, AbiProblem *problem);

/* In batches.c. */

/* Room for one more pending command of this size. */
void *session_append(AbiSession *session, size_t bytes, AbiProblem *problem);
/* Launches the pending commands. */
bool session_flush(AbiSession *session, AbiProblem *problem);

/* In outputs.c. Those that are not about the pool are AbiDevice's. */

struct OutputPool *output_pool_open(Resident *resident, AbiProblem *problem);
void output_pool_close(struct OutputPool *pool);
/* Fills an empty block with memory that the output had before and that suits `bytes`, if there is any. */
bool output_pool_reuse(struct OutputPool *pool, int64_t output, int64_t bytes, DeviceBlock *block);
AbiAllocation *output_take(AbiSession *session, int32_t output, void **memory, AbiProblem *problem);
int32_t output_read(const AbiAllocation *allocation, void *to, int64_t bytes, AbiProblem *problem);
void output_release(AbiAllocation *allocation);
void output_recycle(AbiAllocation *allocation);

/* In states.c, for AbiDevice. */

void states_advance(AbiDeviceRun *run, int32_t input);
int32_t states_read(AbiDeviceRun *run, int32_t input, char *to, int64_t lines, int64_t bytes, int64_t pitch);
int32_t states_gather(AbiDeviceRun *run, int32_t input, int64_t count, const int64_t *indices, int64_t bytes);

#endif
