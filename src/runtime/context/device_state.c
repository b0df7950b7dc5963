/* The states of a GPU's model. After a run they stay on the device, and come to the host only when they are asked for.
 * The host's blocks keep their dense size, and their pages stay untouched until then. */
#include "runtime/context/context.h"
#include "runtime/error.h"

AbiState *device_state(const tenon_context *context, int input) {
    AbiState *state = context->device ? &context->device->run.states[input] : NULL;
    return state && state->is_on_device ? state : NULL;
}

void device_advance_state(const tenon_context *context, int input) {
    if (context->device && context->device->run.states[input].output >= 0)
        context->model->device->advance_state(&context->device->run, input);
}

/* As it lies on the device. */
static Lines lines_there(const tenon_context *context, int input) {
    const AbiState *state = device_state(context, input);
    const tenon_port *port = &context->manifest->inputs[input];
    const int64_t *dims = context_input_dims(context, input);
    if (!state->room)
        return (Lines){.count = 1, .row_bytes = tensor_bytes(port->dtype, port->rank, dims), .rows = 1, .capacity = 1};
    Lines lines = lines_of(port, dims, (int)state->axis, NULL);
    lines.capacity = state->room;
    return lines;
}

tenon_status device_fetch_state(const tenon_context *context, int input, tenon_error **error) {
    if (!device_state(context, input))
        return TENON_OK;
    AbiDeviceRun *run = &context->device->run;
    Lines lines = lines_there(context, input);
    return context->model->device->read_state(run, input, context->states[input].held.data, lines.count,
                                              lines.rows * lines.row_bytes, lines.capacity * lines.row_bytes)
               ? device_raise(&run->problem, error)
               : TENON_OK;
}

tenon_status device_evict_state(const tenon_context *context, int input, tenon_error **error) {
    AbiState *there = device_state(context, input);
    if (!there)
        return TENON_OK;
    if (context->states[input].is_blank)
        context->states[input].source->has_dims = false;
    else if (device_fetch_state(context, input, error) != TENON_OK)
        return TENON_FAILED;
    there->is_on_device = false;
    return TENON_OK;
}

tenon_status device_reorder_state(tenon_context *context, int input, int64_t count, const int64_t *indices,
                                  tenon_error **error) {
    AbiDeviceRun *run = &context->device->run;
    State *state = &context->states[input];
    int64_t *size = context_input_dims(context, input), bytes;
    Lines lines = lines_there(context, input);
    int64_t slice_bytes = *size ? lines_bytes(&lines) / *size : 0;
    if (count > *size &&
        (__builtin_mul_overflow(count, slice_bytes, &bytes) || !block_reserve(&state->held, bytes, true)))
        return error_out_of_memory(error);
    context->inputs[input].data = state->held.data;
    state->source->has_dims = false;
    if (context->model->device->gather_state(run, input, count, indices, slice_bytes))
        return device_raise(&run->problem, error);
    *size = count;
    return TENON_OK;
}
