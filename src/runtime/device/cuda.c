/* NVIDIA GPUs, through the driver's API alone. Tenon works in a device's primary context, as PyTorch and the CUDA
 * runtime do, so their memory and streams are valid here. */
#include "runtime/device/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* CUDA_KERNEL_NODE_PARAMS_v1 */
typedef struct KernelNode {
    void *function;
    unsigned grid[3], block[3], shared_bytes;
    void **parameters, **extra;
} KernelNode;

/* X(name, parameters). Each returns a CUresult. Handles are pointers, and device pointers 64-bit integers. */
#define CUDA_FUNCTIONS(X)                                                                                       \
    X(cuInit, (unsigned))                                                                                       \
    X(cuGetErrorString, (int, const char **))                                                                   \
    X(cuDriverGetVersion, (int *))                                                                              \
    X(cuDeviceGetCount, (int *))                                                                                \
    X(cuDeviceGet, (int *, int))                                                                                \
    X(cuDeviceGetName, (char *, int, int))                                                                      \
    X(cuDeviceGetAttribute, (int *, int, int))                                                                  \
    X(cuDeviceTotalMem_v2, (size_t *, int))                                                                     \
    X(cuDevicePrimaryCtxRetain, (void **, int))                                                                 \
    X(cuCtxPushCurrent_v2, (void *))                                                                            \
    X(cuCtxPopCurrent_v2, (void **))                                                                            \
    X(cuCtxSynchronize, (void))                                                                                 \
    X(cuModuleLoadData, (void **, const void *))                                                                \
    X(cuModuleGetFunction, (void **, void *, const char *))                                                     \
    X(cuFuncSetAttribute, (void *, int, int))                                                                   \
    X(cuModuleUnload, (void *))                                                                                 \
    X(cuMemAlloc_v2, (uint64_t *, size_t))                                                                      \
    X(cuMemFree_v2, (uint64_t))                                                                                 \
    X(cuMemHostAlloc, (void **, size_t, unsigned))                                                              \
    X(cuMemFreeHost, (void *))                                                                                  \
    X(cuMemcpyHtoDAsync_v2, (uint64_t, const void *, size_t, void *))                                           \
    X(cuMemcpyDtoHAsync_v2, (void *, uint64_t, size_t, void *))                                                 \
    X(cuMemcpyDtoDAsync_v2, (uint64_t, uint64_t, size_t, void *))                                               \
    X(cuStreamCreate, (void **, unsigned))                                                                      \
    X(cuStreamSynchronize, (void *))                                                                            \
    X(cuStreamDestroy_v2, (void *))                                                                             \
    X(cuLaunchKernel,                                                                                           \
      (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **)) \
    X(cuEventCreate, (void **, unsigned))                                                                       \
    X(cuEventRecord, (void *, void *))                                                                          \
    X(cuEventElapsedTime, (float *, void *, void *))                                                            \
    X(cuEventDestroy_v2, (void *))                                                                              \
    X(cuGraphCreate, (void **, unsigned))                                                                       \
    X(cuGraphAddKernelNode, (void **, void *, void *const *, size_t, const KernelNode *))                       \
    X(cuGraphInstantiateWithFlags, (void **, void *, unsigned long long))                                       \
    X(cuGraphExecKernelNodeSetParams, (void *, void *, const KernelNode *))                                     \
    X(cuGraphDestroy, (void *))                                                                                 \
    X(cuGraphLaunch, (void *, void *))                                                                          \
    X(cuGraphExecDestroy, (void *))

#define AS_FIELD(name, parameters) int(*name) parameters;
#define AS_NAME(name, parameters) #name "\0"

typedef struct Cuda {
    CUDA_FUNCTIONS(AS_FIELD)
} Cuda;

enum { OUT_OF_MEMORY = 2, STUB_LIBRARY = 34, DEVICE_UNAVAILABLE = 46, NO_DEVICE = 100, UNSUPPORTED_PTX_VERSION = 222 };
enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, MOST_SHARED_BYTES = 97, DYNAMIC_SHARED_BYTES = 8 };
enum { PARAMETER_BUFFER = 1, PARAMETER_BUFFER_SIZE = 2 };
enum { MOST_PARAMETERS = 512 }; /* of 8 bytes; the compiler keeps within it */
enum { LEAST_STAGING_BYTES = 64 << 10, MOST_STAGING_BYTES = 8 << 20 };

static const char install_driver[] =
    "install NVIDIA's driver, of release 470 or later, or compile the model with --target native for the CPU";

