/* What the host program asks of the device during a run. */
#include "runtime/device/session.h"

#include <inttypes.h>
#include <time.h>

enum { ALIGNMENT = 16 }; /* of the widest access that a kernel makes */

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static void charge(const AbiDeviceRun *device, int32_t step, int64_t nanoseconds) {
    if (!device->totals)
        return;
    device->totals[step].nanoseconds += nanoseconds;
    device->totals[step].calls++;
}

/* The caller's description of an input or an output that is on the device, or NULL. */
static const AbiBuffer *callers_buffer(const AbiDeviceRun *device, Place place) {
    const AbiBuffer *buffers = place.area == AREA_INPUT ? device->inputs : device->outputs;
    return place.area <= AREA_OUTPUT && buffers[place.number].is_on_device ? &buffers[place.number] : NULL;
}

/* A buffer that kernels cannot use is copied to or from the session's own memory. */
static bool is_usable(const AbiBuffer *buffer) {
    return buffer && buffer->memory && ((uintptr_t)buffer->memory + (uintptr_t)buffer->offset) % ALIGNMENT == 0;
}

static Address address_of(const AbiDeviceRun *device, Place place) {
    const AbiBuffer *given = callers_buffer(device, place);
    if (is_usable(given))
        return (Address){given->memory, given->offset + place.offset};
    const AbiSession *session = device->session;
    if (place.area == AREA_WEIGHTS)
        return resident_weight(session->resident, place.offset);
    const DeviceBlock *block = &session->areas[place.area].at[place.number];
    block = block->lender ? &session->areas[AREA_INPUT].at[block->lender - 1] : block;
    return (Address){block->memory, place.offset};
}

static bool is_held_state(const AbiDeviceRun *device, Place place) {
    return place.area == AREA_INPUT && device->states[place.number].is_on_device;
}

int32_t device_reserve(AbiRun *run, Place place, int64_t bytes, int32_t keep) {
    AbiDeviceRun *device = run->device;
    const AbiBuffer *given = callers_buffer(device, place);
    if (given && given->memory && bytes > given->bytes)
        return !problem_set(&device->problem, "output-too-small", "give it a larger buffer, or none",
                            "output number %" PRId64 " needs %" PRId64 " bytes, but its buffer has %" PRId64,
                            place.number, bytes, given->bytes);
    return !is_usable(given) && !session_reserve(device->session, place, bytes, keep, &device->problem);
}

int32_t device_launch(AbiRun *run, const DeviceLaunch *launch) {
    AbiDeviceRun *device = run->device;
    AbiSession *session = device->session;
    if (launch->blocks <= 0)
        return 0;
    if (launch->blocks > INT32_MAX)
        return !problem_set(&device->problem, "too-large-for-device", "use smaller inputs",
                            "a kernel needs %" PRId64 " blocks of threads, and a GPU can run %d", launch->blocks,
                            INT32_MAX);
    bool can_fail = launch->failures_before >= 0;
    Command head = {launch->kernel, launch->blocks, launch->place_count + can_fail, launch->size_count + can_fail};
    size_t bytes =
        sizeof head + (size_t)head.address_count * sizeof(Address) + (size_t)head.size_count * sizeof(int64_t);
    Command *command = session_append(session, bytes, &device->problem);
    if (!command)
        return 1;
    *command = head;
    Address *addresses = (Address *)command_addresses(command);
    int64_t *sizes = (int64_t *)command_sizes(command), nanoseconds = 0;
    for (int i = 0; i < head.address_count; i++)
        addresses[i] = i < launch->place_count ? address_of(device, launch->places[i]) : (Address){session->failure, 0};
    for (int i = 0; i < head.size_count; i++)
        sizes[i] = i < launch->size_count ? launch->sizes[i] : launch->failures_before;
    session->may_have_failed |= can_fail;
    if (!device->totals)
        return 0;
    session->pending.bytes = 0;
    bool has_run = queue_launch(session->queue, command, &nanoseconds, &device->problem);
    charge(device, launch->step, nanoseconds);
    device->blocks[launch->step] += launch->blocks;
    return !has_run;
}

