/* Passing string inputs into a run, and string outputs out of it. */
#include "runtime/context/context.h"
#include "runtime/error.h"

#include <string.h>

static const void *intern_all(StringTable *table, const void *data, int rank, const int64_t *dims) {
    const char *const *texts = (const char *const *)data;
    size_t bytes = (size_t)tensor_bytes(TENON_STRING, rank, dims);
    const char **strings = (const char **)strings_allocate(table, bytes);
    for (size_t i = 0; strings && i < bytes / sizeof *strings; i++)
        strings[i] = strings_intern(table, texts[i], strlen(string_text(texts[i])));
    return (const void *)strings;
}

static const AbiTable *intern_elements(StringTable *table, const AbiTable *given) {
    size_t bytes = sizeof *given + (given->count > 0 ? (size_t)given->count : 0) * sizeof(AbiElement);
    AbiTable *copy = strings_allocate(table, bytes);
    if (!copy)
        return NULL;
    memcpy(copy, given, bytes);
    for (int64_t i = 0; i < copy->count; i++)
        copy->at[i].data = intern_all(table, copy->at[i].data, (int)copy->at[i].rank, copy->at[i].dims);
    return copy;
}

tenon_status context_admit_strings(tenon_context *context, tenon_error **error) {
    const Manifest *manifest = context->manifest;
    StringTable *table = &context->strings;
    strings_clear(table);
    AbiTensor *inputs = NULL;
    for (int i = 0; i < manifest->input_count; i++) {
        const tenon_port *port = &manifest->inputs[i];
        if (port->dtype != TENON_STRING)
            continue;
        if (!inputs) {
            size_t bytes = (size_t)manifest->input_count * sizeof *inputs;
            inputs = strings_allocate(table, bytes);
            if (!inputs)
                break;
            context->run.inputs = memcpy(inputs, context->inputs, bytes);
        }
        inputs[i].data = port->kind == TENON_KIND_TENSOR ? intern_all(table, inputs[i].data, port->rank, inputs[i].dims)
                                                         : intern_elements(table, inputs[i].data);
    }
    return table->exhausted ? error_out_of_memory(error) : TENON_OK;
}

static void give_texts(const void *data, size_t bytes) {
    const char **strings = (const char **)data;
    for (size_t i = 0; i < bytes / sizeof *strings; i++)
        strings[i] = string_text(strings[i]);
}

tenon_status context_release_strings(tenon_context *context, tenon_error **error) {
    if (context->strings.exhausted)
        return error_out_of_memory(error);
    for (int i = 0; i < context->manifest->output_count; i++) {
        if (context->manifest->outputs[i].dtype != TENON_STRING)
            continue;
        int64_t count;
        const tenon_element *elements = tenon_context_output_elements(context, i, &count);
        if (!elements)
            give_texts(context->outputs[i].data, context->outputs[i].bytes);
        for (int64_t j = 0; elements && j < count; j++)
            give_texts(elements[j].data, (size_t)tensor_bytes(TENON_STRING, elements[j].rank, elements[j].dims));
    }
    return TENON_OK;
}
