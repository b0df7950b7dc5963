/* Any device with OpenCL 1.2. Devices are numbered across all platforms, GPUs first. */
#include "runtime/device/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* X(result, name, parameters). Handles are pointers. */
#define OPENCL_FUNCTIONS(X)                                                                                          \
    X(int, clGetPlatformIDs, (unsigned, void **, unsigned *))                                                        \
    X(int, clGetDeviceIDs, (void *, uint64_t, unsigned, void **, unsigned *))                                        \
    X(int, clGetDeviceInfo, (void *, unsigned, size_t, void *, size_t *))                                            \
    X(void *, clCreateContext, (const intptr_t *, unsigned, void *const *, void *, void *, int *))                   \
    X(int, clRetainContext, (void *))                                                                                \
    X(int, clReleaseContext, (void *))                                                                               \
    X(void *, clCreateProgramWithSource, (void *, unsigned, const char *const *, const size_t *, int *))             \
    X(int, clBuildProgram, (void *, unsigned, void *const *, const char *, void *, void *))                          \
    X(int, clGetProgramBuildInfo, (void *, void *, unsigned, size_t, void *, size_t *))                              \
    X(int, clReleaseProgram, (void *))                                                                               \
    X(void *, clCreateKernel, (void *, const char *, int *))                                                         \
    X(int, clGetKernelWorkGroupInfo, (void *, void *, unsigned, size_t, void *, size_t *))                           \
    X(int, clSetKernelArg, (void *, unsigned, size_t, const void *))                                                 \
    X(int, clReleaseKernel, (void *))                                                                                \
    X(void *, clCreateBuffer, (void *, uint64_t, size_t, void *, int *))                                             \
    X(int, clReleaseMemObject, (void *))                                                                             \
    X(void *, clCreateCommandQueue, (void *, void *, uint64_t, int *))                                               \
    X(int, clGetCommandQueueInfo, (void *, unsigned, size_t, void *, size_t *))                                      \
    X(int, clRetainCommandQueue, (void *))                                                                           \
    X(int, clReleaseCommandQueue, (void *))                                                                          \
    X(int, clEnqueueWriteBuffer, (void *, void *, unsigned, size_t, size_t, const void *, unsigned, void *, void *)) \
    X(int, clEnqueueReadBuffer, (void *, void *, unsigned, size_t, size_t, void *, unsigned, void *, void *))        \
    X(int, clEnqueueCopyBuffer, (void *, void *, void *, size_t, size_t, size_t, unsigned, void *, void *))          \
    X(int, clEnqueueNDRangeKernel,                                                                                   \
      (void *, void *, unsigned, const size_t *, const size_t *, const size_t *, unsigned, void *, void **))         \
    X(int, clFinish, (void *))                                                                                       \
    X(int, clGetEventProfilingInfo, (void *, unsigned, size_t, void *, size_t *))                                    \
    X(int, clReleaseEvent, (void *))

#define AS_FIELD(result, name, parameters) result(*name) parameters;
#define AS_NAME(result, name, parameters) #name "\0"

typedef struct OpenCl {
    OPENCL_FUNCTIONS(AS_FIELD)
} OpenCl;

enum {
    DEVICE_NOT_AVAILABLE = -2,
    ALLOCATION_FAILURE = -4,
    OUT_OF_RESOURCES = -5,
    BUILD_FAILURE = -11,
    INVALID_BUFFER_SIZE = -61
};
enum { TYPE_CPU = 2, TYPE_GPU = 4, TYPE_ACCELERATOR = 8 };
enum { DEVICE_TYPE = 0x1000, DEVICE_GROUP_SIZE = 0x1004, DEVICE_SINGLE_CONFIG = 0x101b, DEVICE_NAME = 0x102b };
enum { DEVICE_VERSION = 0x102f, DEVICE_DOUBLE_CONFIG = 0x1032, ROUNDS_DIVISION = 128 };
enum { DEVICE_LARGEST_BUFFER = 0x1010, DEVICE_PARAMETER_BYTES = 0x1017, DEVICE_MEMORY_BYTES = 0x101f };
enum { KERNEL_GROUP_SIZE = 0x11b0 };
enum { QUEUE_CONTEXT = 0x1090, QUEUE_DEVICE = 0x1091, QUEUE_PROPERTIES = 0x1093, OUT_OF_ORDER = 1, PROFILING = 2 };
enum { BUILD_LOG = 0x1183, PROFILING_START = 0x1282, PROFILING_END = 0x1283, READ_WRITE = 1, BLOCKING = 1 };
enum { MOST_PLATFORMS = 16, MOST_DEVICES = 256 };