static bool copy(AbiDeviceRun *device, Address to, Address from, int64_t bytes) {
    return !bytes || (to.memory == from.memory && to.offset == from.offset) ||
           (session_flush(device->session, &device->problem) &&
            queue_copy(device->session->queue, to, from, bytes, &device->problem));
}

int32_t device_copy(AbiRun *run, Place to, Place from, int64_t bytes) {
    return bytes && !copy(run->device, address_of(run->device, to), address_of(run->device, from), bytes);
}

int32_t device_send(AbiRun *run, int32_t step, Place to, const void *from, int64_t bytes) {
    AbiDeviceRun *device = run->device;
    AbiSession *session = device->session;
    const AbiBuffer *given = callers_buffer(device, to);
    if (is_held_state(device, to))
        return 0;
    if (to.area == AREA_INPUT && !is_usable(given) && !session_reserve(session, to, bytes, false, &device->problem))
        return 1;
    if (to.area == AREA_INPUT && given)
        return !copy(device, address_of(device, to), (Address){given->memory, given->offset}, bytes);
    if (!bytes)
        return 0;
    int64_t start = now();
    bool is_sent = session_flush(session, &device->problem) &&
                   queue_upload(session->queue, address_of(device, to), from, bytes, &device->problem) &&
                   (!device->totals || queue_wait(session->queue, &device->problem));
    charge(device, step, now() - start);
    return !is_sent;
}

/* A kernel that fails stays in bounds, so checking for failure can wait until the host needs a result. */
static int32_t finish_launches(AbiRun *run) {
    AbiDeviceRun *device = run->device;
    AbiSession *session = device->session;
    int32_t number = 0;
    if (!session_flush(session, &device->problem) ||
        (session->may_have_failed &&
         !queue_download(session->queue, &number, (Address){session->failure, 0}, sizeof number, &device->problem)))
        return 1;
    session->may_have_failed = number;
    return number && run->services->fail(run, &device_failures[number - 1], 0, NULL, NULL);
}

static int32_t download(AbiRun *run, int32_t step, void *to, Address from, int64_t bytes) {
    AbiDeviceRun *device = run->device;
    int64_t start = now();
    bool has_failed =
        finish_launches(run) || !queue_download(device->session->queue, to, from, bytes, &device->problem);
    charge(device, step, now() - start);
    return has_failed;
}

int32_t device_fetch(AbiRun *run, int32_t step, void *to, Place from, int64_t bytes) {
    const AbiBuffer *given = callers_buffer(run->device, from);
    if (from.area != AREA_INPUT || is_held_state(run->device, from))
        return bytes && download(run, step, to, address_of(run->device, from), bytes);
    return bytes && given && download(run, step, to, (Address){given->memory, given->offset}, bytes);
}

int32_t device_deliver(AbiRun *run, int32_t step, void *to, Place output, int64_t bytes) {
    AbiDeviceRun *device = run->device;
    const AbiBuffer *given = callers_buffer(device, output);
    if (!given)
        return device_fetch(run, step, to, output, bytes);
    return given->memory && !copy(device, (Address){given->memory, given->offset}, address_of(device, output), bytes);
}

int32_t device_run(AbiRun *run, AbiEntry program) {
    static const int32_t no_failure = 0;
    AbiProblem *problem = &run->device->problem;
    AbiSession *session = run->device->session;
    if (!driver_enter(session->resident->driver, problem))
        return 1;
    bool has_failed = session->may_have_failed && !queue_upload(session->queue, (Address){session->failure, 0},
                                                                &no_failure, sizeof no_failure, problem);
    session->may_have_failed = has_failed;
    has_failed = has_failed || program(run) || finish_launches(run);
    session->pending.bytes = 0;
    if (has_failed)
        queue_wait(session->queue, &(AbiProblem){0});
    else if (!session->has_callers_stream)
        has_failed = !queue_wait(session->queue, problem);
    driver_leave(session->resident->driver);
    return has_failed;
}
