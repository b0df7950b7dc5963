/* Cutting a state back, and reordering it. A failure changes nothing. */
#include "runtime/context/context.h"
#include "runtime/error.h"

#include <inttypes.h>

static tenon_status check_state(const tenon_context *context, int input, int axis, tenon_error **error) {
    if (!is_index(input, context->manifest->input_count) || !context->states[input].source)
        return error_format(error, "invalid-argument", NULL, "input number %d is not a state", input);
    const tenon_port *port = &context->manifest->inputs[input];
    if (!is_index(axis, port->rank))
        return error_format(error, "invalid-argument", NULL, "state '%s' is %s, and has no axis %d", port->name,
                            port->type_text, axis);
    if (tenon_dtype_bits(port->dtype) < 8)
        return error_format(error, "unsupported-type", "read the state, and set it as an input",
                            "state '%s' is %s, whose elements share bytes", port->name, port->type_text);
    return TENON_OK;
}

static tenon_status check_size(const tenon_context *context, int input, int axis, int64_t size, tenon_error **error) {
    const tenon_port *port = &context->manifest->inputs[input];
    int64_t *dims = context_input_dims(context, input), before = dims[axis];
    dims[axis] = size;
    tenon_status status = context_check_input(context, input, port->dtype, port->rank, dims, error);
    dims[axis] = before;
    return status;
}

/* Makes `lines`, which lie in the state's spare block or in its own, its value. */
static void settle(tenon_context *context, int input, Lines lines, bool keeps_room) {
    State *state = &context->states[input];
    if (lines.data != state->held.data) {
        Block written = state->source->own;
        state->source->own = state->held;
        state->held = written;
    }
    state->lines = lines;
    if (!keeps_room)
        state_compact(state);
    context->inputs[input].data = state->held.data;
    state->source->has_dims = false;
}

static bool has_room(const tenon_context *context, int input) {
    return context->states[input].lines.data == context->inputs[input].data;
}

static bool reserve_spare(tenon_context *context, int input, Lines *lines) {
    Block *spare = &context->states[input].source->own;
    context->states[input].source->has_dims = false;
    bool is_reserved = block_reserve_sparse(spare, lines_bytes(lines));
    lines->data = spare->data;
    return is_reserved;
}

tenon_status tenon_context_truncate_state(tenon_context *context, int input, int axis, int64_t size,
                                          tenon_error **error) {
    if (!context)
        return error_null_argument(error, __func__);
    if (check_state(context, input, axis, error) != TENON_OK)
        return TENON_FAILED;
    const int64_t *dims = tenon_context_state_dims(context, input);
    if (size < 0 || size > (dims ? dims[axis] : 0))
        return error_format(error, "invalid-argument", NULL,
                            "state '%s' has %" PRId64 " positions on axis %d, and cannot be cut to %" PRId64,
                            context->manifest->inputs[input].name, dims ? dims[axis] : 0, axis, size);
    if (!dims)
        return TENON_OK;
    if (check_size(context, input, axis, size, error) != TENON_OK)
        return TENON_FAILED;
    State *state = &context->states[input];
    const AbiState *there = device_state(context, input);
    if (there && there->room && there->axis == axis) {
        state->source->has_dims = false;
        context_input_dims(context, input)[axis] = size;
        return TENON_OK;
    }
    if (device_evict_state(context, input, error) != TENON_OK)
        return TENON_FAILED;
    if (state->lines.axis != axis)
        state_compact(state);
    Lines from = context_input_lines(context, input, axis);
    from.rows = size;
    Lines to = from;
    if (from.data != state->held.data && !reserve_spare(context, input, &to))
        return error_out_of_memory(error);
    for (int64_t i = 0; to.data != from.data && lines_bytes(&to) && i < to.count; i++)
        lines_copy(&to, i, &from, i);
    settle(context, input, to, has_room(context, input));
    context_input_dims(context, input)[axis] = size;
    return TENON_OK;
}

/* As lines that each lie within one position on `axis`. */
static Lines split_at(Lines lines, int axis) {
    if (lines.axis == axis) {
        lines.count *= lines.rows;
        lines.rows = lines.capacity = 1;
    }
    return lines;
}

static tenon_status check_indices(const tenon_port *port, int64_t size, int64_t count, const int64_t *indices,
                                  tenon_error **error) {
    for (int64_t i = 0; i < count; i++)
        if (indices[i] < 0 || indices[i] >= size)
            return error_format(error, "index-out-of-range", NULL,
                                "state '%s' has %" PRId64 " positions on that axis, so none is number %" PRId64,
                                port->name, size, indices[i]);
    return TENON_OK;
}

tenon_status tenon_context_reorder_state(tenon_context *context, int input, int axis, int64_t count,
                                         const int64_t *indices, tenon_error **error) {
    if (!context || (count > 0 && !indices))
        return error_null_argument(error, __func__);
    if (check_state(context, input, axis, error) != TENON_OK)
        return TENON_FAILED;
    if (!tenon_context_state_dims(context, input))
        return TENON_OK;
    const tenon_port *port = &context->manifest->inputs[input];
    int64_t *dims = context_input_dims(context, input), size = dims[axis];
    if (check_size(context, input, axis, count, error) != TENON_OK ||
        check_indices(port, size, count, indices, error) != TENON_OK)
        return TENON_FAILED;
    const AbiState *there = device_state(context, input);
    if (there && !axis && (!there->room || there->axis))
        return device_reorder_state(context, input, count, indices, error);
    if (device_evict_state(context, input, error) != TENON_OK)
        return TENON_FAILED;
    if (context->states[input].lines.axis <= axis)
        state_compact(&context->states[input]);
    Lines from = split_at(context_input_lines(context, input, axis), axis), to = from;
    int64_t outer = lines_of(port, dims, axis, NULL).count, inner = from.count ? from.count / (outer * size) : 0;
    to.count = outer * count * inner;
    if (!reserve_spare(context, input, &to))
        return error_out_of_memory(error);
    for (int64_t i = 0; lines_bytes(&to) && i < to.count; i++)
        lines_copy(&to, i, &from, (i / (count * inner) * size + indices[i / inner % count]) * inner + i % inner);
    settle(context, input, to, has_room(context, input));
    dims[axis] = count;
    return TENON_OK;
}
