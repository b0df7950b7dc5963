/* Sessions: opening them, their memory, and their launches.
 *
 * Launches are held back until the host needs a result, and then go as one batch. A batch that equals an earlier one,
 * to the last address and size, is replayed: on CUDA, as a graph. So a run with unchanged shapes costs one call to the
 * driver, and nothing has to prove beforehand that a model allows that. */
#include "runtime/device/session.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { SMALLEST_BLOCK = 16, MOST_PENDING_BYTES = 1 << 20 };

/* Each loaded model is a private copy of its library, so these belong to one model. */
static pthread_mutex_t residents_lock = PTHREAD_MUTEX_INITIALIZER;
static Resident *residents;

static void *allocate(Driver *driver, int64_t bytes, AbiProblem *problem) {
    return driver_allocate(driver, bytes > 0 ? bytes : SMALLEST_BLOCK, problem);
}

static void resident_free(Resident *resident) {
    if (resident->driver && driver_enter(resident->driver, &(AbiProblem){0})) {
        driver_release(resident->driver, resident->weights);
        queue_close(resident->queue);
        driver_leave(resident->driver);
    }
    driver_close(resident->driver);
    free(resident);
}

static bool resident_load(Resident *resident, const char *weights, AbiProblem *problem) {
    int64_t bytes = device_program.weight_bytes;
    if (!driver_enter(resident->driver, problem))
        return false;
    resident->queue = queue_open(resident->driver, NULL, problem);
    resident->weights = resident->queue ? allocate(resident->driver, bytes, problem) : NULL;
    bool is_loaded =
        resident->weights &&
        (!bytes || queue_upload(resident->queue, (Address){resident->weights, 0}, weights, bytes, problem)) &&
        queue_wait(resident->queue, problem);
    driver_leave(resident->driver);
    return is_loaded;
}

static Resident *resident_find(const char *weights, int number, void *stream, AbiProblem *problem) {
    for (Resident *resident = residents; resident; resident = resident->next)
        if (driver_serves(resident->driver, number, stream))
            return resident;
    Resident *resident = host_allocate(sizeof *resident, problem);
    if (!resident)
        return NULL;
    resident->driver = driver_open(number, stream, problem);
    if (!resident->driver || !resident_load(resident, weights, problem)) {
        resident_free(resident);
        return NULL;
    }
    resident->next = residents;
    return residents = resident;
}

static void unload(void) {
    for (Resident *next; residents; residents = next) {
        next = residents->next;
        resident_free(residents);
    }
}

static void close_session(AbiSession *session) {
    Driver *driver = session->resident->driver;
    bool is_reachable = driver_enter(driver, &(AbiProblem){0});
    for (Batch *batch = session->batches; batch < session->batches + KEPT_BATCHES; batch++) {
        if (is_reachable && batch->recording)
            queue_forget(session->queue, batch->recording);
        free(batch->commands.data);
    }
    for (DeviceBlocks *area = session->areas; area < session->areas + AREA_WEIGHTS; area++) {
        for (int64_t i = 0; is_reachable && i < area->count; i++)
            driver_release(driver, area->at[i].memory);
        free(area->at);
    }
    if (is_reachable) {
        driver_release(driver, session->failure);
        queue_close(session->queue);
        driver_leave(driver);
    }
    free(session->pending.data);
    free(session);
}

static AbiSession *open_session(const char *weights, int32_t number, void *stream, AbiProblem *problem) {
    pthread_mutex_lock(&residents_lock);
    Resident *resident = resident_find(weights, number, stream, problem);
    pthread_mutex_unlock(&residents_lock);
    AbiSession *session = resident ? host_allocate(sizeof *session, problem) : NULL;
    if (!session)
        return NULL;
    *session = (AbiSession){.resident = resident, .has_callers_stream = stream, .may_have_failed = true};
    if (driver_enter(resident->driver, problem)) {
        session->queue = queue_open(resident->driver, stream, problem);
        session->failure = session->queue ? allocate(resident->driver, sizeof(int32_t), problem) : NULL;
        driver_leave(resident->driver);
    }
    if (session->failure)
        return session;
    close_session(session);
    return NULL;
}

/* Memory. */

static DeviceBlock *find_block(AbiSession *session, Place place, AbiProblem *problem) {
    DeviceBlocks *area = &session->areas[place.area];
    if (place.number >= area->count) {
        int64_t count = 2 * place.number + 1;
        DeviceBlock *blocks = host_allocate((size_t)count * sizeof *blocks, problem);
        if (!blocks)
            return NULL;
        if (area->count)
            memcpy(blocks, area->at, (size_t)area->count * sizeof *blocks);
        free(area->at);
        *area = (DeviceBlocks){blocks, count};
    }
    return &area->at[place.number];
}

