/* The life of a context: creating it, running it, and reading what a run left. */
#include "runtime/context/context.h"

#include "platform/cpu.h"
#include "platform/entropy.h"
#include "runtime/context/pool.h"
#include "runtime/error.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 1024 };

int tenon_default_threads(void) {
    int cores = cpu_usable_cores();
    return cores < MAX_THREADS ? cores : MAX_THREADS;
}

static void *allocate(int count, size_t element_bytes) {
    return calloc((size_t)count + 1, element_bytes);
}

static bool allocate_tables(tenon_context *context) {
    const Manifest *manifest = context->manifest;
    context->dims = allocate(manifest->dim_count, sizeof(int64_t));
    context->inputs = allocate(manifest->input_count, sizeof(AbiTensor));
    context->outputs = allocate(manifest->output_count, sizeof(Output));
    context->sources = allocate(manifest->symbol_count, sizeof(SymbolSource));
    context->totals = allocate(manifest->step_count, sizeof(StepTotal));
    context->tasks = allocate(manifest->step_count, sizeof(int64_t));
    context->states = allocate(manifest->input_count, sizeof(State));
    context->turns = allocate(manifest->step_count, sizeof(uint64_t));
    context->tables = allocate(manifest->input_count, sizeof(Block));
    return context->tables && context->states && context->dims && context->inputs && context->outputs &&
           context->sources && context->totals && context->tasks && context->turns;
}

static void link_ports(tenon_context *context) {
    const Manifest *manifest = context->manifest;
    /* Backwards, so that a symbol is left with its first axis. */
    for (int i = manifest->input_count - 1; i >= 0; i--) {
        const tenon_port *port = &manifest->inputs[i];
        context->inputs[i].dims = context->dims + (port->dims - manifest->dims);
        for (int axis = port->rank - 1; axis >= 0; axis--)
            if (port->dims[axis].symbol >= 0)
                context->sources[port->dims[axis].symbol] = (SymbolSource){i, axis};
    }
    for (int i = 0; i < manifest->output_count; i++)
        context->outputs[i].dims = context->dims + (manifest->outputs[i].dims - manifest->dims);
}

tenon_status tenon_context_create(const tenon_model *model, int threads, tenon_context **context, tenon_error **error) {
    if (!model || !context)
        return error_null_argument(error, __func__);
    *context = NULL;
    if (!model->entry)
        return error_format(error, "invalid-argument", "load it with tenon_model_load",
                            "a model from tenon_model_inspect has no code to run");
    if (threads < 0 || threads > MAX_THREADS)
        return error_format(error, "invalid-argument", "0 means one for each usable core",
                            "the number of threads must be from 0 to %d, not %d", MAX_THREADS, threads);
    tenon_context *made = calloc(1, sizeof *made);
    if (!made)
        return error_out_of_memory(error);
    made->model = model_retain(model);
    made->manifest = &model->manifest;
    made->threads = threads ? threads : tenon_default_threads();
    if (!allocate_tables(made)) {
        tenon_context_free(made);
        return error_out_of_memory(error);
    }
    link_ports(made);
    if (context_bind_own_states(made, error) != TENON_OK) {
        tenon_context_free(made);
        return TENON_FAILED;
    }
    made->seed = entropy_seed(made);
    made->run = (AbiRun){.services = &context_services,
                         .weights = model->weights,
                         .inputs = made->inputs,
                         .packed = model->packed.data,
                         .threads = made->threads};
    *context = made;
    return TENON_OK;
}

void tenon_context_free(tenon_context *context) {
    if (!context)
        return;
    context_free_device(context);
    for (int i = 0; context->outputs && i < context->manifest->output_count; i++)
        block_free(&context->outputs[i].own);
    for (int i = 0; i < context->slot_count; i++)
        block_free(&context->slots[i]);
    for (int i = 0; context->states && i < context->manifest->input_count; i++)
        block_free(&context->states[i].held);
    for (int i = 0; context->tables && i < context->manifest->input_count; i++)
        block_free(&context->tables[i]);
    block_free(&context->scratch);
    strings_free(&context->strings);
    free(context->tables);
    free(context->states);
    free(context->slots);
    free(context->dims);
    free(context->inputs);
    free(context->outputs);
    free(context->sources);
    free(context->totals);
    free(context->tasks);
    free(context->turns);
    tenon_model_free(context->model);
    free(context);
}

