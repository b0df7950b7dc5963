/* Runs models on the quantizer's samples. */
#include "tools/quantize/samples.h"

#include "driver/call.h"

#include <math.h>
#include <string.h>

typedef struct Session {
    const Samples *samples;
    tenon_model *model;
    tenon_context *context;
} Session;

static void close_session(void *data) {
    Session *session = data;
    tenon_context_free(session->context);
    tenon_model_free(session->model);
}

/* It lasts as long as the context. */
static Status open_session(Context *context, const Samples *samples, const tenon_source *source,
                           const tenon_options *options, Session **opened) {
    Session *session = *opened = ARENA_NEW(context->arena, Session);
    session->samples = samples;
    arena_defer(context->arena, close_session, session);
    tenon_error *error;
    if (tenon_source_compile(source, options, &session->model, &error) != TENON_OK ||
        tenon_context_create(session->model, 0, &session->context, &error) != TENON_OK)
        return diagnose_error(context, error);
    return STATUS_OK;
}

static Status run_sample(Context *context, const Session *session, int number, const char *stage) {
    const Samples *samples = session->samples;
    const Sample *sample = &samples->all.at[number];
    TRY(build_report(context, &samples->options->build, stage, number, samples->all.count));
    tenon_error *error;
    tenon_status status = TENON_OK;
    tenon_context_reset_state(session->context);
    for (int i = 0; i < tenon_signature_input_count(samples->ports) && status == TENON_OK; i++) {
        const tenon_tensor *input = sample->inputs[i];
        status = tenon_context_set_input(session->context, i, tenon_tensor_dtype(input), tenon_tensor_rank(input),
                                         tenon_tensor_dims(input), tenon_tensor_data(input), &error);
    }
    if (status == TENON_OK && tenon_context_run(session->context, &error) == TENON_OK)
        return STATUS_OK;
    diagnose_error(context, error);
    return diagnose_help(&context->diagnostic, "this happened on the sample '%s'", sample->name);
}

static Observed describe(const Samples *samples, const Sample *sample, tenon_dtype dtype, int rank, const int64_t *dims,
                         const void *data) {
    Observed tensor = {(DType)dtype, data, 1, 1};
    for (int axis = 0; axis < rank; axis++)
        tensor.count *= dims[axis];
    const tenon_tensor *first = tenon_signature_input_count(samples->ports) ? sample->inputs[0] : NULL;
    if (first && tensor.count && rank && tenon_tensor_rank(first) > 1 && tenon_tensor_dims(first)[0] == dims[0])
        tensor.rows = dims[0];
    return tensor;
}

static Observed read_output(const Session *session, const Sample *sample, int index) {
    const tenon_port *port = tenon_model_output(session->model, index);
    if (tenon_port_kind(port) != TENON_KIND_TENSOR || tenon_port_dtype(port) == TENON_STRING)
        return (Observed){DTYPE_STRING, .rows = 1};
    return describe(session->samples, sample, tenon_port_dtype(port), tenon_port_rank(port),
                    tenon_context_output_dims(session->context, index),
                    tenon_context_output_data(session->context, index));
}

static Observed find_activation(const Session *session, const Sample *sample, const char *name) {
    int input = tenon_model_find_input(session->model, name);
    if (input < 0)
        return read_output(session, sample, tenon_model_find_output(session->model, name));
    const tenon_tensor *given = sample->inputs[input];
    return describe(session->samples, sample, tenon_tensor_dtype(given), tenon_tensor_rank(given),
                    tenon_tensor_dims(given), tenon_tensor_data(given));
}

static bool is_input(const Samples *samples, const char *name) {
    for (int i = 0; i < tenon_signature_input_count(samples->ports); i++)
        if (!strcmp(tenon_port_name(tenon_signature_input(samples->ports, i)), name))
            return true;
    return false;
}

static Status refuse_not_finite(Context *context, const Sample *sample, const char *value) {
    diagnose(&context->diagnostic, "not-finite", "on the sample '%s', '%s' holds a NaN or an infinity", sample->name,
             value);
    return diagnose_help(&context->diagnostic,
                         "leave that sample out; `tenon compare` finds the layer where it starts");
}

/* The first sweep finds the ranges, and the second fills the bins. */
static Status observe_activations(Context *context, const Session *session, QuantModel *model, const Sample *sample,
                                  int sweep) {
    for (int i = 0; i < model->activations.count; i++) {
        Activation *activation = model->activations.at[i];
        Distribution *distribution = &activation->distribution;
        Observed seen = find_activation(session, sample, activation->name);
        int64_t count = seen.dtype == DTYPE_F32 ? seen.count : 0;
        float largest = distribution_largest(distribution);
        if (sweep)
            distribution_count(distribution, seen.data, count);
        else if (!distribution_widen(distribution, seen.data, count, seen.rows))
            return refuse_not_finite(context, sample, activation->name);
        if (distribution_largest(distribution) > largest)
            activation->largest_sample = sample->name;
    }
    return STATUS_OK;
}

