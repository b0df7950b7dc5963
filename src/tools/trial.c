/* Compiles and runs a source model on the inputs at hand. */
#include "tools/trial.h"

#include "driver/call.h"
#include "driver/tensor.h"

static void release_signature(void *signature) {
    arena_free(&((tenon_signature *)signature)->arena);
}

static Status name_inputs(Context *context, const tenon_tensor *const *inputs, Trial *trial) {
    tenon_signature *signature = ARENA_NEW(context->arena, tenon_signature);
    signature->arena.exhausted = context->arena->exhausted;
    arena_defer(context->arena, release_signature, signature);
    TRY(source_list_inputs(context, trial->source, &trial->options.given, signature));
    for (int i = 0; i < signature->inputs.count; i++) {
        const tenon_port *port = tenon_signature_input(signature, i);
        if (tenon_port_kind(port) != TENON_KIND_TENSOR)
            return diagnose(&context->diagnostic, "unsupported-type",
                            "input '%s' is %s, but only a model whose inputs are tensors can be run here",
                            tenon_port_name(port), tenon_port_type_text(port));
        if (!inputs || !inputs[i])
            return diagnose(&context->diagnostic, "missing-input", "input '%s' was not given", tenon_port_name(port));
        Array *array = arena_copy(context->arena, &inputs[i]->value, sizeof *array);
        array->input = tenon_port_name(port);
        tenon_error *error;
        if (tenon_port_check_shape(port, array->rank, array->dims, &error) != TENON_OK)
            return diagnose_error(context, error);
        map_put_string(&trial->arrays, array->input, array);
    }
    return STATUS_OK;
}

/* Returns whether it added a shape or a constant that the options lacked. */
static bool supply_needs(Arena *arena, Trial *trial, const ImportNeeds *needs) {
    ImportOptions *given = &trial->options.given;
    int before = given->shapes.count + given->constants.count;
    for (int i = 0; i < needs->shapes.count; i++) {
        const Array *array = map_get_string(&trial->arrays, needs->shapes.at[i]);
        if (array) {
            GivenShape shape = shape_of_sizes(array->input, array->rank, array->dims);
            give_shape(arena, given, &shape);
        }
    }
    for (int i = 0; i < needs->constants.count; i++) {
        const Array *array = map_get_string(&trial->arrays, needs->constants.at[i]);
        if (array)
            give_constant(arena, given, array);
    }
    return given->shapes.count + given->constants.count > before;
}

Status trial_create(Context *context, const tenon_source *source, const tenon_options *options,
                    const tenon_tensor *const *inputs, int threads, Trial *trial) {
    *trial = (Trial){source, *options, {.arena = context->arena}, threads};
    trial->options.given = given_fork(context->arena, &options->given);
    TRY(name_inputs(context, inputs, trial));
    /* Any other error is reported by the first compilation. */
    for (bool supplied = true; supplied;) {
        Context *attempt = attempt_begin(context);
        ImportNeeds needs = {0};
        Graph *graph;
        supplied = source_import(attempt, source, &trial->options.given, &graph, &needs) != STATUS_OK &&
                   import_is_in_need(&attempt->diagnostic) && supply_needs(context->arena, trial, &needs);
        attempt_end(attempt);
    }
    return STATUS_OK;
}

static void release_runner(void *data) {
    const Runner *runner = data;
    tenon_context_free(runner->context);
    tenon_model_free(runner->model);
}

Runner *runner_reserve(Context *context) {
    Runner *runner = ARENA_NEW(context->arena, Runner);
    arena_defer(context->arena, release_runner, runner);
    return runner;
}

Status trial_bind(Context *context, const Trial *trial, Runner *runner) {
    tenon_error *error;
    if (tenon_context_create(runner->model, trial->threads, &runner->context, &error) != TENON_OK)
        return diagnose_error(context, error);
    tenon_context_set_seed(runner->context, 0);
    for (int i = 0; i < tenon_model_input_count(runner->model); i++) {
        const Array *array = map_get_string(&trial->arrays, tenon_port_name(tenon_model_input(runner->model, i)));
        if (array && tenon_context_set_input(runner->context, i, (tenon_dtype)array->dtype, array->rank, array->dims,
                                             array->data, &error) != TENON_OK)
            return diagnose_error(context, error);
    }
    return STATUS_OK;
}

Status trial_load(Context *context, const Trial *trial, const tenon_options *options, Runner **runner) {
    *runner = runner_reserve(context);
    Context *attempt = attempt_begin(context);
    Status status = pipeline_load(attempt, trial->source, options, &(ImportNeeds){0}, &(*runner)->model);
    context->diagnostic = attempt->diagnostic;
    TRY(status);
    attempt_end(attempt);
    return trial_bind(context, trial, *runner);
}

Status trial_run(Context *context, const Runner *runner) {
    tenon_error *error;
    return tenon_context_run(runner->context, &error) == TENON_OK ? STATUS_OK : diagnose_error(context, error);
}

const Array *trial_output(Arena *arena, const Runner *runner, int index) {
    const tenon_port *port = tenon_model_output(runner->model, index);
    if (tenon_port_kind(port) != TENON_KIND_TENSOR)
        return NULL;
    Array *array = ARENA_NEW(arena, Array);
    *array = (Array){.input = tenon_port_name(port),
                     .dtype = (DType)tenon_port_dtype(port),
                     .rank = tenon_port_rank(port),
                     .count = 1,
                     .data = tenon_context_output_data(runner->context, index)};
    for (int axis = 0; axis < array->rank; axis++) {
        array->dims[axis] = tenon_context_output_dims(runner->context, index)[axis];
        array->count *= array->dims[axis];
    }
    return array;
}
