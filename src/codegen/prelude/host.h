/* The support functions of the host program. This text is embedded in generated code.
 *
 * The state of a run is in the context's buffer 0, its workspace is buffer 1, pooled tensors follow, and then the heap.
 */
#ifndef TENON_CODEGEN_PRELUDE_HOST_H
#define TENON_CODEGEN_PRELUDE_HOST_H

#include "loop/scalar.h"
#include "runtime/abi.h"
#include "tenon/operator.h"

enum { TN_FRAME_SLOT, TN_WORKSPACE_SLOT, TN_FIRST_POOLED_SLOT };

/* One of the context's buffers. A loop exchanges two of them instead of copying one to the other. */
typedef struct TnPooled {
    void *data;
    int64_t slot;
} TnPooled;

/* Memory that stays where it is until the run ends. It comes in chunks, each one of the context's buffers. */
typedef struct TnHeap {
    char *next;
    int64_t left, chunk_bytes, next_slot;
} TnHeap;

typedef struct Frame {
    AbiRun *run;
    char *weights, *packed, *workspace;
    int64_t *sizes;  /* the values of symbols */
    void **pointers; /* to the tensors that are placed at run time */
    TnPooled *pooled;
    TnHeap heap;
    int64_t workspace_bytes;
} Frame;

#define TN_TRY(failed) \
    do {               \
        if (failed)    \
            return 1;  \
    } while (0)

/* A count that overflowed gives more bytes than can be allocated. */
static inline int64_t tn_bytes(int64_t count, int bits) {
    return bits >= 8 ? tn_size(count, bits / 8) : count / (8 / bits) + (count % (8 / bits) != 0);
}

/* Every run starts with the same slots, so a run that repeats an earlier one finds each of them large enough. */
static inline int32_t tn_start(Frame *frame, AbiRun *run, int64_t size_count, int64_t pointer_count,
                               int64_t pooled_count) {
    int64_t bytes = (size_count + pointer_count) * 8 + pooled_count * (int64_t)sizeof(TnPooled);
    int64_t *sizes = run->services->reserve(run, TN_FRAME_SLOT, bytes, 0);
    TN_TRY(!sizes);
    void **pointers = (void **)(sizes + size_count);
    *frame = (Frame){run,
                     (char *)run->weights,
                     (char *)run->packed,
                     0,
                     sizes,
                     pointers,
                     (TnPooled *)(pointers + pointer_count),
                     {0, 0, 0, TN_FIRST_POOLED_SLOT + pooled_count},
                     0};
    for (int64_t i = 0; i < pooled_count; i++)
        frame->pooled[i].slot = TN_FIRST_POOLED_SLOT + i;
    return 0;
}

/* The workspace holds the tensors of static size, and then `count` parts of the given sizes. */
static inline int32_t tn_place(Frame *frame, int64_t fixed_bytes, int64_t *bytes, int count, void **parts) {
    int64_t total = fixed_bytes;
    for (int i = 0; i < count; i++) {
        int64_t start = total;
        total = bytes[i] > INT64_MAX - 64 - total ? INT64_MAX : total + (bytes[i] + 63) / 64 * 64;
        bytes[i] = start;
    }
    frame->workspace_bytes = total;
    frame->workspace = frame->run->services->reserve(frame->run, TN_WORKSPACE_SLOT, total, 0);
    TN_TRY(!frame->workspace);
    for (int i = 0; i < count; i++)
        parts[i] = frame->workspace + bytes[i];
    return 0;
}

static inline int32_t tn_reserve(const Frame *frame, int32_t number, int64_t bytes, int32_t keep) {
    TnPooled *buffer = &frame->pooled[number];
    buffer->data = frame->run->services->reserve(frame->run, (int32_t)buffer->slot, bytes, keep);
    return !buffer->data;
}

static inline void tn_exchange(const Frame *frame, int32_t a, int32_t b) {
    TnPooled held = frame->pooled[a];
    frame->pooled[a] = frame->pooled[b];
    frame->pooled[b] = held;
}

static inline void *tn_output(const Frame *frame, int32_t number, const int64_t *dims) {
    return frame->run->services->output(frame->run, number, dims);
}

__attribute__((unused)) static int32_t tn_append(const Frame *frame, int32_t output, int32_t input, int32_t axis,
                                                 const int64_t *dims, int64_t *capacity) {
    AbiAppend append = {output, input, axis, dims, 0};
    frame->pointers[output] = frame->run->services->append(frame->run, &append);
    *capacity = append.capacity;
    return !frame->pointers[output];
}

static inline void tn_copy(void *to, const void *from, int64_t bytes) {
    if (bytes)
        __builtin_memmove(to, from, (uint64_t)bytes);
}

static inline int32_t tn_stop(const Frame *frame, const AbiFailure *failure, int32_t count, const char *const *names,
                              const int64_t *values) {
    return frame->run->services->fail(frame->run, failure, count, names, values);
}

/* Decides a Split of schedule/kernel.h, given as {least, most, others, worth}. More parts are added while the threads
 * would idle for over a sixteenth of the time, in the last round of tasks. */
__attribute__((unused)) static int64_t tn_split(const Frame *frame, const int64_t *split, int64_t per_thread) {
    int64_t threads = tn_max(frame->run->threads, 1), most = split[1], others = tn_max(split[2], 1);
    int64_t wanted = threads == 1 ? 1 : tn_min(split[3], per_thread * threads);
    int64_t parts = tn_max(split[0], (wanted + others - 1) / others);
    while (wanted >= threads && parts < most && 16 * tn_mod(-parts * others, threads) > parts * others)
        parts++;
    return tn_max(tn_min(parts, most), 1);
}

static inline int32_t tn_launch(const Frame *frame, int32_t step, AbiTask task, int64_t count, int64_t scratch_bytes,
                                void *const *buffers, const int64_t *sizes, const AbiFailure *failures) {
    AbiLaunch launch = {buffers, sizes, 0};
    TN_TRY(frame->run->services->launch(frame->run, step, task, &launch, tn_max(count, 0), scratch_bytes));
    return launch.failure ? tn_stop(frame, &failures[launch.failure - 1], 0, 0, 0) : 0;
}

typedef struct TnOperation {
    tenon_operator *function;
    const tenon_call *call;
    const char *error;
} TnOperation;

static inline void tn_operation_task(AbiLaunch *launch, int64_t task, void *scratch) {
    (void)task, (void)scratch;
    TnOperation *operation = launch->buffers[0];
    operation->error = operation->function(operation->call);
}

/* Calls a custom operator, as a launch of one task so that a profile times it. */
static inline int32_t tn_operate(const Frame *frame, int32_t step, tenon_operator *function, const tenon_call *call,
                                 AbiFailure *failure) {
    TnOperation operation = {function, call, 0};
    AbiLaunch launch = {(void *[]){&operation}, 0, 0};
    TN_TRY(frame->run->services->launch(frame->run, step, tn_operation_task, &launch, 1, 0));
    failure->message = operation.error;
    return operation.error ? tn_stop(frame, failure, 0, 0, 0) : 0;
}

#endif
