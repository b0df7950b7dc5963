/* The public quantizer: its settings, its samples, and the search for the layers to leave in float. */
#include "driver/call.h"
#include "driver/files.h"
#include "import/formats/formats.h"
#include "ir/text/text.h"
#include "platform/replacement.h"
#include "tools/quantize/samples.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct LayerReport {
    const char *name;
    double noise;
    bool stays_float;
} LayerReport;

struct tenon_quantizer {
    Arena arena;
    const tenon_source *source;
    tenon_options options;
    tenon_signature *ports;
    Mode mode;
    Calibration calibration;
    double max_error; /* NaN if none was set */
    Map skipped;      /* the names of layers */
    Samples samples;
    LIST(LayerReport) layers;
    double error;
    const char *worst_sample;
};

/* The arguments of a call. */
typedef struct Request {
    tenon_quantizer *quantizer;
    const tenon_options *options;
    const char *text;
    const tenon_tensor *const *inputs;
} Request;

static const char *const modes[] = {"static", "dynamic", "weights8", "weights4"};
static const char *const calibrations[] = {"minmax", "percentile", "mse"};

static int find_name(const char *const *names, int count, const char *name) {
    while (count-- && strcmp(names[count], name) != 0)
        continue;
    return count;
}

static Status copy_options(Context *context, void *data) {
    const Request *request = data;
    tenon_options *options = &request->quantizer->options;
    options->arena.exhausted = context->arena->exhausted;
    options_copy(options, options_or_default(request->options));
    options->arena.exhausted = NULL;
    return STATUS_OK;
}

tenon_status tenon_quantizer_create(const tenon_source *source, const tenon_options *options, const char *mode,
                                    tenon_quantizer **created, tenon_error **error) {
    if (!source || !mode || !created)
        return error_null_argument(error, __func__);
    int number = find_name(modes, COUNT_OF(modes), mode);
    if (number < 0)
        return error_format(error, "invalid-argument", "use static, dynamic, weights8 or weights4",
                            "there is no mode '%s'", mode);
    tenon_quantizer *quantizer = calloc(1, sizeof *quantizer);
    if (!quantizer)
        return error_out_of_memory(error);
    *quantizer = (tenon_quantizer){
        .source = source, .mode = (Mode)number, .calibration = CALIBRATE_MSE, .max_error = NAN, .error = NAN};
    if (call_guarded(copy_options, &(Request){quantizer, .options = options}, NULL, error) != TENON_OK ||
        tenon_source_inputs(source, options, &quantizer->ports, error) != TENON_OK) {
        tenon_quantizer_free(quantizer);
        return TENON_FAILED;
    }
    quantizer->samples = (Samples){.ports = quantizer->ports, .options = &quantizer->options};
    *created = quantizer;
    return TENON_OK;
}

void tenon_quantizer_free(tenon_quantizer *quantizer) {
    if (!quantizer)
        return;
    tenon_signature_free(quantizer->ports);
    arena_free(&quantizer->options.arena);
    arena_free(&quantizer->arena);
    free(quantizer);
}

tenon_status tenon_quantizer_set_calibration(tenon_quantizer *quantizer, const char *method, tenon_error **error) {
    if (!quantizer || !method)
        return error_null_argument(error, __func__);
    if (!strcmp(method, "least-error")) /* its name in release 0.1 */
        method = "mse";
    int number = find_name(calibrations, COUNT_OF(calibrations), method);
    if (number < 0)
        return error_format(error, "invalid-argument", "use minmax, percentile or mse", "there is no calibration '%s'",
                            method);
    quantizer->calibration = (Calibration)number;
    return TENON_OK;
}

tenon_status tenon_quantizer_set_max_error(tenon_quantizer *quantizer, double max_error, tenon_error **error) {
    if (!quantizer)
        return error_null_argument(error, __func__);
    if (!(max_error > 0))
        return error_format(error, "invalid-argument", NULL, "the error budget must be above 0, not %g", max_error);
    quantizer->max_error = max_error;
    return TENON_OK;
}

static Status skip_layer(Context *context, void *data) {
    (void)context;
    const Request *request = data;
    request->quantizer->skipped.arena = &request->quantizer->arena;
    map_put_string(&request->quantizer->skipped, request->text, request->quantizer);
    return STATUS_OK;
}

tenon_status tenon_quantizer_skip_layer(tenon_quantizer *quantizer, const char *name, tenon_error **error) {
    if (!quantizer || !name)
        return error_null_argument(error, __func__);
    return call_guarded(skip_layer, &(Request){quantizer, .text = name}, &quantizer->arena, error);
}

static void free_tensor(void *tensor) {
    tenon_tensor_free(*(tenon_tensor **)tensor);
}

