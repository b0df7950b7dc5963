/* What a GPU's host program calls. The files of this folder are compiled into each GPU artifact, not into Tenon.
 *
 * Each tensor has a place in device memory and an address in host memory. Kernels use the first, and the host the
 * second; only device_send and device_fetch carry elements between them. Host pages that are never touched cost
 * nothing. Each function returns non-zero if it fails, and has then recorded why. */
#ifndef TENON_RUNTIME_DEVICE_DEVICE_H
#define TENON_RUNTIME_DEVICE_DEVICE_H

#include "runtime/device_abi.h"

/* Inputs, outputs and slots are numbered. */
typedef enum { AREA_INPUT, AREA_OUTPUT, AREA_SLOT, AREA_WEIGHTS } Area;

typedef struct Place {
    Area area;
    int64_t number, offset;
} Place;

typedef struct DeviceLaunch {
    int32_t step, kernel;
    int64_t blocks;
    int32_t place_count, size_count;
    const Place *places;
    const int64_t *sizes;
    int32_t failures_before; /* in device_failures; -1 if it cannot fail */
} DeviceLaunch;

/* Runs the host program, and then all that it has launched. */
int32_t device_run(AbiRun *run, AbiEntry program);
/* Gives an output or a slot at least `bytes`. Growing loses the contents, unless `keep` is set. */
int32_t device_reserve(AbiRun *run, Place place, int64_t bytes, int32_t keep);
/* Reserves an output that continues an input along `axis`, from `past` positions to `rows`, each of `row_bytes`. Sets
 * the sizes that the axis has in the memory of each. That of the input is 0 if its rows are in the output already. */
typedef struct DeviceAppend {
    int32_t output, input, axis;
    int64_t past, rows, row_bytes;
    int64_t *input_capacity, *output_capacity;
} DeviceAppend;

int32_t device_append(AbiRun *run, const DeviceAppend *append);
int32_t device_launch(AbiRun *run, const DeviceLaunch *launch);
int32_t device_copy(AbiRun *run, Place to, Place from, int64_t bytes);
/* For an input, these two do nothing if the caller's buffer is already on the destination side. */
int32_t device_send(AbiRun *run, int32_t step, Place to, const void *from, int64_t bytes);
int32_t device_fetch(AbiRun *run, int32_t step, void *to, Place from, int64_t bytes);
/* Brings a finished output to where the caller wants it. */
int32_t device_deliver(AbiRun *run, int32_t step, void *to, Place output, int64_t bytes);

/* Kernels that were compiled together. */
typedef struct DeviceModule {
    const char *text;   /* PTX or OpenCL C */
    const char *binary; /* a cubin, or NULL */
} DeviceModule;

/* A kernel's name, from its number. No name is a prefix of another, since Oclgrind finds a kernel's shared memory by
 * prefix. */
#define KERNEL_NAME "task_%d_kernel"

typedef struct DeviceKernel {
    int32_t module, threads, shared_bytes;
    int32_t address_count, size_count; /* of its parameters */
} DeviceKernel;

typedef struct DeviceProgram {
    const DeviceModule *modules;
    const DeviceKernel *kernels;
    int32_t module_count, kernel_count;
    int32_t architecture, toolkit; /* such as 90, and 13000 for CUDA 13.0 */
    const char *float64_layer;     /* the first whose float64 cannot be emulated, or NULL */
    /* The weights are cut between tensors into segments, each an allocation. These are their starts, and the end. */
    const int64_t *segments;
    int32_t segment_count, input_count;
} DeviceProgram;

/* Generated code defines these. */
extern const DeviceProgram device_program;
extern const AbiFailure device_failures[];

#endif
