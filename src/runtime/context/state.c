/* State: outputs, such as a KV cache, that stay in a context and become its next inputs. Each has two blocks, one read
 * and one written, which are swapped after a run. One that the model only appends to is extended in place instead. Its
 * old rows are then never written, so a failed run leaves either kind as it was. */
#include "runtime/context/context.h"
#include "runtime/error.h"

#include <string.h>

enum { LEAST_ROOM = 32 }; /* rows */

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

static tenon_status bind(tenon_context *context, int input, int output, tenon_error **error) {
    const tenon_port *to = &context->manifest->inputs[input], *from = &context->manifest->outputs[output];
    if (!can_agree(to, from))
        return error_format(error, "type-mismatch",
                            "a state is a tensor of numbers that keeps its element type and its fixed sizes",
                            "output '%s' is %s, and cannot become input '%s', which is %s", from->name, from->type_text,
                            to->name, to->type_text);
    State *state = &context->states[input];
    if (state->source || context->outputs[output].state)
        return error_format(error, "invalid-argument", NULL, "%s '%s' is a state already",
                            state->source ? "input" : "output", state->source ? to->name : from->name);
    *state = (State){.source = &context->outputs[output], .is_blank = !context->inputs[input].data};
    state->source->state = state;
    state->source->given = NULL;
    state->source->is_on_device = false;
    return TENON_OK;
}

tenon_status tenon_context_bind_state(tenon_context *context, int input, int output, tenon_error **error) {
    if (!context)
        return error_null_argument(error, __func__);
    bool has_input = tenon_model_input(context->model, input);
    if (!has_input || !tenon_model_output(context->model, output))
        return error_format(error, "invalid-argument", NULL, "there is no %s number %d", has_input ? "output" : "input",
                            has_input ? output : input);
    return bind(context, input, output, error);
}

tenon_status context_bind_own_states(tenon_context *context, tenon_error **error) {
    const Manifest *manifest = context->manifest;
    for (int i = manifest->state_count; i > 0; i--)
        if (bind(context, manifest->input_count - i, manifest->output_count - i, error) != TENON_OK)
            return TENON_FAILED;
    return TENON_OK;
}

void tenon_context_reset_state(tenon_context *context) {
    for (int i = 0; i < context->manifest->input_count; i++)
        context->states[i].is_blank = context->states[i].source;
}

void state_compact(State *state) {
    if (state->lines.data)
        lines_compact(&state->lines);
    state->lines.data = NULL;
}

bool state_expose(const tenon_context *context, State *state) {
    state_compact(state);
    return device_fetch_state(context, (int)(state - context->states), NULL) == TENON_OK;
}

const int64_t *tenon_context_state_dims(const tenon_context *context, int input) {
    bool is_held = is_index(input, context->manifest->input_count) && context->states[input].source &&
                   !context->states[input].is_blank && context->inputs[input].data;
    return is_held ? context->inputs[input].dims : NULL;
}

const void *tenon_context_state_data(const tenon_context *context, int input) {
    bool is_held = tenon_context_state_dims(context, input) && state_expose(context, &context->states[input]);
    return is_held ? context->inputs[input].data : NULL;
}

Lines context_input_lines(const tenon_context *context, int index, int axis) {
    const AbiTensor *input = &context->inputs[index];
    const Lines *held = &context->states[index].lines;
    return held->data == input->data ? *held
                                     : lines_of(&context->manifest->inputs[index], input->dims, axis, input->data);
}

const Lines *state_extend(State *state, const Lines *past, int64_t rows) {
    Lines *next = &state->next;
    *next = *past;
    next->rows = rows;
    if (past->data == state->held.data && !past->rows) { /* the block is free to lay out anew */
        next->capacity = 1;
        next->capacity = lines_bytes(next) ? (int64_t)state->held.capacity / lines_bytes(next) : rows;
    }
    if (past->data == state->held.data && rows <= next->capacity)
        return next;
    next->capacity = rows + rows / 2 + LEAST_ROOM;
    if (!block_reserve_sparse(&state->source->own, lines_bytes(next)))
        return NULL;
    next->data = state->source->own.data;
    return next;
}

/* A symbol's value, taken from an input that already has a value, or else from the model's guards; 0 if there is none.
 */
static int64_t size_of_symbol(const tenon_context *context, int symbol) {
    for (int i = 0; i < context->manifest->input_count; i++) {
        const tenon_port *port = &context->manifest->inputs[i];
        for (int axis = 0; context->inputs[i].data && !context->states[i].is_blank && axis < port->rank; axis++)
            if (port->dims[axis].symbol == symbol)
                return context->inputs[i].dims[axis];
    }
    return context->manifest->symbols[symbol].required;
}

static tenon_status fill_blank(tenon_context *context, int index, tenon_error **error) {
    const Manifest *manifest = context->manifest;
    const tenon_port *port = &manifest->inputs[index];
    State *state = &context->states[index];
    int64_t *dims = context_input_dims(context, index);
    (void)device_evict_state(context, index, NULL);
    for (int axis = 0; axis < port->rank; axis++) {
        const ModelDim *dim = &port->dims[axis];
        dims[axis] = dim->symbol < 0 ? dim->size : size_of_symbol(context, dim->symbol);
    }
    if (context_check_input(context, index, port->dtype, port->rank, dims, error) != TENON_OK)
        return TENON_FAILED;
    int64_t bytes = tensor_bytes(port->dtype, port->rank, dims);
    state->lines.data = NULL;
    if (!block_reserve(&state->held, bytes, false))
        return error_out_of_memory(error);
    int own = index - (manifest->input_count - manifest->state_count);
    context->inputs[index].data =
        own >= 0 && manifest->states[own].initial >= 0
            ? memcpy(state->held.data, context->model->weights + manifest->states[own].initial, (size_t)bytes)
            : memset(state->held.data, 0, (size_t)bytes);
    return TENON_OK;
}

tenon_status context_prepare_states(tenon_context *context, tenon_error **error) {
    for (int i = 0; i < context->manifest->input_count; i++) {
        context->states[i].next.data = NULL;
        if (context->states[i].is_blank && fill_blank(context, i, error) != TENON_OK)
            return TENON_FAILED;
    }
    return TENON_OK;
}

static void advance(State *state) {
    Block *own = &state->source->own;
    if (state->next.data != state->held.data || !state->next.data) {
        Block written = *own;
        *own = state->held;
        state->held = written;
        if (state->next.data) /* later runs will append in place */
            block_free(own);
    }
    state->lines = state->next;
    state->is_blank = false;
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
        advance(state);
        device_advance_state(context, i);
        context->inputs[i].data = state->held.data;
        memcpy(context_input_dims(context, i), state->source->dims, (size_t)manifest->inputs[i].rank * sizeof(int64_t));
    }
    return TENON_OK;
}