static Status take_input(Context *context, const tenon_port *port, const tenon_tensor *given, tenon_tensor **kept) {
    tenon_error *error;
    if (!given || tenon_port_kind(port) != TENON_KIND_TENSOR)
        return diagnose(&context->diagnostic, "missing-input", "there is no tensor for input '%s'",
                        tenon_port_name(port));
    if (tenon_port_check_shape(port, tenon_tensor_rank(given), tenon_tensor_dims(given), &error) != TENON_OK ||
        tenon_tensor_convert(given, tenon_port_dtype(port), kept, &error) != TENON_OK)
        return diagnose_error(context, error);
    Weights values = {.data = tenon_tensor_data(*kept), .count = tenon_tensor_count(*kept)};
    if (tenon_port_dtype(port) != TENON_FLOAT32 || weights_are_finite(&values))
        return STATUS_OK;
    diagnose(&context->diagnostic, "not-finite", "input '%s' holds a NaN or an infinity", tenon_port_name(port));
    return diagnose_help(&context->diagnostic, "leave that sample out, or replace those values");
}

static Status add_sample(Context *context, void *data) {
    const Request *request = data;
    tenon_quantizer *quantizer = request->quantizer;
    Arena *arena = &quantizer->arena;
    int count = tenon_signature_input_count(quantizer->ports);
    Sample sample = {copy_string(arena, request->text), ARENA_ARRAY(arena, tenon_tensor *, count)};
    for (int i = 0; i < count; i++) {
        arena_defer(arena, free_tensor, (void *)&sample.inputs[i]);
        if (take_input(context, tenon_signature_input(quantizer->ports, i), request->inputs[i], &sample.inputs[i]) !=
            STATUS_OK) {
            Diagnostic why = context->diagnostic;
            diagnose(&context->diagnostic, why.code, "in the sample '%s', %s", sample.name, why.message);
            return diagnose_help(&context->diagnostic, "%s", why.help);
        }
    }
    LIST_PUSH(arena, quantizer->samples.all, sample);
    return STATUS_OK;
}

tenon_status tenon_quantizer_add_sample(tenon_quantizer *quantizer, const char *name, const tenon_tensor *const *inputs,
                                        tenon_error **error) {
    if (!quantizer || !name || !inputs)
        return error_null_argument(error, __func__);
    return call_guarded(add_sample, &(Request){quantizer, .text = name, .inputs = inputs}, &quantizer->arena, error);
}

static int by_falling_noise(const void *a, const void *b) {
    const QuantLayer *first = a, *second = b;
    if (first->noise != second->noise)
        return first->noise > second->noise ? -1 : 1;
    return first->number < second->number ? -1 : 1;
}

static void rank_layers(const tenon_quantizer *quantizer, QuantModel *model) {
    for (int i = 0; i < model->activations.count; i++) {
        Activation *activation = model->activations.at[i];
        activation->params = distribution_calibrate(
            &activation->distribution, model->mode == MODE_STATIC ? quantizer->calibration : CALIBRATE_MIN_MAX);
    }
    for (int i = 0; i < model->layers.count; i++) {
        QuantLayer *layer = &model->layers.at[i];
        const QuantParams *fixed = model->mode == MODE_STATIC ? &layer->input->params : NULL;
        layer->noise = sqrt(layer->weights.noise + distribution_worst_noise(&layer->input->distribution, fixed));
    }
    if (model->layers.at)
        qsort(model->layers.at, (size_t)model->layers.count, sizeof(QuantLayer), by_falling_noise);
}

static void leave_float(const tenon_quantizer *quantizer, QuantModel *model, int count) {
    for (int i = 0; i < model->layers.count; i++)
        model->layers.at[i].stays_float = i < count || map_get_string(&quantizer->skipped, model->layers.at[i].name);
}

/* Bisects for how many of the noisiest layers must stay float. With all of them, nothing is rounded. */
static Status meet_budget(Context *context, const tenon_quantizer *quantizer, QuantModel *model, WorstError *worst) {
    int too_few = -1, enough = model->layers.count;
    *worst = (WorstError){0};
    for (int count = 0; count < enough && count > too_few; count = (too_few + enough) / 2) {
        WorstError tried;
        leave_float(quantizer, model, count);
        TRY(samples_measure_error(context, &quantizer->samples, model, &tried));
        if (tried.error > quantizer->max_error) {
            too_few = count;
        } else {
            enough = count;
            *worst = tried;
        }
    }
    leave_float(quantizer, model, enough);
    return STATUS_OK;
}

static Status refuse_broken(Context *context, const QuantModel *model, const WorstError *worst) {
    Diagnostic *diagnostic = &context->diagnostic;
    const QuantLayer *layer = model->layers.at;
    const Activation *input = layer->input;
    const char *how = isinf(worst->error) ? "changes its shape or is wholly wrong"
                                          : arena_format(context->arena, "is off by %.0f%%", 100 * worst->error);
    const char *cause =
        input->largest_sample
            ? arena_format(context->arena, ", whose input '%s' reaches %.3g on the sample '%s'", input->name,
                           distribution_largest(&input->distribution), input->largest_sample)
            : "";
    diagnose(diagnostic, "inaccurate-quantization",
             "once quantized, output '%s' %s on the sample '%s'; rounding disturbs this layer most%s", worst->output,
             how, worst->sample, cause);
    snprintf(diagnostic->layer, sizeof diagnostic->layer, "%s", layer->name);
    snprintf(diagnostic->op, sizeof diagnostic->op, "%s", layer->op);
    return diagnose_help(diagnostic,
                         "--max-error 0.05 leaves such layers in float, and --max-error inf writes the model as it "
                         "is; or leave out a sample that is not typical");
}

