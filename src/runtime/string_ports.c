/* Strings on their way into a run and out of it. */
#include "runtime/context.h"
#include "runtime/error.h"

#include <string.h>

static const void *intern_all(StringTable *table, const char *const *texts, size_t bytes) {
    const char **strings = (const char **)strings_allocate(table, bytes);
    for (size_t i = 0; strings && i < bytes / sizeof *strings; i++)
        strings[i] = strings_intern(table, texts[i], strlen(string_text(texts[i])));
    return (const void *)strings;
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
        size_t bytes = (size_t)tensor_bytes(port->dtype, port->rank, inputs[i].dims);
        inputs[i].data = intern_all(table, (const char *const *)inputs[i].data, bytes);
    }
    return table->exhausted ? error_out_of_memory(error) : TENON_OK;
}

tenon_status context_release_strings(tenon_context *context, tenon_error **error) {
    if (context->strings.exhausted)
        return error_out_of_memory(error);
    for (int i = 0; i < context->manifest->output_count; i++) {
        if (context->manifest->outputs[i].dtype != TENON_STRING)
            continue;
        const char **strings = (const char **)context->outputs[i].data;
        for (size_t j = 0; j < context->outputs[i].bytes / sizeof *strings; j++)
            strings[j] = string_text(strings[j]);
    }
    return TENON_OK;
}