static const char choose_another[] = "choose another device, or compile the model with --target native for the CPU";

struct Driver {
    OpenCl cl;
    int number; /* -1 if the device and the context are those of a caller's queue */
    char name[160];
    void *device, *context;
    void **programs;
};

/* Setting a kernel's arguments changes it, so each queue has its own. */
struct Queue {
    Driver *driver;
    void *handle;
    void **kernels;
};

static bool check(const Driver *driver, int result, const char *doing, AbiProblem *problem) {
    if (result == DEVICE_NOT_AVAILABLE)
        return problem_busy(problem, driver->name);
    /* Many drivers allocate a buffer only as it is first used. */
    if (result == ALLOCATION_FAILURE || result == OUT_OF_RESOURCES)
        return problem_set(problem, "out-of-device-memory", "use smaller inputs, or stop other programs on the device",
                           "%s ran out of memory while %s (OpenCL error %d)", driver->name, doing, result);
    return !result ||
           problem_set(problem, "device-failed", "check the device with clinfo; OpenCL does not survive a fork",
                       "OpenCL failed while %s: error %d", doing, result);
}

static uint64_t device_number(const Driver *driver, unsigned fact) {
    uint64_t value = 0;
    return driver->cl.clGetDeviceInfo(driver->device, fact, sizeof value, &value, NULL) ? 0 : value;
}

static void *queue_fact(const OpenCl *cl, void *queue, unsigned fact) {
    void *value = NULL;
    return cl->clGetCommandQueueInfo(queue, fact, sizeof value, (void *)&value, NULL) ? NULL : value;
}

static bool find_device(Driver *driver, AbiProblem *problem) {
    static const uint64_t types[] = {TYPE_GPU, TYPE_ACCELERATOR, TYPE_CPU};
    void *platforms[MOST_PLATFORMS], *devices[MOST_DEVICES];
    unsigned platform_count = 0, count = 0;
    if (driver->cl.clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count))
        platform_count = 0;
    for (size_t type = 0; type < sizeof types / sizeof *types; type++) {
        for (unsigned i = 0, found = 0; i < platform_count && i < MOST_PLATFORMS && count < MOST_DEVICES; i++)
            if (!driver->cl.clGetDeviceIDs(platforms[i], types[type], MOST_DEVICES - count, devices + count, &found))
                count += found < MOST_DEVICES - count ? found : MOST_DEVICES - count;
    }
    if (driver->number >= (int)count)
        return problem_no_such_device(problem, "OpenCL", driver->number, (int)count);
    driver->device = devices[driver->number];
    return true;
}

static bool open_context(Driver *driver, void *queue, AbiProblem *problem) {
    int result = 0;
    driver->context = queue ? queue_fact(&driver->cl, queue, QUEUE_CONTEXT)
                            : driver->cl.clCreateContext(NULL, 1, &driver->device, NULL, NULL, &result);
    return check(driver, queue ? driver->cl.clRetainContext(driver->context) : result, "starting", problem);
}

static bool adopt_device(Driver *driver, void *queue, AbiProblem *problem) {
    driver->number = -1;
    driver->device = queue_fact(&driver->cl, queue, QUEUE_DEVICE);
    return driver->device ||
           problem_set(problem, "invalid-argument", NULL, "the stream is not an OpenCL command queue");
}