struct Driver {
    Cuda cuda;
    int number;
    char name[128];
    size_t memory_bytes;
    void *context;
    void **modules, **kernels;
};

struct Queue {
    Driver *driver;
    void *stream, *own_stream;
    void *events[2];
    /* Pinned memory that transfers pass through. Uploads that may be under way fill it as far as `staged`. */
    char *staging;
    int64_t staging_bytes, staged;
};

/* A graph, whose nodes are needed to change its executable form. */
typedef struct Recording {
    void *graph, *executable, *nodes[];
} Recording;

static bool check(const Driver *driver, int result, const char *doing, AbiProblem *problem) {
    const char *reason = NULL;
    if (!result)
        return true;
    if (result == DEVICE_UNAVAILABLE)
        return problem_busy(problem, *driver->name ? driver->name : "the GPU");
    driver->cuda.cuGetErrorString(result, &reason);
    return problem_set(problem, result == OUT_OF_MEMORY ? "out-of-device-memory" : "device-failed",
                       result == OUT_OF_MEMORY ? "stop other programs on the device"
                                               : "check the device with nvidia-smi; CUDA does not survive a fork",
                       "CUDA failed while %s: %s (error %d)", doing, reason ? reason : "no reason given", result);
}

static bool find_device(Driver *driver, int *device, AbiProblem *problem) {
    const Cuda *cuda = &driver->cuda;
    int count = 0, major = 0, minor = 0, shared = 0, started = cuda->cuInit(0), wanted = device_program.architecture;
    if (started == STUB_LIBRARY)
        return problem_set(problem, "no-driver", install_driver, "libcuda.so.1 is the toolkit's stub, not a driver");
    if (started != NO_DEVICE && !check(driver, started ? started : cuda->cuDeviceGetCount(&count), "starting", problem))
        return false;
    if (driver->number >= count)
        return problem_no_such_device(problem, "CUDA", driver->number, count);
    int result = cuda->cuDeviceGet(device, driver->number);
    result = result ? result : cuda->cuDeviceGetName(driver->name, sizeof driver->name, *device);
    result = result ? result : cuda->cuDeviceGetAttribute(&major, CAPABILITY_MAJOR, *device);
    result = result ? result : cuda->cuDeviceGetAttribute(&minor, CAPABILITY_MINOR, *device);
    result = result ? result : cuda->cuDeviceGetAttribute(&shared, MOST_SHARED_BYTES, *device);
    result = result ? result : cuda->cuDeviceTotalMem_v2(&driver->memory_bytes, *device);
    if (!check(driver, result, "examining the device", problem))
        return false;
    const char *help = "choose another device, or compile the model on this machine with --target cuda";
    if (10 * major + minor < wanted)
        return problem_set(problem, "unsupported-device", help,
                           "%s is too old: it is sm_%d%d, and the model was compiled for sm_%d or newer", driver->name,
                           major, minor, wanted);
    for (int i = 0; i < device_program.kernel_count; i++)
        if (device_program.kernels[i].shared_bytes > shared)
            return problem_set(problem, "unsupported-device", help,
                               "%s is too small: a kernel needs %d bytes of shared memory, and it has %d", driver->name,
                               (int)device_program.kernels[i].shared_bytes, shared);
    return true;
}

/* The driver refuses machine code for another generation, and then compiles the PTX. */
static bool load_module(Driver *driver, int index, AbiProblem *problem) {
    const Cuda *cuda = &driver->cuda;
    const DeviceModule *module = &device_program.modules[index];
    if (!cuda->cuModuleLoadData(&driver->modules[index], module->binary))
        return true;
    driver->modules[index] = NULL;
    int result = cuda->cuModuleLoadData(&driver->modules[index], module->text), version = 0;
    cuda->cuDriverGetVersion(&version);
    if (result != UNSUPPORTED_PTX_VERSION)
        return check(driver, result, "loading the kernels", problem);
    return problem_set(problem, "old-driver", "update NVIDIA's driver, or compile the model with an older CUDA toolkit",
                       "the model was compiled with CUDA %d.%d, and the driver supports %d.%d at most",
                       device_program.toolkit / 1000, device_program.toolkit % 1000 / 10, version / 1000,
                       version % 1000 / 10);
}

