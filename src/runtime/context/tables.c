/* Passing sequences and optionals into a run and out of it. */
#include "runtime/context/context.h"
#include "runtime/error.h"

#include <inttypes.h>
#include <string.h>

static tenon_status check_count(const tenon_port *port, tenon_dtype dtype, int64_t count, tenon_error **error) {
    if (dtype != port->dtype)
        return error_format(error, "type-mismatch", "convert the input",
                            "input '%s' must be %s: the element type differs", port->name, port->type_text);
    if (count == TENON_ABSENT && port->kind == TENON_KIND_SEQUENCE)
        return error_format(error, "missing-input", NULL, "input '%s' (%s) is not optional", port->name,
                            port->type_text);
    if (count == TENON_ABSENT || (port->kind == TENON_KIND_OPTIONAL ? count == 1 : count >= 0))
        return TENON_OK;
    return error_format(error, "invalid-argument", NULL, "input '%s' (%s) cannot hold %" PRId64 " tensors", port->name,
                        port->type_text, count);
}

/* The block holds the table, and then the sizes of its tensors. */
tenon_status tenon_context_set_input_elements(tenon_context *context, int index, tenon_dtype dtype, int64_t count,
                                              const tenon_element *elements, tenon_error **error) {
    if (!context)
        return error_null_argument(error, __func__);
    if (context_unbind(context, index, true, error) != TENON_OK ||
        check_count(&context->manifest->inputs[index], dtype, count, error) != TENON_OK)
        return TENON_FAILED;
    if (count > 0 && !elements)
        return error_null_argument(error, __func__);
    size_t bytes = sizeof(AbiTable);
    for (int64_t i = 0; i < count; i++)
        bytes += sizeof(AbiElement) + (size_t)(elements[i].rank > 0 ? elements[i].rank : 0) * sizeof(int64_t);
    if (!block_reserve(&context->tables[index], (int64_t)bytes, false))
        return error_out_of_memory(error);
    AbiTable *table = (void *)context->tables[index].data;
    int64_t *sizes = (void *)(table->at + (count > 0 ? count : 0));
    for (int64_t i = 0; i < count; i++) {
        tenon_element given = elements[i];
        if (context_check_tensor(context, index, dtype, given.rank, given.dims, &given.data, __func__, error) !=
            TENON_OK)
            return TENON_FAILED;
        table->at[i] = (AbiElement){given.data, sizes, given.rank};
        for (int axis = 0; axis < given.rank; axis++)
            *sizes++ = given.dims[axis];
    }
    table->count = count;
    context->inputs[index].data = table;
    return TENON_OK;
}

static size_t padded_bytes(tenon_dtype dtype, const AbiElement *tensor) {
    return ((size_t)tensor_bytes(dtype, (int)tensor->rank, tensor->dims) + 7) / 8 * 8;
}

/* The block holds the array of elements, and then the sizes and the data of each. */
bool output_take_table(Output *output, tenon_dtype dtype, const AbiTable *table) {
    size_t count = table->count > 0 ? (size_t)table->count : 0, bytes = count * sizeof(tenon_element);
    for (size_t i = 0; i < count; i++)
        bytes += (size_t)table->at[i].rank * sizeof(int64_t) + padded_bytes(dtype, &table->at[i]);
    if (!block_reserve(&output->own, (int64_t)bytes, false))
        return false;
    tenon_element *elements = (void *)output->own.data;
    int64_t *next = (void *)(elements + count);
    for (size_t i = 0; i < count; i++) {
        const AbiElement *tensor = &table->at[i];
        elements[i] = (tenon_element){next + tensor->rank, next, (int)tensor->rank};
        for (int axis = 0; axis < tensor->rank; axis++)
            *next++ = tensor->dims[axis];
        memcpy(next, tensor->data, (size_t)tensor_bytes(dtype, elements[i].rank, tensor->dims));
        next += padded_bytes(dtype, tensor) / sizeof *next;
    }
    output->data = output->own.data;
    output->count = table->count;
    return true;
}

const tenon_element *tenon_context_output_elements(const tenon_context *context, int index, int64_t *count) {
    const tenon_port *port = tenon_model_output(context->model, index);
    const Output *output = port && port->kind != TENON_KIND_TENSOR ? &context->outputs[index] : NULL;
    *count = output && output->data ? output->count : 0;
    return output ? (const void *)output->data : NULL;
}