bool session_reserve(AbiSession *session, Place place, int64_t bytes, bool keep, AbiProblem *problem) {
    Driver *driver = session->resident->driver;
    DeviceBlock *block = find_block(session, place, problem);
    if (!block || (block->memory && bytes <= block->capacity))
        return block;
    if (block->memory && !session_flush(session, problem))
        return false;
    if (!keep) {
        driver_release(driver, block->memory);
        *block = (DeviceBlock){0};
    }
    /* A kept block is being appended to, so it grows geometrically. */
    int64_t ample = block->capacity + block->capacity / 2;
    DeviceBlock old = *block, grown = {NULL, bytes > ample ? bytes : ample};
    if (!(grown.memory = allocate(driver, grown.capacity, problem)))
        return false;
    *block = grown;
    bool is_kept = !old.capacity || queue_copy(session->queue, (Address){grown.memory, 0}, (Address){old.memory, 0},
                                               old.capacity, problem);
    driver_release(driver, old.memory);
    return is_kept;
}

static int64_t memory_bytes(const AbiSession *session) {
    int64_t bytes = 0;
    for (const DeviceBlocks *area = session->areas; area < session->areas + AREA_WEIGHTS; area++)
        for (int64_t i = 0; i < area->count; i++)
            bytes += area->at[i].capacity;
    return bytes;
}

struct AbiAllocation {
    Resident *resident;
    void *memory;
};

static AbiAllocation *take(AbiSession *session, int32_t output, void **memory, AbiProblem *problem) {
    DeviceBlock *block = find_block(session, (Place){AREA_OUTPUT, output, 0}, problem);
    if (block && !block->memory)
        problem_set(problem, "invalid-argument", NULL, "output number %d has been taken already", (int)output);
    AbiAllocation *allocation = block && block->memory ? host_allocate(sizeof *allocation, problem) : NULL;
    if (!allocation)
        return NULL;
    *allocation = (AbiAllocation){session->resident, *memory = block->memory};
    *block = (DeviceBlock){0};
    return allocation;
}

static int32_t read_allocation(const AbiAllocation *allocation, void *to, int64_t bytes, AbiProblem *problem) {
    const Resident *resident = allocation->resident;
    if (!driver_enter(resident->driver, problem))
        return 1;
    bool is_read = driver_wait(resident->driver, problem) &&
                   (!bytes || queue_download(resident->queue, to, (Address){allocation->memory, 0}, bytes, problem));
    driver_leave(resident->driver);
    return !is_read;
}

static void release(AbiAllocation *allocation) {
    Driver *driver = allocation->resident->driver;
    if (driver_enter(driver, &(AbiProblem){0})) {
        driver_release(driver, allocation->memory);
        driver_leave(driver);
    }
    free(allocation);
}

/* Launches. */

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

static bool are_equal(const Commands *a, const Commands *b) {
    return a->bytes == b->bytes && !memcmp(a->data, b->data, a->bytes);
}

bool session_flush(AbiSession *session, AbiProblem *problem) {
    Commands *pending = &session->pending;
    if (!pending->bytes)
        return true;
    Batch *batch = session->batches, *oldest = batch;
    for (; batch < session->batches + KEPT_BATCHES && !are_equal(&batch->commands, pending); batch++)
        oldest = batch->last_use < oldest->last_use ? batch : oldest;
    bool is_new = batch == session->batches + KEPT_BATCHES;
    if (is_new) {
        batch = oldest;
        if (batch->recording)
            queue_forget(session->queue, batch->recording);
        Commands spare = batch->commands;
        *batch = (Batch){.commands = *pending};
        *pending = spare;
    }
    pending->bytes = 0;
    batch->last_use = ++session->batch_count;
    const Command *first = (const Command *)batch->commands.data;
    const Command *end = (const Command *)(batch->commands.data + batch->commands.bytes);
    return is_new ? queue_launch_all(session->queue, first, end, problem)
                  : queue_repeat(session->queue, first, end, &batch->recording, problem);
}

static const char *name(const AbiSession *session) {
    return driver_name(session->resident->driver);
}

static void *stream(const AbiSession *session) {
    return queue_stream(session->queue);
}

__attribute__((visibility("default"))) const AbiDevice tenon_device_table = {
    sizeof(AbiDevice), open_session, close_session, name, stream, memory_bytes, take, read_allocation, release, unload};
