/* The GPU side of a context. The artifact drives its own device: see device_abi.h. */
#include "runtime/context/context.h"
#include "runtime/error.h"

#include <stdlib.h>

struct tenon_buffer {
    tenon_model *model;
    AbiAllocation *allocation;
    void *memory;
    size_t bytes;
};

tenon_status device_raise(const AbiProblem *problem, tenon_error **error) {
    return error_format(error, problem->code, problem->help, "%s", problem->message);
}

tenon_device tenon_model_device(const tenon_model *model) {
    return model->device ? (tenon_device)model->manifest.device_kind : TENON_DEVICE_CPU;
}

/* Makes the context's ContextDevice, if it has none yet. */
static tenon_status need_device(tenon_context *context, const char *caller, tenon_error **error) {
    if (!context)
        return error_null_argument(error, caller);
    if (!context->model->device)
        return error_format(error, "invalid-argument", "compile it with --target cuda or --target opencl",
                            "the model was compiled for the CPU, so it has no device");
    if (context->device)
        return TENON_OK;
    size_t inputs = (size_t)context->manifest->input_count, ports = inputs + (size_t)context->manifest->output_count;
    ContextDevice *device =
        calloc(1, sizeof *device + ports * sizeof(AbiBuffer) + inputs * (sizeof(Block) + sizeof(AbiState)));
    if (!device)
        return error_out_of_memory(error);
    device->run.inputs = device->inputs = (AbiBuffer *)(device + 1);
    device->run.outputs = device->outputs = device->inputs + inputs;
    device->mirrors = (Block *)(device->inputs + ports);
    device->run.states = (AbiState *)(device->mirrors + inputs);
    context->device = device;
    context->run.device = &device->run;
    return TENON_OK;
}

tenon_status tenon_context_set_device(tenon_context *context, int number, void *stream, tenon_error **error) {
    if (need_device(context, __func__, error) != TENON_OK)
        return TENON_FAILED;
    if (number < 0)
        return error_format(error, "invalid-argument", NULL, "a device's number cannot be %d", number);
    for (int i = 0; i < context->manifest->input_count; i++)
        if (device_evict_state(context, i, error) != TENON_OK)
            return TENON_FAILED;
    AbiDeviceRun *run = &context->device->run;
    AbiSession *session = context->model->device->open(context->model->weights, number, stream, &run->problem);
    if (!session)
        return device_raise(&run->problem, error);
    if (run->session)
        context->model->device->close(run->session);
    run->session = session;
    return TENON_OK;
}

static AbiSession *session_of(const tenon_context *context) {
    return context->device ? context->device->run.session : NULL;
}

const char *tenon_context_device_name(const tenon_context *context) {
    return session_of(context) ? context->model->device->name(session_of(context)) : NULL;
}

void *tenon_context_stream(const tenon_context *context) {
    return session_of(context) ? context->model->device->stream(session_of(context)) : NULL;
}

size_t tenon_context_device_bytes(const tenon_context *context) {
    return session_of(context) ? (size_t)context->model->device->memory_bytes(session_of(context)) : 0;
}

static tenon_status check_port(const tenon_port *port, const char *role, int index, tenon_error **error) {
    if (!port)
        return error_format(error, "invalid-argument", NULL, "there is no %s number %d", role, index);
    if (port->kind != TENON_KIND_TENSOR || port->dtype == TENON_STRING)
        return error_format(error, "invalid-argument", NULL,
                            "%s '%s' is %s, and only tensors of numbers can be on a device", role, port->name,
                            port->type_text);
    return TENON_OK;
}

/* Also binds the input to a host mirror, whose pages stay untouched unless the host program fetches the elements. */
tenon_status tenon_context_set_device_input(tenon_context *context, int index, tenon_dtype dtype, int rank,
                                            const int64_t *dims, void *memory, size_t offset, tenon_error **error) {
    if (need_device(context, __func__, error) != TENON_OK ||
        check_port(tenon_model_input(context->model, index), "input", index, error) != TENON_OK)
        return TENON_FAILED;
    const void *aligned = memory ? context : NULL;
    context->inputs[index].data = NULL;
    if (context_check_tensor(context, index, dtype, rank, dims, &aligned, __func__, error) != TENON_OK)
        return TENON_FAILED;
    Block *mirror = &context->device->mirrors[index];
    int64_t bytes = tensor_bytes(dtype, rank, dims);
    if (!block_reserve(mirror, bytes, false))
        return error_out_of_memory(error);
    context->device->inputs[index] = (AbiBuffer){true, memory, (int64_t)offset, bytes};
    return tenon_context_set_input(context, index, dtype, rank, dims, mirror->data, error);
}