static bool load_kernels(Driver *driver, AbiProblem *problem) {
    driver->modules = host_allocate((size_t)device_program.module_count * sizeof(void *), problem);
    driver->kernels = host_allocate((size_t)device_program.kernel_count * sizeof(void *), problem);
    bool is_sound = driver->modules && driver->kernels;
    for (int i = 0; is_sound && i < device_program.module_count; i++)
        is_sound = load_module(driver, i, problem);
    for (int i = 0; is_sound && i < device_program.kernel_count; i++) {
        char name[32];
        snprintf(name, sizeof name, KERNEL_NAME, i);
        void *module = driver->modules[device_program.kernels[i].module];
        int result = driver->cuda.cuModuleGetFunction(&driver->kernels[i], module, name);
        result = result ? result
                        : driver->cuda.cuFuncSetAttribute(driver->kernels[i], DYNAMIC_SHARED_BYTES,
                                                          device_program.kernels[i].shared_bytes);
        is_sound = check(driver, result, "loading the kernels", problem);
    }
    return is_sound;
}

/* The primary context is never released: making it again for the next model would take a large part of a second. */
Driver *driver_open(int number, void *stream, AbiProblem *problem) {
    (void)stream;
    Driver *driver = host_allocate(sizeof *driver, problem);
    if (!driver)
        return NULL;
    driver->number = number;
    int device = 0;
    bool is_open =
        library_bind("libcuda.so.1", CUDA_FUNCTIONS(AS_NAME), &driver->cuda, install_driver, problem) &&
        find_device(driver, &device, problem) &&
        check(driver, driver->cuda.cuDevicePrimaryCtxRetain(&driver->context, device), "starting", problem) &&
        driver_enter(driver, problem);
    if (is_open) {
        is_open = load_kernels(driver, problem);
        driver_leave(driver);
    }
    if (is_open)
        return driver;
    driver_close(driver);
    return NULL;
}

bool driver_serves(const Driver *driver, int number, void *stream) {
    (void)stream;
    return driver->number == number;
}

const char *driver_name(const Driver *driver) {
    return driver->name;
}

int64_t driver_memory_bytes(const Driver *driver) {
    return (int64_t)driver->memory_bytes;
}

void driver_close(Driver *driver) {
    if (!driver)
        return;
    if (driver->modules && driver_enter(driver, &(AbiProblem){0})) {
        for (int i = 0; i < device_program.module_count && driver->modules[i]; i++)
            driver->cuda.cuModuleUnload(driver->modules[i]);
        driver_leave(driver);
    }
    free((void *)driver->modules);
    free((void *)driver->kernels);
    free(driver);
}

bool driver_enter(Driver *driver, AbiProblem *problem) {
    return check(driver, driver->cuda.cuCtxPushCurrent_v2(driver->context), "selecting the device", problem);
}

void driver_leave(Driver *driver) {
    driver->cuda.cuCtxPopCurrent_v2(&(void *){NULL});
}

static uint64_t pointer_to(Address address) {
    return (uintptr_t)address.memory + (uint64_t)address.offset;
}

void *driver_allocate(Driver *driver, int64_t bytes, AbiProblem *problem) {
    union {
        uint64_t number;
        void *pointer;
    } memory = {0};
    int result = driver->cuda.cuMemAlloc_v2(&memory.number, (size_t)bytes);
    if (result == OUT_OF_MEMORY)
        problem_no_device_memory(problem, driver, bytes);
    return result != OUT_OF_MEMORY && check(driver, result, "allocating memory", problem) ? memory.pointer : NULL;
}

void driver_release(Driver *driver, void *memory) {
    if (!memory)
        return;
    driver->cuda.cuCtxSynchronize();
    driver->cuda.cuMemFree_v2((uintptr_t)memory);
}

bool driver_wait(Driver *driver, AbiProblem *problem) {
    return check(driver, driver->cuda.cuCtxSynchronize(), "running the kernels", problem);
}

/* Tenon's own stream waits for the default one, where other libraries most often make its inputs. */
Queue *queue_open(Driver *driver, void *stream, AbiProblem *problem) {
    const Cuda *cuda = &driver->cuda;
    Queue *queue = host_allocate(sizeof *queue, problem);
    if (!queue)
        return NULL;
    queue->driver = driver;
    int result = stream ? 0 : cuda->cuStreamCreate(&queue->own_stream, 0);
    queue->stream = stream ? stream : queue->own_stream;
    for (int i = 0; i < 2; i++)
        result = result ? result : cuda->cuEventCreate(&queue->events[i], 0);
    if (check(driver, result, "making a stream", problem))
        return queue;
    queue_close(queue);
    return NULL;
}

void *queue_stream(const Queue *queue) {
    return queue->stream;
}

