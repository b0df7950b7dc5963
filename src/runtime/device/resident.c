/* Loads the model on a device, once. */
#include "runtime/device/resident.h"

#include <stdlib.h>

enum { SMALLEST_BLOCK = 16 };

/* Each loaded model is a private copy of its library, so these belong to one model. */
static pthread_mutex_t residents_lock = PTHREAD_MUTEX_INITIALIZER;
static Resident *residents;

void *resident_allocate(const Resident *resident, int64_t bytes, AbiProblem *problem) {
    return driver_allocate(resident->driver, bytes > 0 ? bytes : SMALLEST_BLOCK, problem);
}

static void resident_free(Resident *resident) {
    if (resident->driver && driver_enter(resident->driver, &(AbiProblem){0})) {
        for (int i = 0; i < device_program.segment_count; i++)
            driver_release(resident->driver, resident->weights[i]);
        queue_close(resident->queue);
        driver_leave(resident->driver);
    }
    driver_close(resident->driver);
    pthread_mutex_destroy(&resident->lock);
    free(resident);
}

static bool upload_weights(Resident *resident, const char *weights, AbiProblem *problem) {
    const int64_t *starts = device_program.segments;
    int64_t needed = starts[device_program.segment_count], total = driver_memory_bytes(resident->driver);
    if (needed > total)
        return problem_too_small(problem, resident->driver, "for its weights", needed, total);
    for (int i = 0; i < device_program.segment_count; i++) {
        int64_t bytes = starts[i + 1] - starts[i];
        resident->weights[i] = resident_allocate(resident, bytes, problem);
        if (!resident->weights[i] || (bytes && !queue_upload(resident->queue, (Address){resident->weights[i], 0},
                                                             weights + starts[i], bytes, problem)))
            return false;
    }
    return queue_wait(resident->queue, problem);
}

static Resident *resident_load(const char *weights, int number, void *stream, AbiProblem *problem) {
    Resident *resident =
        host_allocate(sizeof *resident + (size_t)device_program.segment_count * sizeof(void *), problem);
    if (!resident)
        return NULL;
    pthread_mutex_init(&resident->lock, NULL);
    resident->driver = driver_open(number, stream, problem);
    bool is_loaded = resident->driver && driver_enter(resident->driver, problem);
    if (is_loaded) {
        resident->queue = queue_open(resident->driver, NULL, problem);
        is_loaded = resident->queue && upload_weights(resident, weights, problem);
        driver_leave(resident->driver);
    }
    if (!is_loaded) {
        resident_free(resident);
        return NULL;
    }
    resident->next = residents;
    return residents = resident;
}

Resident *resident_find(const char *weights, int number, void *stream, AbiProblem *problem) {
    pthread_mutex_lock(&residents_lock);
    Resident *resident = residents;
    while (resident && !driver_serves(resident->driver, number, stream))
        resident = resident->next;
    resident = resident ? resident : resident_load(weights, number, stream, problem);
    pthread_mutex_unlock(&residents_lock);
    return resident;
}

void residents_unload(void) {
    for (Resident *next; residents; residents = next) {
        next = residents->next;
        resident_free(residents);
    }
}

Address resident_weight(const Resident *resident, int64_t offset) {
    int segment = device_program.segment_count - 1;
    while (device_program.segments[segment] > offset)
        segment--;
    return (Address){resident->weights[segment], offset - device_program.segments[segment]};
}