static Status check_request(Context *context, const tenon_quantizer *quantizer, const char *path) {
    const tenon_source *source = quantizer->source;
    ReadFiles read = files_read(context, source, &quantizer->options);
    TRY(output_check(&context->diagnostic, &read, path));
    if (!quantizer->samples.all.count && (quantizer->mode == MODE_STATIC || isfinite(quantizer->max_error))) {
        diagnose(&context->diagnostic, "missing-input", "%s needs samples, and there are none",
                 quantizer->mode == MODE_STATIC ? "calibration" : "an error budget");
        return diagnose_help(&context->diagnostic,
                             "give some typical inputs; the dynamic and weight-only modes need none");
    }
    tenon_error *error;
    if (tenon_source_check(source, &quantizer->options, NULL, &error) != TENON_OK)
        return diagnose_error(context, error);
    return STATUS_OK;
}

static Status read_layers(Context *context, const char *path, QuantModel *model) {
    Diagnostic *diagnostic = &context->diagnostic;
    const tenon_source *source = model->source;
    const char *extension = strrchr(path, '.');
    model->is_onnx = !is_ir_text(source->contents) && format_is_onnx(format_of(source->contents));
    if (!model->is_onnx && extension && !strcmp(extension, ".onnx")) {
        diagnose(diagnostic, "cannot-quantize", "'%s' is not ONNX, so it is quantized to IR text", source->name);
        return diagnose_help(diagnostic, "name the output *.tir; it compiles as any model does");
    }
    TRY((model->is_onnx ? quant_read_onnx : quant_read_ir)(context, model));
    if (model->layers.count)
        return STATUS_OK;
    diagnose(diagnostic, "cannot-quantize", "'%s' has no layer that this mode can quantize", source->name);
    return diagnose_help(diagnostic, "it needs a MatMul, or a Gemm or Conv in some modes, with stored float32 weights");
}

static Status write_model(Context *context, void *data) {
    const Request *request = data;
    tenon_quantizer *quantizer = request->quantizer;
    QuantModel model = {quantizer->source, &quantizer->options, .mode = quantizer->mode};
    TRY(check_request(context, quantizer, request->text));
    TRY(options_announce(context, &quantizer->options, "rounding weights"));
    TRY(read_layers(context, request->text, &model));
    if (quantizer->samples.all.count)
        TRY(samples_run_float(context, &quantizer->samples, &model,
                              model.mode == MODE_STATIC || model.mode == MODE_DYNAMIC));
    rank_layers(quantizer, &model);
    leave_float(quantizer, &model, 0);
    WorstError worst = {.error = NAN};
    if (quantizer->samples.all.count)
        TRY(meet_budget(context, quantizer, &model, &worst));
    if (model.layers.count && isnan(quantizer->max_error) && worst.error > BROKEN_ERROR)
        return refuse_broken(context, &model, &worst);
    Span file;
    TRY(quant_write(context, &model, &file));
    TRY(output_diagnose(&context->diagnostic, request->text, file_replace(request->text, file.data, file.size)));
    quantizer->error = worst.error;
    quantizer->worst_sample = worst.sample;
    quantizer->layers.count = 0;
    for (int i = 0; i < model.layers.count; i++) {
        const QuantLayer *layer = &model.layers.at[i];
        LayerReport report = {copy_string(&quantizer->arena, layer->name), layer->noise, layer->stays_float};
        LIST_PUSH(&quantizer->arena, quantizer->layers, report);
    }
    return STATUS_OK;
}

tenon_status tenon_quantizer_write(tenon_quantizer *quantizer, const char *path, tenon_error **error) {
    if (!quantizer || !path)
        return error_null_argument(error, __func__);
    return call_guarded(write_model, &(Request){quantizer, .text = path}, &quantizer->arena, error);
}

double tenon_quantizer_error(const tenon_quantizer *quantizer) {
    return quantizer->error;
}

const char *tenon_quantizer_worst_sample(const tenon_quantizer *quantizer) {
    return quantizer->worst_sample;
}

int tenon_quantizer_layer_count(const tenon_quantizer *quantizer) {
    return quantizer->layers.count;
}

const char *tenon_quantizer_layer(const tenon_quantizer *quantizer, int index, double *noise, bool *stays_float) {
    if (index < 0 || index >= quantizer->layers.count)
        return NULL;
    const LayerReport *layer = &quantizer->layers.at[index];
    if (noise)
        *noise = layer->noise;
    if (stays_float)
        *stays_float = layer->stays_float;
    return layer->name;
}
