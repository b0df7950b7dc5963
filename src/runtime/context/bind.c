/* Binding the caller's buffers to a model's ports, and checking them against its signature. */
#include "runtime/context/context.h"
#include "runtime/error.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

TypeText tensor_type_text(tenon_dtype dtype, int rank, const int64_t *dims) {
    TypeText type;
    const char *name = tenon_dtype_name(dtype);
    int room = sizeof type.text, axis = 0;
    int length = name ? snprintf(type.text, room, "%s[", name) : snprintf(type.text, room, "type %d[", (int)dtype);
    for (; axis < rank && length < room - 32; axis++)
        length += snprintf(type.text + length, room - length, "%s%" PRId64, axis ? "x" : "", dims[axis]);
    snprintf(type.text + length, room - length, "%s]", axis < rank ? "x..." : "");
    return type;
}

/* A tensor that the caller offers for an input. */
typedef struct Offer {
    const tenon_port *port;
    tenon_dtype dtype;
    int rank;
    const int64_t *dims;
} Offer;

__attribute__((__format__(printf, 5, 6))) static tenon_status
refuse(const Offer *offer, tenon_error **error, const char *code, const char *help, const char *format, ...) {
    char reason[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    return error_format(error, code, help, "input '%s' must be %s, but is %s: %s", offer->port->name,
                        offer->port->type_text, tensor_type_text(offer->dtype, offer->rank, offer->dims).text, reason);
}

static bool fits(const ModelDim *dim, int64_t size) {
    return dim->size < 0 || dim->size == size;
}

/* Whether the tensor would fit with its axes after the batch rotated by `shift`. */
static bool fits_rotated(const Offer *offer, int shift) {
    for (int axis = 0; axis < offer->rank; axis++) {
        int from = axis ? 1 + (axis - 1 + shift) % (offer->rank - 1) : 0;
        if (!fits(&offer->port->dims[axis], offer->dims[from]))
            return false;
    }
    return true;
}

static const char *size_help(const Offer *offer) {
    if (offer->rank >= 4 && fits_rotated(offer, offer->rank - 2))
        return "the model takes channels first, and this looks channels-last: transpose it";
    if (offer->rank >= 4 && fits_rotated(offer, 1))
        return "the model takes channels last, and this looks channels-first: transpose it";
    return "resize the input, or compile the model for this shape with --shape";
}

static tenon_status check_axis(const Manifest *manifest, const Offer *offer, int axis, tenon_error **error) {
    const ModelDim *dim = &offer->port->dims[axis];
    int64_t size = offer->dims[axis];
    if (!fits(dim, size))
        return refuse(offer, error, "shape-mismatch", size_help(offer), "axis %d has size %" PRId64 ", not %" PRId64,
                      axis, size, dim->size);
    const ModelSymbol *symbol = dim->symbol >= 0 ? &manifest->symbols[dim->symbol] : NULL;
    if (symbol && (size < symbol->low || size > symbol->high))
        return refuse(offer, error, "shape-mismatch", NULL, "%s must be at %s %" PRId64, symbol->name,
                      size < symbol->low ? "least" : "most", size < symbol->low ? symbol->low : symbol->high);
    return TENON_OK;
}

static tenon_status check_type(const Manifest *manifest, const Offer *offer, tenon_error **error) {
    const tenon_port *port = offer->port;
    if (offer->dtype != port->dtype) {
        char help[64];
        snprintf(help, sizeof help, "convert the input to %s", tenon_dtype_name(port->dtype));
        return refuse(offer, error, "type-mismatch", help, "the element type differs");
    }
    if (offer->rank < 0 || (port->rank >= 0 && offer->rank != port->rank))
        return refuse(offer, error, "shape-mismatch",
                      offer->rank + 1 == port->rank ? "is the batch axis missing?" : NULL, "its rank is %d, not %d",
                      offer->rank, port->rank);
    for (int axis = 0; axis < port->rank; axis++)
        if (check_axis(manifest, offer, axis, error) != TENON_OK)
            return TENON_FAILED;
    if (tensor_bytes(offer->dtype, offer->rank, offer->dims) < 0)
        return refuse(offer, error, "shape-mismatch", NULL, "no tensor can have that size");
    return TENON_OK;
}

tenon_status context_check_input(const tenon_context *context, int index, tenon_dtype dtype, int rank,
                                 const int64_t *dims, tenon_error **error) {
    return check_type(context->manifest, &(Offer){&context->manifest->inputs[index], dtype, rank, dims}, error);
}

static tenon_status check_index(const char *role, int index, int count, tenon_error **error) {
    if (is_index(index, count))
        return TENON_OK;
    return error_format(error, "invalid-argument", NULL, "there is no %s number %d: the model has %d", role, index,
                        count);
}

static tenon_status check_alignment(const char *role, const tenon_port *port, const void *data, tenon_error **error) {
    int alignment = (tenon_dtype_bits(port->dtype) + 7) / 8;
    if ((uintptr_t)data % (uintptr_t)alignment == 0)
        return TENON_OK;
    return error_format(error, "invalid-argument", "copy it to an aligned buffer",
                        "the buffer of %s '%s' is not aligned to %d bytes", role, port->name, alignment);
}

tenon_status context_unbind(tenon_context *context, int index, bool is_table, tenon_error **error) {
    if (check_index("input", index, context->manifest->input_count, error) != TENON_OK ||
        device_evict_state(context, index, error) != TENON_OK)
        return TENON_FAILED;
    context->inputs[index].data = NULL;
    context->states[index].is_blank = false;
    const tenon_port *port = &context->manifest->inputs[index];
    if ((port->kind != TENON_KIND_TENSOR) == is_table)
        return TENON_OK;
    return error_format(error, "type-mismatch",
                        is_table ? "use tenon_context_set_input" : "use tenon_context_set_input_elements",
                        "input '%s' is %s", port->name, port->type_text);
}

tenon_status context_check_tensor(const tenon_context *context, int index, tenon_dtype dtype, int rank,
                                  const int64_t *dims, const void **data, const char *caller, tenon_error **error) {
    static const int64_t no_elements = 0;
    if (rank > 0 && !dims)
        return error_null_argument(error, caller);
    if (context_check_input(context, index, dtype, rank, dims, error) != TENON_OK)
        return TENON_FAILED;
    if (!tensor_bytes(dtype, rank, dims))
        *data = &no_elements;
    if (!*data)
        return error_null_argument(error, caller);
    return check_alignment("input", &context->manifest->inputs[index], *data, error);
}

int64_t *context_input_dims(const tenon_context *context, int index) {
    return context->dims + (context->manifest->inputs[index].dims - context->manifest->dims);
}

tenon_status tenon_context_set_input(tenon_context *context, int index, tenon_dtype dtype, int rank,
                                     const int64_t *dims, const void *data, tenon_error **error) {
    if (!context)
        return error_null_argument(error, __func__);
    if (context_unbind(context, index, false, error) != TENON_OK ||
        context_check_tensor(context, index, dtype, rank, dims, &data, __func__, error) != TENON_OK)
        return TENON_FAILED;
    if (rank > 0)
        memmove(context_input_dims(context, index), dims, (size_t)rank * sizeof *dims);
    context->inputs[index].data = data;
    return TENON_OK;
}

tenon_status tenon_context_set_output(tenon_context *context, int index, void *data, size_t bytes,
                                      tenon_error **error) {
    if (!context)
        return error_null_argument(error, __func__);
    if (check_index("output", index, tenon_model_output_count(context->model), error) != TENON_OK)
        return TENON_FAILED;
    context->outputs[index].given = NULL;
    context->outputs[index].is_on_device = false;
    if (data && context->outputs[index].state)
        return error_format(error, "invalid-argument", "read it with tenon_context_output_data",
                            "output '%s' is a state, and stays in the context's memory",
                            context->manifest->outputs[index].name);
    if (data && context->manifest->outputs[index].kind != TENON_KIND_TENSOR)
        return error_format(error, "invalid-argument", "read it with tenon_context_output_elements",
                            "output '%s' is not a tensor, and stays in the context's memory",
                            context->manifest->outputs[index].name);
    if (check_alignment("output", &context->manifest->outputs[index], data, error) != TENON_OK)
        return TENON_FAILED;
    context->outputs[index].given = data;
    context->outputs[index].given_bytes = bytes;
    context->outputs[index].is_offered = false;
    return TENON_OK;
}

tenon_status tenon_context_offer_output(tenon_context *context, int index, void *data, size_t bytes,
                                        tenon_error **error) {
    if (!context)
        return error_null_argument(error, __func__);
    if (tenon_context_set_output(context, index, data, bytes, error) != TENON_OK)
        return TENON_FAILED;
    context->outputs[index].is_offered = true;
    return TENON_OK;
}

/* Each symbol takes its value from this input or an earlier one, and earlier ones have been checked. */
static tenon_status check_symbols(const tenon_context *context, int index, tenon_error **error) {
    const tenon_port *port = &context->manifest->inputs[index];
    for (int axis = 0; axis < port->rank; axis++) {
        int symbol = port->dims[axis].symbol;
        if (symbol < 0)
            continue;
        SymbolSource source = context->sources[symbol];
        int64_t first = context->inputs[source.input].dims[source.axis], size = context->inputs[index].dims[axis];
        if (size != first)
            return error_format(error, "shape-mismatch",
                                "make them equal; if they may differ, compile with --shape and a symbol for each",
                                "%s has two sizes: %" PRId64 " on axis %d of input '%s', and %" PRId64
                                " on axis %d of input '%s'",
                                context->manifest->symbols[symbol].name, first, source.axis,
                                context->manifest->inputs[source.input].name, size, axis, port->name);
    }
    return TENON_OK;
}

static bool overlaps(const void *data, size_t bytes, const void *other_data, size_t other_bytes) {
    uintptr_t begin = (uintptr_t)data, other = (uintptr_t)other_data;
    return other_bytes && (begin - other < other_bytes || other - begin < bytes);
}

static tenon_status check_tensor_overlap(const tenon_context *context, const tenon_port *port, AbiElement tensor,
                                         tenon_error **error) {
    size_t bytes = (size_t)tensor_bytes(port->dtype, (int)tensor.rank, tensor.dims);
    for (int i = 0; bytes && i < context->manifest->output_count; i++) {
        const Output *output = &context->outputs[i];
        bool may_use_own = !output->given || output->is_offered;
        if ((output->given && overlaps(tensor.data, bytes, output->given, output->given_bytes)) ||
            (may_use_own && overlaps(tensor.data, bytes, output->own.data, output->own.capacity)))
            return error_format(error, "invalid-argument", "copy the input, or give the output another buffer",
                                "input '%s' lies in the memory that output '%s' is written to", port->name,
                                context->manifest->outputs[i].name);
    }
    return TENON_OK;
}

static tenon_status check_overlap(const tenon_context *context, int index, tenon_error **error) {
    const tenon_port *port = &context->manifest->inputs[index];
    const AbiTensor *input = &context->inputs[index];
    if (input->data == context->states[index].held.data)
        return TENON_OK;
    if (port->kind == TENON_KIND_TENSOR)
        return check_tensor_overlap(context, port, (AbiElement){input->data, input->dims, port->rank}, error);
    const AbiTable *table = input->data;
    for (int64_t i = 0; i < table->count; i++)
        if (check_tensor_overlap(context, port, table->at[i], error) != TENON_OK)
            return TENON_FAILED;
    return TENON_OK;
}

tenon_status context_check_bindings(const tenon_context *context, tenon_error **error) {
    for (int i = 0; i < context->manifest->input_count; i++) {
        const tenon_port *port = &context->manifest->inputs[i];
        if (!context->inputs[i].data)
            return error_format(error, "missing-input", NULL, "input '%s' (%s) was not given", port->name,
                                port->type_text);
        if (check_symbols(context, i, error) != TENON_OK || check_overlap(context, i, error) != TENON_OK)
            return TENON_FAILED;
    }
    return TENON_OK;
}
