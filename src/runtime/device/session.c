/* Sessions: opening them, and their memory. */
#include "runtime/device/session.h"

#include <stdlib.h>
#include <string.h>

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
    output_pool_close(session->pool);
    free(session->pending.data);
    free(session);
}

static AbiSession *open_session(const char *weights, int32_t number, void *stream, AbiProblem *problem) {
    Resident *resident = resident_find(weights, number, stream, problem);
    AbiSession *session = resident ? host_allocate(sizeof *session, problem) : NULL;
    if (!session)
        return NULL;
    *session = (AbiSession){.resident = resident, .has_callers_stream = stream, .may_have_failed = true};
    session->pool = output_pool_open(resident, problem);
    bool has_inputs =
        session->pool && session_block(session, (Place){AREA_INPUT, device_program.input_count, 0}, problem);
    if (has_inputs && driver_enter(resident->driver, problem)) {
        session->queue = queue_open(resident->driver, stream, problem);
        session->failure = session->queue ? resident_allocate(resident, sizeof(int32_t), problem) : NULL;
        driver_leave(resident->driver);
    }
    if (session->failure)
        return session;
    close_session(session);
    return NULL;
}

DeviceBlock *session_block(AbiSession *session, Place place, AbiProblem *problem) {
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
    DeviceBlock *block = session_block(session, place, problem);
    if (!block || (block->memory && bytes <= block->capacity))
        return block;
    if (!block->memory && place.area == AREA_OUTPUT && output_pool_reuse(session->pool, place.number, bytes, block))
        return true;
    if (block->memory && !session_flush(session, problem))
        return false;
    /* A block that has grown is likely to again, as all do in decoding, so it grows geometrically if there is room. */
    int64_t ample = block->capacity + block->capacity / 2;
    if (!keep) {
        driver_release(driver, block->memory);
        *block = (DeviceBlock){0};
    }
    DeviceBlock old = *block, grown = {.capacity = ample};
    if (bytes >= ample || !(grown.memory = resident_allocate(session->resident, ample, &(AbiProblem){0})))
        grown = (DeviceBlock){.memory = resident_allocate(session->resident, bytes, problem), .capacity = bytes};
    if (!grown.memory)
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

static const char *name(const AbiSession *session) {
    return driver_name(session->resident->driver);
}

static void *stream(const AbiSession *session) {
    return queue_stream(session->queue);
}

__attribute__((visibility("default"))) const AbiDevice tenon_device_table = {
    sizeof(AbiDevice), open_session,   close_session,    name,           stream,         memory_bytes, output_take,
    output_read,       output_release, residents_unload, output_recycle, states_advance, states_read,  states_gather};
