/* Launches are held back until the host needs a result, and then go as one batch. A batch that has the kernels of an
 * earlier one is replayed: on CUDA as a graph, with the addresses and sizes that have changed set anew. So a run costs
 * one launch, and nothing has to prove beforehand that a model allows that. */
#include "runtime/device/session.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_PENDING_BYTES = 1 << 20 };

void *session_append(AbiSession *session, size_t bytes, AbiProblem *problem) {
    Commands *pending = &session->pending;
    if (pending->bytes > MOST_PENDING_BYTES && !session_flush(session, problem))
        return NULL;
    if (pending->bytes + bytes > pending->capacity) {
        Commands grown = {NULL, pending->bytes, 2 * (pending->bytes + bytes)};
        if (!(grown.data = host_allocate(grown.capacity, problem)))
            return NULL;
        if (pending->bytes)
            memcpy(grown.data, pending->data, pending->bytes);
        free(pending->data);
        *pending = grown;
    }
    pending->bytes += bytes;
    return pending->data + pending->bytes - bytes;
}

static const Command *first_of(const Commands *commands) {
    return (const Command *)commands->data;
}

static const Command *end_of(const Commands *commands) {
    return (const Command *)(commands->data + commands->bytes);
}

static bool have_same_kernels(const Commands *a, const Commands *b) {
    if (a->bytes != b->bytes)
        return false;
    const Command *left = first_of(a), *right = first_of(b);
    for (; left < end_of(a) && left->kernel == right->kernel; left = command_next(left))
        right = command_next(right);
    return left == end_of(a);
}

bool session_flush(AbiSession *session, AbiProblem *problem) {
    Commands *pending = &session->pending;
    if (!pending->bytes)
        return true;
    Batch *batch = session->batches, *oldest = batch;
    for (; batch < session->batches + KEPT_BATCHES && !have_same_kernels(&batch->commands, pending); batch++)
        oldest = batch->last_use < oldest->last_use ? batch : oldest;
    bool is_new = batch == session->batches + KEPT_BATCHES;
    batch = is_new ? oldest : batch;
    bool is_launched = is_new ? queue_launch_all(session->queue, first_of(pending), end_of(pending), problem)
                              : queue_repeat(session->queue, first_of(pending), end_of(pending),
                                             first_of(&batch->commands), &batch->recording, problem);
    if (batch->recording && (is_new || !is_launched)) {
        queue_forget(session->queue, batch->recording);
        batch->recording = NULL;
    }
    Commands spare = batch->commands;
    batch->commands = *pending;
    batch->last_use = ++session->batch_count;
    *pending = (Commands){spare.data, 0, spare.capacity};
    return is_launched;
}
