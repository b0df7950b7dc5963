/* What differs between CUDA and OpenCL. An artifact has one of cuda.c and opencl.c, which open the vendor's library at
 * run time. Each function that returns false or NULL has filled in the problem. */
#ifndef TENON_RUNTIME_DEVICE_DRIVER_H
#define TENON_RUNTIME_DEVICE_DRIVER_H

#include "runtime/device/device.h"

#include <stdbool.h>
#include <stddef.h>

/* A device with the program's kernels loaded. Any thread may use it. */
typedef struct Driver Driver;
/* Runs commands in order. One thread uses it at a time. */
typedef struct Queue Queue;

typedef struct Address {
    void *memory;
    int64_t offset;
} Address;

/* A launch. Its addresses follow it in memory, and then its sizes. */
typedef struct Command {
    int64_t kernel, blocks, address_count, size_count;
} Command;

static inline const Address *command_addresses(const Command *command) {
    return (const Address *)(command + 1);
}

static inline const int64_t *command_sizes(const Command *command) {
    return (const int64_t *)(command_addresses(command) + command->address_count);
}

static inline const Command *command_next(const Command *command) {
    return (const Command *)(command_sizes(command) + command->size_count);
}

/* `stream` is the caller's, or NULL. */
Driver *driver_open(int number, void *stream, AbiProblem *problem);
/* Whether driver_open would give an equal one. */
bool driver_serves(const Driver *driver, int number, void *stream);
const char *driver_name(const Driver *driver);
/* All the memory that the device has. */
int64_t driver_memory_bytes(const Driver *driver);
void driver_close(Driver *driver);

/* Call the functions below only between driver_enter and driver_leave. */
bool driver_enter(Driver *driver, AbiProblem *problem);
void driver_leave(Driver *driver);

void *driver_allocate(Driver *driver, int64_t bytes, AbiProblem *problem);
/* Commands that still use the memory finish first. */
void driver_release(Driver *driver, void *memory);
/* Waits for every stream of the device. OpenCL cannot, and does nothing. */
bool driver_wait(Driver *driver, AbiProblem *problem);

Queue *queue_open(Driver *driver, void *stream, AbiProblem *problem);
void *queue_stream(const Queue *queue);
void queue_close(Queue *queue);
bool queue_wait(Queue *queue, AbiProblem *problem);
/* `from` may be changed once this returns. */
bool queue_upload(Queue *queue, Address to, const void *from, int64_t bytes, AbiProblem *problem);
/* Waits. */
bool queue_download(Queue *queue, void *to, Address from, int64_t bytes, AbiProblem *problem);
bool queue_copy(Queue *queue, Address to, Address from, int64_t bytes, AbiProblem *problem);
/* Unless `nanoseconds` is NULL, it waits, and stores there how long the kernel took. */
bool queue_launch(Queue *queue, const Command *command, int64_t *nanoseconds, AbiProblem *problem);

/* Launches the commands from `first` up to `end`. Those at `earlier` were launched last with this `*kept`, and
 * have the same kernels. It starts as NULL, and holds what makes that cheaper next time. */
bool queue_repeat(Queue *queue, const Command *first, const Command *end, const Command *earlier, void **kept,
                  AbiProblem *problem);
void queue_forget(Queue *queue, void *kept);

/* In support.c. */

/* Returns false. */
bool problem_set(AbiProblem *problem, const char *code, const char *help, const char *format, ...)
    __attribute__((__format__(printf, 4, 5)));
/* Zeroed host memory. */
void *host_allocate(size_t bytes, AbiProblem *problem);
/* Says whether the device is too small for so many more bytes, or only too full. */
bool problem_no_device_memory(AbiProblem *problem, const Driver *driver, int64_t bytes);
bool problem_too_small(AbiProblem *problem, const Driver *driver, const char *what, int64_t needed, int64_t most);
bool problem_busy(AbiProblem *problem, const char *device);
bool problem_no_such_device(AbiProblem *problem, const char *kind, int number, int count);
/* Opens a library, never to be closed, and fills `table` with the functions in `names`, each ended by a NUL, up to an
 * empty one. */
bool library_bind(const char *library, const char *names, void *table, const char *help, AbiProblem *problem);
bool queue_launch_all(Queue *queue, const Command *first, const Command *end, AbiProblem *problem);

#endif
