/* States that stay on the device. A state's value is its input's block, and a run writes its output's; after the run
 * the two are exchanged. One that the model only appends to has room to grow, and is extended in place. Its old rows
 * are then never written, so a failed run leaves either kind as it was. */
#include "runtime/device/session.h"

enum { LEAST_ROOM = 32 }; /* rows */

int32_t device_append(AbiRun *run, const DeviceAppend *append) {
    AbiDeviceRun *device = run->device;
    const AbiState *state = &device->states[append->input];
    Place place = {AREA_OUTPUT, append->output, 0};
    bool is_state = state->output == append->output;
    int64_t held = state->is_on_device ? state->room : 0, bytes;
    bool fits = is_state && held && append->rows <= held;
    int64_t room = fits ? held : is_state ? append->rows + append->rows / 2 + LEAST_ROOM : append->rows;
    if (!fits &&
        device_reserve(run, place, __builtin_mul_overflow(room, append->row_bytes, &bytes) ? INT64_MAX : bytes, false))
        return 1;
    DeviceBlock *block = session_block(device->session, place, &device->problem);
    if (!block)
        return 1;
    *block =
        (DeviceBlock){block->memory, block->capacity, append->axis, is_state ? room : 0, fits ? append->input + 1 : 0};
    *append->input_capacity = fits ? 0 : held ? held : append->past;
    *append->output_capacity = room;
    return 0;
}

static DeviceBlock *value_of(const AbiDeviceRun *run, int32_t input) {
    return &run->session->areas[AREA_INPUT].at[input];
}

static DeviceBlock *spare_of(const AbiDeviceRun *run, int32_t input) {
    return &run->session->areas[AREA_OUTPUT].at[run->states[input].output];
}

static void exchange(const AbiDeviceRun *run, int32_t input) {
    DeviceBlock *value = value_of(run, input), *spare = spare_of(run, input), old = *value;
    *value = (DeviceBlock){.memory = spare->memory, .capacity = spare->capacity};
    *spare = old;
}

void states_advance(AbiDeviceRun *run, int32_t input) {
    DeviceBlock *spare = spare_of(run, input);
    if (spare->lender)
        return;
    AbiState *state = &run->states[input];
    *state = (AbiState){state->output, true, spare->axis, spare->room};
    exchange(run, input);
    Driver *driver = run->session->resident->driver;
    if (state->room && driver_enter(driver, &(AbiProblem){0})) { /* later runs will append in place */
        driver_release(driver, spare->memory);
        *spare = (DeviceBlock){0};
        driver_leave(driver);
    }
}

int32_t states_read(AbiDeviceRun *run, int32_t input, char *to, int64_t lines, int64_t bytes, int64_t pitch) {
    AbiSession *session = run->session;
    if (!driver_enter(session->resident->driver, &run->problem))
        return 1;
    bool is_read = true;
    for (int64_t i = 0; i < lines && bytes && is_read; i++)
        is_read = queue_download(session->queue, to + i * bytes, (Address){value_of(run, input)->memory, i * pitch},
                                 bytes, &run->problem);
    driver_leave(session->resident->driver);
    return !is_read;
}

int32_t states_gather(AbiDeviceRun *run, int32_t input, int64_t count, const int64_t *indices, int64_t bytes) {
    AbiSession *session = run->session;
    if (!driver_enter(session->resident->driver, &run->problem))
        return 1;
    bool is_copied = session_reserve(session, (Place){AREA_OUTPUT, run->states[input].output, 0}, count * bytes, false,
                                     &run->problem);
    for (int64_t i = 0; i < count && bytes && is_copied; i++)
        is_copied = queue_copy(session->queue, (Address){spare_of(run, input)->memory, i * bytes},
                               (Address){value_of(run, input)->memory, indices[i] * bytes}, bytes, &run->problem);
    if (is_copied)
        exchange(run, input);
    driver_leave(session->resident->driver);
    return !is_copied;
}
