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
};

/* Those that can fail return NULL or non-zero, and fill in the problem. */
typedef struct AbiDevice {
    uint64_t size; /* of this table, in bytes */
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
} AbiDevice;

#endif
