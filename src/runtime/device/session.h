/* A context's stream and memory on one device. */
#ifndef TENON_RUNTIME_DEVICE_SESSION_H
#define TENON_RUNTIME_DEVICE_SESSION_H

#include "runtime/device/driver.h"

/* The model on one device, which all its sessions share. */
typedef struct Resident {
    Driver *driver;
    Queue *queue; /* for what no session does */
    void *weights;
    struct Resident *next;
} Resident;

/* Device memory that only grows. */
typedef struct DeviceBlock {
    void *memory;
    int64_t capacity;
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
    bool must_wait;       /* the run has uploaded from the caller's memory */
    Commands pending;
    Batch batches[KEPT_BATCHES];
    int64_t batch_count; /* launched so far */
};

/* Room for one more pending command of this size. */
void *session_append(AbiSession *session, size_t bytes, AbiProblem *problem);
/* Launches the pending commands. */
bool session_flush(AbiSession *session, AbiProblem *problem);
bool session_reserve(AbiSession *session, Place place, int64_t bytes, bool keep, AbiProblem *problem);

#endif
