/* Outputs that the caller has taken, and the stream-ordered pool that they return to.
 *
 * Memory that comes back is written next by its session's own stream, which runs after all that was put on it before.
 * So neither side waits, and a loop of runs takes turns with two blocks for each output. */
#include "runtime/device/session.h"

#include <stdlib.h>

enum { MOST_IDLE = 4 }; /* blocks, for each output */

struct AbiAllocation {
    struct OutputPool *pool;
    int64_t output, capacity;
    void *memory;
    AbiAllocation *next; /* among the idle ones */
};

/* It outlives its session while any allocation does. */
typedef struct OutputPool {
    Resident *resident;
    pthread_mutex_t lock;
    int64_t references;
    bool is_closed;
    AbiAllocation *idle; /* the latest first */
} OutputPool;

OutputPool *output_pool_open(Resident *resident, AbiProblem *problem) {
    OutputPool *pool = host_allocate(sizeof *pool, problem);
    if (pool) {
        *pool = (OutputPool){.resident = resident, .references = 1};
        pthread_mutex_init(&pool->lock, NULL);
    }
    return pool;
}

static void count_references(OutputPool *pool, int change) {
    pthread_mutex_lock(&pool->lock);
    int64_t left = pool->references += change;
    pthread_mutex_unlock(&pool->lock);
    if (left)
        return;
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

static void release_memory(const AbiAllocation *allocation) {
    Driver *driver = allocation->pool->resident->driver;
    if (driver_enter(driver, &(AbiProblem){0})) {
        driver_release(driver, allocation->memory);
        driver_leave(driver);
    }
}

void output_release(AbiAllocation *allocation) {
    release_memory(allocation);
    count_references(allocation->pool, -1);
    free(allocation);
}

void output_pool_close(OutputPool *pool) {
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->is_closed = true;
    pthread_mutex_unlock(&pool->lock);
    for (AbiAllocation *next; pool->idle; pool->idle = next) {
        next = pool->idle->next;
        release_memory(pool->idle);
        free(pool->idle);
    }
    count_references(pool, -1);
}

void output_recycle(AbiAllocation *allocation) {
    OutputPool *pool = allocation->pool;
    pthread_mutex_lock(&pool->lock);
    int alike = 0;
    for (const AbiAllocation *other = pool->is_closed ? NULL : pool->idle; other; other = other->next)
        alike += other->output == allocation->output;
    bool is_kept = !pool->is_closed && alike < MOST_IDLE;
    if (is_kept) {
        allocation->next = pool->idle;
        pool->idle = allocation;
        pool->references--;
    }
    pthread_mutex_unlock(&pool->lock);
    if (!is_kept)
        output_release(allocation);
}

/* A block more than four times too large would waste memory for as long as the caller keeps the output. If no block
 * suits, the oldest is freed, so that those of sizes which no longer occur do not stay. */
bool output_pool_reuse(OutputPool *pool, int64_t output, int64_t bytes, DeviceBlock *block) {
    pthread_mutex_lock(&pool->lock);
    AbiAllocation **found = NULL;
    bool suits = false;
    for (AbiAllocation **link = &pool->idle; *link && !suits; link = &(*link)->next) {
        found = (*link)->output == output ? link : found;
        suits = found == link && bytes <= (*link)->capacity && (*link)->capacity / 4 <= bytes;
    }
    AbiAllocation *taken = found ? *found : NULL;
    if (taken)
        *found = taken->next;
    pthread_mutex_unlock(&pool->lock);
    if (suits)
        *block = (DeviceBlock){.memory = taken->memory, .capacity = taken->capacity};
    else if (taken)
        release_memory(taken);
    free(taken);
    return suits;
}

AbiAllocation *output_take(AbiSession *session, int32_t output, void **memory, AbiProblem *problem) {
    DeviceBlock *block = session_block(session, (Place){AREA_OUTPUT, output, 0}, problem);
    if (block && !block->memory)
        problem_set(problem, "invalid-argument", NULL, "output number %d has been taken already", (int)output);
    AbiAllocation *allocation = block && block->memory ? host_allocate(sizeof *allocation, problem) : NULL;
    if (!allocation)
        return NULL;
    count_references(session->pool, 1);
    *allocation = (AbiAllocation){session->pool, output, block->capacity, *memory = block->memory, NULL};
    *block = (DeviceBlock){0};
    return allocation;
}

int32_t output_read(const AbiAllocation *allocation, void *to, int64_t bytes, AbiProblem *problem) {
    Resident *resident = allocation->pool->resident;
    if (!driver_enter(resident->driver, problem))
        return 1;
    pthread_mutex_lock(&resident->lock);
    bool is_read = driver_wait(resident->driver, problem) &&
                   (!bytes || queue_download(resident->queue, to, (Address){allocation->memory, 0}, bytes, problem));
    pthread_mutex_unlock(&resident->lock);
    driver_leave(resident->driver);
    return !is_read;
}