int tenon_context_threads(const tenon_context *context) {
    return context->threads;
}

void tenon_context_set_seed(tenon_context *context, uint64_t seed) {
    context->seed = seed;
    memset(context->turns, 0, (size_t)context->manifest->step_count * sizeof *context->turns);
}

static tenon_status call_entry(tenon_context *context, tenon_error **error) {
    context->error = error;
    context->has_failed = false;
    uint64_t mode = cpu_enter_kernel_mode();
    int32_t result = context->model->entry(&context->run);
    cpu_restore_mode(mode);
    if (context->team)
        pool_return(context->team);
    context->team = NULL;
    if (result && !context->has_failed && context_report_device(context, error))
        return TENON_FAILED;
    if (result && !context->has_failed)
        return error_format(
            error, "internal",
            "this is a bug in Tenon, not in the model; to report it, keep the compiled model and these inputs",
            "the model's code stopped without giving a reason");
    return context->has_failed ? TENON_FAILED : TENON_OK;
}

tenon_status tenon_context_run(tenon_context *context, tenon_error **error) {
    if (!context)
        return error_null_argument(error, __func__);
    int count = context->manifest->output_count;
    for (int i = 0; i < count; i++)
        context->outputs[i].has_dims = false;
    if (context_prepare_states(context, error) == TENON_OK && context_check_bindings(context, error) == TENON_OK &&
        context_admit_strings(context, error) == TENON_OK && context_start_device(context, error) == TENON_OK &&
        call_entry(context, error) == TENON_OK && context_release_strings(context, error) == TENON_OK &&
        context_advance_states(context, error) == TENON_OK)
        return TENON_OK;
    for (int i = 0; i < count; i++)
        context->outputs[i].data = NULL;
    return TENON_FAILED;
}

/* NULL if the last run did not report it. */
static const Output *reported_output(const tenon_context *context, int index) {
    bool is_reported = is_index(index, context->manifest->output_count) && context->outputs[index].has_dims;
    return is_reported ? &context->outputs[index] : NULL;
}

const int64_t *tenon_context_output_dims(const tenon_context *context, int index) {
    const Output *output = reported_output(context, index);
    return output ? output->dims : NULL;
}

const void *tenon_context_output_data(const tenon_context *context, int index) {
    const Output *output = reported_output(context, index);
    if (output && output->state && !state_expose(context, output->state))
        return NULL;
    return output && !output->is_on_device ? output->data : NULL;
}

size_t tenon_context_output_bytes(const tenon_context *context, int index) {
    const Output *output = reported_output(context, index);
    return output ? output->bytes : 0;
}

size_t tenon_context_memory_bytes(const tenon_context *context) {
    size_t bytes = context->scratch.capacity + strings_memory_bytes(&context->strings);
    for (int i = 0; i < context->slot_count; i++)
        bytes += context->slots[i].capacity;
    for (int i = 0; i < context->manifest->output_count; i++)
        bytes += context->outputs[i].own.capacity;
    for (int i = 0; i < context->manifest->input_count; i++)
        bytes += context->states[i].held.capacity + context->tables[i].capacity;
    return bytes;
}

void tenon_context_set_profiling(tenon_context *context, bool enabled) {
    context->is_profiling = enabled;
    if (!enabled)
        return;
    memset(context->totals, 0, (size_t)context->manifest->step_count * sizeof(StepTotal));
    memset(context->tasks, 0, (size_t)context->manifest->step_count * sizeof(int64_t));
}

double tenon_context_step_seconds(const tenon_context *context, int index) {
    return is_index(index, context->manifest->step_count) ? (double)context->totals[index].nanoseconds * 1e-9 : 0;
}

int64_t tenon_context_step_tasks(const tenon_context *context, int index) {
    return is_index(index, context->manifest->step_count) ? context->tasks[index] : 0;
}

int64_t tenon_context_step_calls(const tenon_context *context, int index) {
    return is_index(index, context->manifest->step_count) ? context->totals[index].calls : 0;
}