static bool fits_kernel(const Driver *driver, const DeviceKernel *kernel, uint64_t most_threads, AbiProblem *problem) {
    uint64_t bytes = sizeof(int64_t) * (uint64_t)(2 * kernel->address_count + kernel->size_count);
    uint64_t most_bytes = device_number(driver, DEVICE_PARAMETER_BYTES);
    if ((uint64_t)kernel->threads > most_threads)
        return problem_set(problem, "unsupported-device", choose_another,
                           "%s is too small: a kernel needs work-groups of %d, and it allows %d", driver->name,
                           (int)kernel->threads, (int)most_threads);
    return bytes <= most_bytes ||
           problem_set(problem, "unsupported-device", choose_another,
                       "%s is too small: a kernel needs %d bytes of parameters, and it allows %d", driver->name,
                       (int)bytes, (int)most_bytes);
}

static bool examine_device(Driver *driver, AbiProblem *problem) {
    char name[128] = "", version[256] = "";
    driver->cl.clGetDeviceInfo(driver->device, DEVICE_NAME, sizeof name - 1, name, NULL);
    driver->cl.clGetDeviceInfo(driver->device, DEVICE_VERSION, sizeof version - 1, version, NULL);
    snprintf(driver->name, sizeof driver->name, "%s%s", name,
             device_number(driver, DEVICE_TYPE) == TYPE_CPU ? " (a CPU)" : "");
    if (!strncmp(version, "OpenCL 1.0", 10) || !strncmp(version, "OpenCL 1.1", 10))
        return problem_set(problem, "old-driver", "update the driver",
                           "%s is too old: the model needs OpenCL 1.2, and it has %s", name, version);
    if (device_program.float64_layer && !device_number(driver, DEVICE_DOUBLE_CONFIG))
        return problem_set(problem, "unsupported-device", choose_another,
                           "layer '%s' computes a transcendental function in float64, which %s lacks",
                           device_program.float64_layer, name);
    for (int i = 0; i < device_program.kernel_count; i++)
        if (!fits_kernel(driver, &device_program.kernels[i], device_number(driver, DEVICE_GROUP_SIZE), problem))
            return false;
    return true;
}

static bool report_build(const Driver *driver, void *program, AbiProblem *problem) {
    size_t bytes = 0;
    driver->cl.clGetProgramBuildInfo(program, driver->device, BUILD_LOG, 0, NULL, &bytes);
    char *log = host_allocate(bytes + 1, problem);
    if (!log)
        return false;
    driver->cl.clGetProgramBuildInfo(program, driver->device, BUILD_LOG, bytes, log, NULL);
    problem_set(problem, "device-failed", "update the driver; if that does not help, report this as a bug in Tenon",
                "the compiler of %s refused the kernels:\n%s", driver->name, log);
    free(log);
    return false;
}

static bool build_programs(Driver *driver, AbiProblem *problem) {
    char options[160];
    snprintf(options, sizeof options, "-cl-std=CL1.2 -w%s%s%s",
             device_number(driver, DEVICE_SINGLE_CONFIG) & ROUNDS_DIVISION ? " -cl-fp32-correctly-rounded-divide-sqrt"
                                                                           : "",
             device_number(driver, DEVICE_DOUBLE_CONFIG) ? "" : " -DTN_WITHOUT_FLOAT64",
             device_number(driver, DEVICE_TYPE) & TYPE_CPU ? " -DTN_ON_CPU" : "");
    if (!(driver->programs = host_allocate((size_t)device_program.module_count * sizeof(void *), problem)))
        return false;
    int result = 0;
    for (int i = 0; i < device_program.module_count && !result; i++) {
        void *program = driver->programs[i] =
            driver->cl.clCreateProgramWithSource(driver->context, 1, &device_program.modules[i].text, NULL, &result);
        result = result ? result : driver->cl.clBuildProgram(program, 1, &driver->device, options, NULL, NULL);
        if (result == BUILD_FAILURE)
            return report_build(driver, program, problem);
    }
    return check(driver, result, "compiling the kernels", problem);
}

