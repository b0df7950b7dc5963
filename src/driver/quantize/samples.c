/* Runs models on the quantizer's samples. */
#include "driver/quantize/samples.h"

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
    const BuildOptions *build = &samples->options->build;
    if (build->progress)
        build->progress(build->progress_user, stage, number, samples->all.count);
    tenon_error *error;
    tenon_status status = TENON_OK;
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

static Span float_output(const Session *session, int index) {
    const tenon_port *port = tenon_model_output(session->model, index);
    if (tenon_port_kind(port) != TENON_KIND_TENSOR || tenon_port_dtype(port) != TENON_FLOAT32)
        return (Span){0};
    return (Span){tenon_context_output_data(session->context, index),
                  tenon_context_output_bytes(session->context, index)};
}

static Span find_activation(const Session *session, const Sample *sample, const char *name) {
    int input = tenon_model_find_input(session->model, name);
    if (input < 0)
        return float_output(session, tenon_model_find_output(session->model, name));
    const tenon_tensor *given = sample->inputs[input];
    return (Span){tenon_tensor_data(given), (size_t)tenon_tensor_count(given) * sizeof(float)};
}

static bool is_input(const Samples *samples, const char *name) {
    for (int i = 0; i < tenon_signature_input_count(samples->ports); i++)
        if (!strcmp(tenon_port_name(tenon_signature_input(samples->ports, i)), name))
            return true;
    return false;
}

/* The first sweep finds the ranges, and the second fills the bins. */
static Status watch(Context *context, const Session *session, QuantModel *model, const Sample *sample, int sweep) {
    for (int i = 0; i < model->activations.count; i++) {
        Activation *activation = model->activations.at[i];
        Span output = find_activation(session, sample, activation->name);
        const float *values = (const float *)output.data;
        int64_t count = (int64_t)(output.size / sizeof(float));
        if (sweep)
            distribution_count(&activation->distribution, values, count);
        else if (!distribution_widen(&activation->distribution, values, count))
            return diagnose(&context->diagnostic, "not-finite", "on the sample '%s', '%s' holds a NaN or an infinity",
                            sample->name, activation->name);
    }
    return STATUS_OK;
}

Status samples_survey(Context *context, Samples *samples, QuantModel *model, bool watches) {
    Arena *arena = context->arena;
    tenon_options *options = arena_copy(arena, samples->options, sizeof *options);
    options->output_values.count = options->output_values.capacity = 0;
    for (int i = 0; i < model->activations.count && watches; i++)
        if (!is_input(samples, model->activations.at[i]->name))
            LIST_PUSH(arena, options->output_values, model->activations.at[i]->name);
    Session *session;
    TRY(open_session(context, samples, model->source, options, &session));
    samples->output_count = model->onnx.graph->outputs.count;
    for (int sweep = 0; sweep <= watches; sweep++) {
        for (int number = 0; number < samples->all.count; number++) {
            Sample *sample = &samples->all.at[number];
            TRY(run_sample(context, session, number, sweep ? "calibrating" : "running the float model"));
            if (watches)
                TRY(watch(context, session, model, sample, sweep));
            if (!sweep)
                sample->outputs = ARENA_ARRAY(arena, Span, samples->output_count);
            for (int i = 0; i < samples->output_count && !sweep; i++) {
                Span output = float_output(session, i);
                sample->outputs[i] = (Span){arena_copy(arena, output.data, output.size), output.size};
            }
        }
    }
    return STATUS_OK;
}

typedef struct Squares {
    double error, expected;
} Squares;

static void add_squares(Squares *squares, Span actual, Span expected) {
    const float *a = (const float *)actual.data, *b = (const float *)expected.data;
    squares->error += actual.size == expected.size ? 0 : INFINITY;
    for (size_t i = 0; i < expected.size / sizeof(float) && actual.size == expected.size; i++) {
        double difference = !isfinite(b[i]) ? 0 : isfinite(a[i]) ? (double)a[i] - b[i] : INFINITY;
        squares->error += difference * difference;
        squares->expected += isfinite(b[i]) ? (double)b[i] * b[i] : 0;
    }
}

static Status measure(Context *context, const Samples *samples, const QuantModel *model, double *error) {
    tenon_source source = {.name = model->source->name};
    Session *session;
    TRY(quant_write(context, model, &source.contents));
    TRY(open_session(context, samples, &source, samples->options, &session));
    Squares *squares = ARENA_ARRAY(context->arena, Squares, samples->output_count);
    for (int number = 0; number < samples->all.count; number++) {
        TRY(run_sample(context, session, number, "measuring the error"));
        for (int i = 0; i < samples->output_count; i++)
            add_squares(&squares[i], float_output(session, i), samples->all.at[number].outputs[i]);
    }
    *error = 0;
    for (int i = 0; i < samples->output_count; i++)
        *error = squares[i].error > 0 ? fmax(*error, sqrt(squares[i].error / squares[i].expected)) : *error;
    return STATUS_OK;
}

Status samples_error(Context *context, const Samples *samples, const QuantModel *model, double *error) {
    Context *attempt = attempt_begin(context);
    if (measure(attempt, samples, model, error) != STATUS_OK) {
        context->diagnostic = attempt->diagnostic;
        return STATUS_FAILED;
    }
    attempt_end(attempt);
    return STATUS_OK;
}
