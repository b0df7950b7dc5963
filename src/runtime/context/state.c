/* State: outputs, such as a KV cache, that stay in a context and become its next inputs. Each has two blocks, one read
 * and one written, which are swapped after a run. */
#include "runtime/context/context.h"
#include "runtime/error.h"

#include <string.h>

static bool can_agree(const tenon_port *input, const tenon_port *output) {
    if (input->kind != TENON_KIND_TENSOR || output->kind != TENON_KIND_TENSOR || input->dtype != output->dtype ||
        input->dtype == TENON_STRING || input->rank != output->rank)
        return false;
    for (int axis = 0; axis < input->rank; axis++) {
        int64_t a = input->dims[axis].size, b = output->dims[axis].size;
        if (a >= 0 && b >= 0 && a != b)
            return false;
    }
    return true;
}

tenon_status tenon_context_bind_state(tenon_context *context, int input, int output, tenon_error **error) {
    if (!context)
        return error_null_argument(error, __func__);
    const tenon_port *to = tenon_model_input(context->model, input), *from = tenon_model_output(context->model, output);
    if (!to || !from)
        return error_format(error, "invalid-argument", NULL, "there is no %s number %d", to ? "output" : "input",
                            to ? output : input);
    if (!can_agree(to, from))
        return error_format(error, "type-mismatch",
                            "a state is a tensor of numbers that keeps its element type and its fixed sizes",
                            "output '%s' is %s, and cannot become input '%s', which is %s", from->name, from->type_text,
                            to->name, to->type_text);
    State *state = &context->states[input];
    if (state->source || context->outputs[output].is_state)
        return error_format(error, "invalid-argument", NULL, "%s '%s' is a state already",
                            state->source ? "input" : "output", state->source ? to->name : from->name);
    *state = (State){.source = &context->outputs[output], .is_blank = !context->inputs[input].data};
    state->source->is_state = true;
    state->source->given = NULL;
    state->source->is_on_device = false;
    return TENON_OK;
}

void tenon_context_reset_state(tenon_context *context) {
    for (int i = 0; i < context->manifest->input_count; i++)
        context->states[i].is_blank = context->states[i].source;
}

const void *tenon_context_state_data(const tenon_context *context, int input) {
    bool is_held = is_index(input, context->manifest->input_count) && context->states[input].source &&
                   !context->states[input].is_blank;
    return is_held ? context->inputs[input].data : NULL;
}

const int64_t *tenon_context_state_dims(const tenon_context *context, int input) {
    return tenon_context_state_data(context, input) ? context->inputs[input].dims : NULL;
}

/* A symbol's value, taken from an input that already has a value; 0 if there is none. */
static int64_t size_of_symbol(const tenon_context *context, int symbol) {
    for (int i = 0; i < context->manifest->input_count; i++) {
        const tenon_port *port = &context->manifest->inputs[i];
        for (int axis = 0; context->inputs[i].data && !context->states[i].is_blank && axis < port->rank; axis++)
            if (port->dims[axis].symbol == symbol)
                return context->inputs[i].dims[axis];
    }
    return 0;
}

static int64_t *dims_of_input(tenon_context *context, int index) {
    return context->dims + (context->manifest->inputs[index].dims - context->manifest->dims);
}

static tenon_status fill_blank(tenon_context *context, int index, tenon_error **error) {
    const tenon_port *port = &context->manifest->inputs[index];
    Block *held = &context->states[index].held;
    int64_t *dims = dims_of_input(context, index);
    for (int axis = 0; axis < port->rank; axis++)
        dims[axis] =
            port->dims[axis].size >= 0 ? port->dims[axis].size : size_of_symbol(context, port->dims[axis].symbol);
    if (context_check_input(context, index, port->dtype, port->rank, dims, error) != TENON_OK)
        return TENON_FAILED;
    int64_t bytes = tensor_bytes(port->dtype, port->rank, dims);
    if (!block_reserve(held, bytes, false))
        return error_out_of_memory(error);
    context->inputs[index].data = memset(held->data, 0, (size_t)bytes);
    return TENON_OK;
}

tenon_status context_prepare_states(tenon_context *context, tenon_error **error) {
    for (int i = 0; i < context->manifest->input_count; i++)
        if (context->states[i].is_blank && fill_blank(context, i, error) != TENON_OK)
            return TENON_FAILED;
    return TENON_OK;
}

tenon_status context_advance_states(tenon_context *context, tenon_error **error) {
    const Manifest *manifest = context->manifest;
    for (int i = 0; i < manifest->input_count; i++) {
        const tenon_port *port = &manifest->inputs[i];
        const Output *source = context->states[i].source;
        if (source && context_check_input(context, i, port->dtype, port->rank, source->dims, error) != TENON_OK)
            return TENON_FAILED;
    }
    for (int i = 0; i < manifest->input_count; i++) {
        State *state = &context->states[i];
        if (!state->source)
            continue;
        Block written = state->source->own;
        state->source->own = state->held;
        state->held = written;
        state->is_blank = false;
        context->inputs[i].data = written.data;
        memcpy(dims_of_input(context, i), state->source->dims, (size_t)manifest->inputs[i].rank * sizeof(int64_t));
    }
    return TENON_OK;
}