/* Keeps the float model's outputs. A NaN is rejected, because no error can be measured against it. */
static Status keep_outputs(Context *context, const Session *session, int number) {
    const Samples *samples = session->samples;
    const Sample *sample = &samples->all.at[number];
    for (int i = 0; i < samples->output_count; i++) {
        Observed tensor = read_output(session, sample, i);
        if (observed_has_nan(tensor))
            return refuse_not_finite(context, sample, samples->output_names[i]);
        if (tensor.count)
            tensor.data = arena_copy(context->arena, tensor.data, tenon_context_output_bytes(session->context, i));
        samples->outputs[i][number] = tensor;
    }
    return STATUS_OK;
}

/* IR text has the caller's shapes and constants in it already. */
static tenon_options *options_for(Arena *arena, const QuantModel *model) {
    tenon_options *options = arena_copy(arena, model->options, sizeof *options);
    options->output_values.count = options->output_values.capacity = 0;
    if (!model->is_onnx)
        options->given.shapes.count = options->given.constants.count = 0;
    return options;
}

/* With `observes`, the activations follow the model's own outputs. */
static Status open_float(Context *context, Samples *samples, const QuantModel *model, bool observes,
                         Session **session) {
    Arena *arena = context->arena;
    tenon_options *options = options_for(arena, model);
    tenon_source *text = arena_copy(arena, &(tenon_source){.name = model->source->name}, sizeof *text);
    if (!model->is_onnx)
        TRY(quant_write_observed_ir(context, model, &text->contents));
    for (int i = 0; i < model->activations.count && observes && model->is_onnx; i++)
        if (!is_input(samples, model->activations.at[i]->name))
            LIST_PUSH(arena, options->output_values, model->activations.at[i]->name);
    TRY(open_session(context, samples, model->is_onnx ? model->source : text, options, session));
    samples->output_count = model->is_onnx ? model->onnx.graph->outputs.count
                                           : tenon_model_output_count((*session)->model) - model->activations.count;
    samples->output_names = ARENA_ARRAY(arena, const char *, samples->output_count);
    for (int i = 0; i < samples->output_count; i++)
        samples->output_names[i] = tenon_port_name(tenon_model_output((*session)->model, i));
    return STATUS_OK;
}

Status samples_run_float(Context *context, Samples *samples, QuantModel *model, bool calibrates) {
    Arena *arena = context->arena;
    Session *session;
    TRY(open_float(context, samples, model, calibrates, &session));
    samples->outputs = ARENA_ARRAY(arena, Observed *, samples->output_count);
    for (int i = 0; i < samples->output_count; i++)
        samples->outputs[i] = ARENA_ARRAY(arena, Observed, samples->all.count);
    for (int sweep = 0; sweep <= calibrates; sweep++) {
        for (int number = 0; number < samples->all.count; number++) {
            TRY(run_sample(context, session, number, sweep ? "calibrating" : "running the float model"));
            if (calibrates)
                TRY(observe_activations(context, session, model, &samples->all.at[number], sweep));
            if (!sweep)
                TRY(keep_outputs(context, session, number));
        }
    }
    return STATUS_OK;
}

static bool has_float_output(const Samples *samples) {
    for (int i = 0; i < samples->output_count; i++)
        if (dtype_is_float(samples->outputs[i]->dtype))
            return true;
    return false;
}

static Status measure(Context *context, const Samples *samples, const QuantModel *model, WorstError *worst) {
    tenon_source source = {.name = model->source->name};
    Session *session;
    TRY(quant_write(context, model, &source.contents));
    TRY(open_session(context, samples, &source, options_for(context->arena, model), &session));
    double *typical = ARENA_ARRAY(context->arena, double, samples->output_count);
    double *mean = ARENA_ARRAY(context->arena, double, samples->output_count);
    for (int i = 0; i < samples->output_count; i++)
        typical[i] = typical_power(context->arena, samples->outputs[i], samples->all.count);
    bool has_floats = has_float_output(samples);
    *worst = (WorstError){0};
    for (int number = 0; number < samples->all.count; number++) {
        const Sample *sample = &samples->all.at[number];
        TRY(run_sample(context, session, number, "measuring the error"));
        for (int i = 0; i < samples->output_count; i++) {
            Observed actual = read_output(session, sample, i), expected = samples->outputs[i][number];
            if (!has_floats)
                mean[i] += discrete_error(actual, expected) / samples->all.count;
            double error = dtype_is_float(expected.dtype) ? float_error(actual, expected, typical[i]) : mean[i];
            if (error > worst->error)
                *worst = (WorstError){error, sample->name, samples->output_names[i]};
        }
    }
    return STATUS_OK;
}

Status samples_measure_error(Context *context, const Samples *samples, const QuantModel *model, WorstError *worst) {
    Context *attempt = attempt_begin(context);
    if (measure(attempt, samples, model, worst) != STATUS_OK) {
        context->diagnostic = attempt->diagnostic;
        return STATUS_FAILED;
    }
    attempt_end(attempt);
    return STATUS_OK;
}