void queue_close(Queue *queue) {
    if (!queue)
        return;
    const Cuda *cuda = &queue->driver->cuda;
    if (queue->staging) {
        cuda->cuCtxSynchronize();
        cuda->cuMemFreeHost(queue->staging);
    }
    for (int i = 0; i < 2 && queue->events[i]; i++)
        cuda->cuEventDestroy_v2(queue->events[i]);
    if (queue->own_stream)
        cuda->cuStreamDestroy_v2(queue->own_stream);
    free(queue);
}

bool queue_wait(Queue *queue, AbiProblem *problem) {
    queue->staged = 0;
    return check(queue->driver, queue->driver->cuda.cuStreamSynchronize(queue->stream), "running the kernels", problem);
}

/* Grows the staging memory toward twice `bytes`. */
static bool reserve_staging(Queue *queue, int64_t bytes, AbiProblem *problem) {
    const Cuda *cuda = &queue->driver->cuda;
    if (queue->staging && (bytes <= queue->staging_bytes || queue->staging_bytes == MOST_STAGING_BYTES))
        return true;
    if (queue->staging && !queue_wait(queue, problem))
        return false;
    if (queue->staging)
        cuda->cuMemFreeHost(queue->staging);
    int64_t wanted = bytes < LEAST_STAGING_BYTES / 2  ? LEAST_STAGING_BYTES
                     : bytes < MOST_STAGING_BYTES / 2 ? 2 * bytes
                                                      : MOST_STAGING_BYTES;
    void *memory = NULL;
    int result = cuda->cuMemHostAlloc(&memory, (size_t)wanted, 0);
    queue->staging = result ? NULL : memory;
    queue->staging_bytes = result ? 0 : wanted;
    if (result == OUT_OF_MEMORY)
        problem_set(problem, "out-of-memory", NULL, "cannot pin %d bytes of host memory", (int)wanted);
    else
        check(queue->driver, result, "pinning host memory", problem);
    return !result;
}

/* A large transfer goes in pieces, so that the host copies one while the device copies another. */
static int64_t piece_bytes(const Queue *queue, int64_t left) {
    return left < queue->staging_bytes / 2 ? left : queue->staging_bytes / 2;
}

bool queue_upload(Queue *queue, Address to, const void *from, int64_t bytes, AbiProblem *problem) {
    if (!reserve_staging(queue, queue->staged + bytes, problem))
        return false;
    for (int64_t done = 0, piece; done < bytes; done += piece) {
        piece = piece_bytes(queue, bytes - done);
        if (queue->staged + piece > queue->staging_bytes && !queue_wait(queue, problem))
            return false;
        void *pinned = memcpy(queue->staging + queue->staged, (const char *)from + done, (size_t)piece);
        queue->staged += piece;
        int result = queue->driver->cuda.cuMemcpyHtoDAsync_v2(pointer_to(to) + (uint64_t)done, pinned, (size_t)piece,
                                                              queue->stream);
        if (!check(queue->driver, result, "copying to the device", problem))
            return false;
    }
    return true;
}

/* The stream has read what was staged by the time that it writes there. */
bool queue_download(Queue *queue, void *to, Address from, int64_t bytes, AbiProblem *problem) {
    if (!reserve_staging(queue, bytes, problem))
        return false;
    int64_t half = queue->staging_bytes / 2;
    for (int64_t start = 0; start - half < bytes; start += half) {
        int result = start >= bytes ? 0
                                    : queue->driver->cuda.cuMemcpyDtoHAsync_v2(
                                          queue->staging + start % (2 * half), pointer_to(from) + (uint64_t)start,
                                          (size_t)piece_bytes(queue, bytes - start), queue->stream);
        if (start)
            memcpy((char *)to + start - half, queue->staging + (start - half) % (2 * half),
                   (size_t)piece_bytes(queue, bytes - start + half));
        if (start < bytes &&
            !(check(queue->driver, result, "copying to the host", problem) && queue_wait(queue, problem)))
            return false;
    }
    return true;
}

bool queue_copy(Queue *queue, Address to, Address from, int64_t bytes, AbiProblem *problem) {
    int result =
        queue->driver->cuda.cuMemcpyDtoDAsync_v2(pointer_to(to), pointer_to(from), (size_t)bytes, queue->stream);
    return check(queue->driver, result, "copying on the device", problem);
}

/* A command in the driver's format. It holds pointers into itself. */
typedef struct Launch {
    KernelNode node;
    uint64_t parameters[MOST_PARAMETERS];
    size_t bytes;
    void *extra[5];
} Launch;

