/* The ABI between the runtime and a GPU artifact. The artifact carries the code that drives its device, so
 * the runtime only passes requests on. As in abi.h, structs only grow at their ends. */
#ifndef TENON_RUNTIME_DEVICE_ABI_H
#define TENON_RUNTIME_DEVICE_ABI_H

#include "runtime/abi.h"

/* Why a device failed. `code` is NULL until one has. */
typedef struct AbiProblem {
    const char *code, *help;
    char message[1024];
} AbiProblem;

/* Where the caller wants an input read or an output left. */
typedef struct AbiBuffer {
    int64_t is_on_device; /* otherwise it is in host memory, as on a CPU */
    void *memory;         /* a CUDA pointer or a cl_mem; for an output, NULL means the session's own */
    int64_t offset, bytes;
} AbiBuffer;

/* Where the value of an input is, if it is a state. */
typedef struct AbiState {
    int32_t output;       /* that becomes the input; -1 if it is not a state */
    int32_t is_on_device; /* the session holds it, and the host's copy is stale */
    int64_t axis, room;   /* if it is there and has room to grow: the size of that axis in memory; else room is 0 */
} AbiState;

typedef struct AbiStepTotal {
    int64_t nanoseconds, calls;
} AbiStepTotal;

typedef struct AbiSession AbiSession;       /* a context's stream and memory on one device */
typedef struct AbiAllocation AbiAllocation; /* device memory whose ownership a session has passed to the caller */

struct AbiDeviceRun {
    AbiSession *session;
    const AbiBuffer *inputs, *outputs;
    AbiStepTotal *totals; /* NULL unless steps are to be timed */
    AbiProblem problem;
    AbiState *states; /* one for each input */
    int64_t *blocks;  /* that each step has launched, while steps are timed */
};

/* Those that can fail return NULL or non-zero, and fill in the problem. */
typedef struct AbiDevice {
    uint64_t size; /* of this table, in bytes; that of Tenon 0.1.0 ends before `recycle` */
    /* The first session on a device loads the kernels and the weights there. `stream` may be NULL. */
    AbiSession *(*open)(const char *weights, int32_t number, void *stream, AbiProblem *problem);
    void (*close)(AbiSession *session);
    const char *(*name)(const AbiSession *session);
    void *(*stream)(const AbiSession *session);
    int64_t (*memory_bytes)(const AbiSession *session);
    /* Passes ownership of an output's session-owned memory to the caller. */
    AbiAllocation *(*take)(AbiSession *session, int32_t output, void **memory, AbiProblem *problem);
    /* On CUDA it first waits for the device, even for no bytes. */
    int32_t (*read)(const AbiAllocation *allocation, void *to, int64_t bytes, AbiProblem *problem);
    void (*release)(AbiAllocation *allocation);
    /* Frees the kernels and weights, once no session or allocation is left. */
    void (*unload)(void);
    /* As release, without waiting: the session's stream may write the memory next. */
    void (*recycle)(AbiAllocation *allocation);
    /* After a run, makes a state's output its input. */
    void (*advance_state)(AbiDeviceRun *run, int32_t input);
    /* Copies `lines` runs of `bytes`, which lie `pitch` apart in a state, to dense host memory. */
    int32_t (*read_state)(AbiDeviceRun *run, int32_t input, char *to, int64_t lines, int64_t bytes, int64_t pitch);
    /* Makes slice i of a state, each of `bytes`, what slice indices[i] was. */
    int32_t (*gather_state)(AbiDeviceRun *run, int32_t input, int64_t count, const int64_t *indices, int64_t bytes);
} AbiDevice;

#endif