Driver *driver_open(int number, void *stream, AbiProblem *problem) {
    const char *help = "install the GPU's OpenCL driver and a loader (on Debian: ocl-icd-libopencl1), or compile the "
                       "model with --target native for the CPU";
    Driver *driver = host_allocate(sizeof *driver, problem);
    if (!driver)
        return NULL;
    driver->number = number;
    if (library_bind("libOpenCL.so.1", OPENCL_FUNCTIONS(AS_NAME), &driver->cl, help, problem) &&
        (stream ? adopt_device(driver, stream, problem) : find_device(driver, problem)) &&
        examine_device(driver, problem) && open_context(driver, stream, problem) && build_programs(driver, problem))
        return driver;
    driver_close(driver);
    return NULL;
}

bool driver_serves(const Driver *driver, int number, void *stream) {
    if (!stream)
        return driver->number == number;
    return driver->context == queue_fact(&driver->cl, stream, QUEUE_CONTEXT) &&
           driver->device == queue_fact(&driver->cl, stream, QUEUE_DEVICE);
}

const char *driver_name(const Driver *driver) {
    return driver->name;
}

int64_t driver_memory_bytes(const Driver *driver) {
    return (int64_t)device_number(driver, DEVICE_MEMORY_BYTES);
}

void driver_close(Driver *driver) {
    if (!driver)
        return;
    for (int i = 0; driver->programs && i < device_program.module_count && driver->programs[i]; i++)
        driver->cl.clReleaseProgram(driver->programs[i]);
    if (driver->context)
        driver->cl.clReleaseContext(driver->context);
    free((void *)driver->programs);
    free(driver);
}

/* OpenCL has no current device. */
bool driver_enter(Driver *driver, AbiProblem *problem) {
    (void)driver, (void)problem;
    return true;
}

void driver_leave(Driver *driver) {
    (void)driver;
}

void *driver_allocate(Driver *driver, int64_t bytes, AbiProblem *problem) {
    int result = 0;
    void *memory = driver->cl.clCreateBuffer(driver->context, READ_WRITE, (size_t)bytes, NULL, &result);
    if (result == INVALID_BUFFER_SIZE)
        problem_too_small(problem, driver, "in one buffer", bytes,
                          (int64_t)device_number(driver, DEVICE_LARGEST_BUFFER));
    else if (result == ALLOCATION_FAILURE)
        problem_no_device_memory(problem, driver, bytes);
    else
        check(driver, result, "allocating memory", problem);
    return result ? NULL : memory;
}

void driver_release(Driver *driver, void *memory) {
    if (memory)
        driver->cl.clReleaseMemObject(memory);
}

bool driver_wait(Driver *driver, AbiProblem *problem) {
    (void)driver, (void)problem;
    return true;
}

/* A kernel that takes many registers may allow smaller work-groups than its device does. */
static bool create_kernels(Queue *queue, AbiProblem *problem) {
    const Driver *driver = queue->driver;
    for (int i = 0; i < device_program.kernel_count; i++) {
        char name[32];
        snprintf(name, sizeof name, KERNEL_NAME, i);
        int result = 0;
        size_t most = 0;
        queue->kernels[i] =
            driver->cl.clCreateKernel(driver->programs[device_program.kernels[i].module], name, &result);
        result = result ? result
                        : driver->cl.clGetKernelWorkGroupInfo(queue->kernels[i], driver->device, KERNEL_GROUP_SIZE,
                                                              sizeof most, &most, NULL);
        if (!check(driver, result, "loading the kernels", problem) ||
            !fits_kernel(driver, &device_program.kernels[i], most, problem))
            return false;
    }
    return true;
}

Queue *queue_open(Driver *driver, void *stream, AbiProblem *problem) {
    const OpenCl *cl = &driver->cl;
    if (stream && (uintptr_t)queue_fact(cl, stream, QUEUE_PROPERTIES) & OUT_OF_ORDER) {
        problem_set(problem, "invalid-argument", NULL, "the command queue must run its commands in order");
        return NULL;
    }
    Queue *queue = host_allocate(sizeof *queue + (size_t)device_program.kernel_count * sizeof(void *), problem);
    if (!queue)
        return NULL;
    int result = stream ? cl->clRetainCommandQueue(stream) : 0;
    void *handle = stream ? stream : cl->clCreateCommandQueue(driver->context, driver->device, PROFILING, &result);
    *queue = (Queue){driver, handle, (void **)(queue + 1)};
    if (!check(driver, result, "making a command queue", problem)) {
        free(queue);
        return NULL;
    }
    if (create_kernels(queue, problem))
        return queue;
    queue_close(queue);
    return NULL;
}