static const KernelNode *describe(const Driver *driver, const Command *command, Launch *launch) {
    int64_t count = 0;
    for (; count < command->address_count && count < MOST_PARAMETERS; count++)
        launch->parameters[count] = pointer_to(command_addresses(command)[count]);
    for (int64_t i = 0; i < command->size_count && count < MOST_PARAMETERS; i++)
        launch->parameters[count++] = (uint64_t)command_sizes(command)[i];
    launch->bytes = (size_t)count * sizeof *launch->parameters;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's tags are small numbers */
    void *extra[] = {(void *)PARAMETER_BUFFER, launch->parameters, (void *)PARAMETER_BUFFER_SIZE, &launch->bytes, NULL};
    launch->node = (KernelNode){.function = driver->kernels[command->kernel],
                                .grid = {(unsigned)command->blocks, 1, 1},
                                .block = {(unsigned)device_program.kernels[command->kernel].threads, 1, 1},
                                .shared_bytes = (unsigned)device_program.kernels[command->kernel].shared_bytes,
                                .extra = memcpy((void *)launch->extra, (const void *)extra, sizeof extra)};
    return &launch->node;
}

bool queue_launch(Queue *queue, const Command *command, int64_t *nanoseconds, AbiProblem *problem) {
    const Cuda *cuda = &queue->driver->cuda;
    Launch launch;
    const KernelNode *node = describe(queue->driver, command, &launch);
    int result = nanoseconds ? cuda->cuEventRecord(queue->events[0], queue->stream) : 0;
    result = result ? result
                    : cuda->cuLaunchKernel(node->function, node->grid[0], 1, 1, node->block[0], 1, 1,
                                           node->shared_bytes, queue->stream, NULL, node->extra);
    if (nanoseconds) {
        float milliseconds = 0;
        result = result ? result : cuda->cuEventRecord(queue->events[1], queue->stream);
        result = result ? result : cuda->cuStreamSynchronize(queue->stream);
        result = result ? result : cuda->cuEventElapsedTime(&milliseconds, queue->events[0], queue->events[1]);
        *nanoseconds = (int64_t)(1e6 * milliseconds);
    }
    return check(queue->driver, result, "launching a kernel", problem);
}

/* Builds the graph node by node, because a stream capture is invalidated if another thread synchronises the device. */
static int record(const Driver *driver, const Command *first, const Command *end, Recording *recording) {
    const Cuda *cuda = &driver->cuda;
    int result = cuda->cuGraphCreate(&recording->graph, 0);
    for (void **node = recording->nodes; first < end && !result; first = command_next(first), node++) {
        Launch launch;
        bool follows = node > recording->nodes;
        result = cuda->cuGraphAddKernelNode(node, recording->graph, follows ? node - 1 : NULL, follows,
                                            describe(driver, first, &launch));
    }
    return result ? result : cuda->cuGraphInstantiateWithFlags(&recording->executable, recording->graph, 0);
}

/* Launches of the graph that are under way keep the parameters that they had. */
static int update(const Driver *driver, const Command *first, const Command *end, const Command *earlier,
                  const Recording *recording) {
    int result = 0;
    for (void *const *node = recording->nodes; first < end && !result; node++) {
        Launch launch;
        const Command *next = command_next(first);
        if (memcmp(first, earlier, (size_t)((const char *)next - (const char *)first)))
            result = driver->cuda.cuGraphExecKernelNodeSetParams(recording->executable, *node,
                                                                 describe(driver, first, &launch));
        first = next;
        earlier = command_next(earlier);
    }
    return result;
}

bool queue_repeat(Queue *queue, const Command *first, const Command *end, const Command *earlier, void **kept,
                  AbiProblem *problem) {
    const Driver *driver = queue->driver;
    if (command_next(first) == end)
        return queue_launch(queue, first, NULL, problem);
    bool is_recorded = *kept;
    size_t count = 0;
    for (const Command *command = first; !is_recorded && command < end; command = command_next(command))
        count++;
    Recording *recording = *kept =
        is_recorded ? *kept : host_allocate(sizeof *recording + count * sizeof(void *), problem);
    if (!recording)
        return false;
    int result = is_recorded ? update(driver, first, end, earlier, recording) : record(driver, first, end, recording);
    return check(driver, result ? result : driver->cuda.cuGraphLaunch(recording->executable, queue->stream),
                 "launching a graph", problem);
}

void queue_forget(Queue *queue, void *kept) {
    Recording *recording = kept;
    if (recording->executable)
        queue->driver->cuda.cuGraphExecDestroy(recording->executable);
    if (recording->graph)
        queue->driver->cuda.cuGraphDestroy(recording->graph);
    free(recording);
}