tenon_status tenon_context_set_device_output(tenon_context *context, int index, void *memory, size_t offset,
                                             size_t bytes, tenon_error **error) {
    if (need_device(context, __func__, error) != TENON_OK ||
        check_port(tenon_model_output(context->model, index), "output", index, error) != TENON_OK ||
        tenon_context_set_output(context, index, NULL, 0, error) != TENON_OK)
        return TENON_FAILED;
    if (context->outputs[index].state)
        return error_format(error, "invalid-argument", NULL,
                            "output '%s' is a state, and stays in the context's memory",
                            context->manifest->outputs[index].name);
    context->device->outputs[index] = (AbiBuffer){true, memory, (int64_t)offset, (int64_t)bytes};
    context->outputs[index].is_on_device = true;
    return TENON_OK;
}

tenon_status context_start_device(tenon_context *context, tenon_error **error) {
    if (!context->model->device)
        return TENON_OK;
    if (!session_of(context) && tenon_context_set_device(context, 0, NULL, error) != TENON_OK)
        return TENON_FAILED;
    ContextDevice *device = context->device;
    for (int i = 0; i < context->manifest->output_count; i++)
        device->outputs[i].is_on_device = context->outputs[i].is_on_device;
    for (int i = 0; i < context->manifest->input_count; i++) {
        device->inputs[i].is_on_device = context->inputs[i].data == device->mirrors[i].data;
        const Output *source = device_keeps_memory(context->model->device) ? context->states[i].source : NULL;
        device->run.states[i].output = source ? (int32_t)(source - context->outputs) : -1;
        if (source)
            device->outputs[source - context->outputs] = (AbiBuffer){.is_on_device = true};
    }
    device->run.totals = context->is_profiling ? context->totals : NULL;
    device->run.blocks = context->tasks;
    device->run.problem.code = NULL;
    return TENON_OK;
}

bool context_report_device(const tenon_context *context, tenon_error **error) {
    return context->device && context->device->run.problem.code && device_raise(&context->device->run.problem, error);
}

void context_free_device(tenon_context *context) {
    if (session_of(context))
        context->model->device->close(session_of(context));
    for (int i = 0; context->device && i < context->manifest->input_count; i++)
        block_free(&context->device->mirrors[i]);
    free(context->device);
}

tenon_status tenon_context_take_device_output(tenon_context *context, int index, tenon_buffer **buffer,
                                              tenon_error **error) {
    if (need_device(context, __func__, error) != TENON_OK)
        return TENON_FAILED;
    if (!buffer)
        return error_null_argument(error, __func__);
    ContextDevice *device = context->device;
    if (!is_index(index, context->manifest->output_count) || !context->outputs[index].data ||
        !device->outputs[index].is_on_device || context->outputs[index].state || device->outputs[index].memory)
        return error_format(error, "invalid-argument", "call tenon_context_set_device_output with no memory, and run",
                            "the last run did not leave output number %d in the context's device memory", index);
    tenon_buffer *taken = calloc(1, sizeof *taken);
    if (!taken)
        return error_out_of_memory(error);
    taken->allocation = context->model->device->take(device->run.session, index, &taken->memory, &device->run.problem);
    if (!taken->allocation) {
        free(taken);
        return device_raise(&device->run.problem, error);
    }
    taken->model = model_retain(context->model);
    taken->bytes = context->outputs[index].bytes;
    *buffer = taken;
    return TENON_OK;
}

void *tenon_buffer_memory(const tenon_buffer *buffer) {
    return buffer->memory;
}

tenon_status tenon_buffer_read(const tenon_buffer *buffer, void *to, tenon_error **error) {
    if (!buffer || (!to && buffer->bytes))
        return error_null_argument(error, __func__);
    AbiProblem problem;
    return buffer->model->device->read(buffer->allocation, to, (int64_t)buffer->bytes, &problem)
               ? device_raise(&problem, error)
               : TENON_OK;
}

tenon_status tenon_buffer_wait(const tenon_buffer *buffer, tenon_error **error) {
    if (!buffer)
        return error_null_argument(error, __func__);
    return tenon_buffer_read(&(tenon_buffer){.model = buffer->model, .allocation = buffer->allocation}, NULL, error);
}

static void give_back(tenon_buffer *buffer, bool is_in_order) {
    if (!buffer)
        return;
    const AbiDevice *device = buffer->model->device;
    (is_in_order && device_keeps_memory(device) ? device->recycle : device->release)(buffer->allocation);
    tenon_model_free(buffer->model);
    free(buffer);
}

void tenon_buffer_free(tenon_buffer *buffer) {
    give_back(buffer, false);
}

void tenon_buffer_recycle(tenon_buffer *buffer) {
    give_back(buffer, true);
}