void *queue_stream(const Queue *queue) {
    return queue->handle;
}

void queue_close(Queue *queue) {
    if (!queue)
        return;
    for (int i = 0; i < device_program.kernel_count; i++)
        if (queue->kernels[i])
            queue->driver->cl.clReleaseKernel(queue->kernels[i]);
    queue->driver->cl.clReleaseCommandQueue(queue->handle);
    free(queue);
}

bool queue_wait(Queue *queue, AbiProblem *problem) {
    return check(queue->driver, queue->driver->cl.clFinish(queue->handle), "running the kernels", problem);
}

bool queue_upload(Queue *queue, Address to, const void *from, int64_t bytes, AbiProblem *problem) {
    int result = queue->driver->cl.clEnqueueWriteBuffer(queue->handle, to.memory, BLOCKING, (size_t)to.offset,
                                                        (size_t)bytes, from, 0, NULL, NULL);
    return check(queue->driver, result, "copying to the device", problem);
}

bool queue_download(Queue *queue, void *to, Address from, int64_t bytes, AbiProblem *problem) {
    int result = queue->driver->cl.clEnqueueReadBuffer(queue->handle, from.memory, BLOCKING, (size_t)from.offset,
                                                       (size_t)bytes, to, 0, NULL, NULL);
    return check(queue->driver, result, "copying to the host", problem);
}

bool queue_copy(Queue *queue, Address to, Address from, int64_t bytes, AbiProblem *problem) {
    int result = queue->driver->cl.clEnqueueCopyBuffer(queue->handle, from.memory, to.memory, (size_t)from.offset,
                                                       (size_t)to.offset, (size_t)bytes, 0, NULL, NULL);
    return check(queue->driver, result, "copying on the device", problem);
}

/* A buffer is two arguments: the memory, and an offset in it. */
static int prepare_kernel(Queue *queue, const Command *command) {
    const OpenCl *cl = &queue->driver->cl;
    int result = 0;
    const int64_t *arguments = (const int64_t *)command_addresses(command);
    for (unsigned i = 0; i < 2 * command->address_count + command->size_count && !result; i++)
        result = cl->clSetKernelArg(queue->kernels[command->kernel], i, sizeof *arguments, arguments + i);
    return result;
}

bool queue_launch(Queue *queue, const Command *command, int64_t *nanoseconds, AbiProblem *problem) {
    const OpenCl *cl = &queue->driver->cl;
    size_t threads = (size_t)device_program.kernels[command->kernel].threads, total = threads * (size_t)command->blocks;
    void *event = NULL;
    int result = prepare_kernel(queue, command);
    result = result ? result
                    : cl->clEnqueueNDRangeKernel(queue->handle, queue->kernels[command->kernel], 1, NULL, &total,
                                                 &threads, 0, NULL, nanoseconds ? &event : NULL);
    if (nanoseconds && event) { /* a caller's queue may not keep times */
        int64_t start = 0, end = 0;
        result = cl->clFinish(queue->handle);
        cl->clGetEventProfilingInfo(event, PROFILING_START, sizeof start, &start, NULL);
        cl->clGetEventProfilingInfo(event, PROFILING_END, sizeof end, &end, NULL);
        cl->clReleaseEvent(event);
        *nanoseconds = end - start;
    }
    return check(queue->driver, result, "launching a kernel", problem);
}

/* OpenCL 1.2 cannot record commands. */
bool queue_repeat(Queue *queue, const Command *first, const Command *end, const Command *earlier, void **kept,
                  AbiProblem *problem) {
    (void)earlier, (void)kept;
    return queue_launch_all(queue, first, end, problem);
}

void queue_forget(Queue *queue, void *kept) {
    (void)queue, (void)kept;
}
