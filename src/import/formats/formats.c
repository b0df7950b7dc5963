/* The table of source formats. */
#include "import/formats/formats.h"

#include "base/encoding.h"
#include "import/mxnet/mxnet.h"
#include "import/relay/relay.h"
#include "import/tflite/tflite.h"
#include "import/weights.h"
#include "tenon/codecs.h"

#include <string.h>

static bool has_zip(void) {
    return tenon_get_codecs()->open_zip;
}

static bool has_json(void) {
    return tenon_get_codecs()->parse_json;
}

static const OptionalLibrary libzip = {"libzip", "libzip-dev", has_zip};
static const OptionalLibrary jansson = {"Jansson", "libjansson-dev", has_json};

static bool has_text(Span file, size_t within, const char *text) {
    size_t length = strlen(text);
    for (size_t i = 0; i < within && i + length <= file.size; i++)
        if (!memcmp(file.data + i, text, length))
            return true;
    return false;
}

/* Matches the JSON graph, whose keys may have been sorted, and the .params file, which users often pass by
 * mistake. */
static bool is_mxnet(Span file) {
    enum { OPENING = 64 };
    size_t start = (size_t)((const uint8_t *)skip_byte_order_mark((const char *)file.data, file.size) - file.data);
    while (start < file.size && file.data[start] && strchr(" \t\r\n", file.data[start]))
        start++;
    if (start < file.size && file.data[start] == '{')
        return has_text(file, file.size, "\"arg_nodes\"") ||
               (has_text(file, start + OPENING, "\"nodes\"") && has_text(file, start + 4 * OPENING, "\"op\""));
    return file.size >= sizeof(uint64_t) && scalar_load(DTYPE_U64, file.data, 0).u == MXNET_PARAMS_MAGIC;
}

/* A zip archive whose first member is one that torch.export.save, torch.save or torch.jit.save writes. */
static bool is_torch_archive(Span file) {
    enum { LENGTH_AT = 26, NAME_AT = 30, DIRECTORY_GLANCE = 1 << 20 };
    static const char *const marks[] = {"/data/", "/data.pkl",   "/archive_", "/models/",
                                        "/code/", "serialized_", "/.data/"};
    if (file.size < NAME_AT || memcmp(file.data, "PK\3\4", 4) != 0)
        return false;
    size_t length = file.data[LENGTH_AT] | (size_t)file.data[LENGTH_AT + 1] << 8;
    for (int i = 0; i < COUNT_OF(marks) && length <= file.size - NAME_AT; i++)
        if (memmem(file.data + NAME_AT, length, marks[i], strlen(marks[i])))
            return true;
    /* If another tool repacked it, any member may come first, so search the zip directory at the end. */
    size_t tail = file.size < DIRECTORY_GLANCE ? file.size : DIRECTORY_GLANCE;
    return memmem(file.data + file.size - tail, tail, "/archive_format", strlen("/archive_format"));
}

static const SourceFormat formats[] = {
    {"a PyTorch archive",
     is_torch_archive,
     {&libzip, &jansson},
     import_torch_inputs,
     import_torch_weights,
     import_torch,
     NULL},
    {"an MXNet model",
     is_mxnet,
     {&jansson},
     import_mxnet_inputs,
     import_mxnet_weights,
     import_mxnet,
     mxnet_find_params},
    {"a TFLite model", is_tflite, {NULL}, import_tflite_inputs, import_tflite_weights, import_tflite, NULL},
    {"Relay text", is_relay_text, {NULL}, import_relay_inputs, import_relay_weights, import_relay, NULL},
    {"an ONNX model", NULL, {NULL}, import_onnx_inputs, import_onnx_weights, import_onnx, NULL},
};

const SourceFormat *format_of(Span file) {
    const SourceFormat *format = formats;
    while (format->recognise && !format->recognise(file))
        format++;
    return format;
}

bool format_is_onnx(const SourceFormat *format) {
    return format->import == import_onnx;
}

static Status check_libraries(Context *context, const SourceFormat *format, const ImportOptions *options) {
    Text names = {.arena = context->arena}, packages = {.arena = context->arena};
    for (int i = 0; i < MOST_FORMAT_LIBRARIES; i++) {
        const OptionalLibrary *library = format->libraries[i];
        if (library && !library->is_present()) {
            text_format(&names, "%s%s", names.length ? " and " : "", library->name);
            text_format(&packages, " %s", library->package);
        }
    }
    if (!names.length)
        return STATUS_OK;
    diagnose(&context->diagnostic, "missing-library",
             "'%s' is %s; reading it needs %s, which this tenon was built without", options->name, format->name,
             text_string(&names));
    return diagnose_help(&context->diagnostic, "install it (on Debian: apt install%s), then build tenon again",
                         text_string(&packages));
}

Status import_inputs(Context *context, Span file, const ImportOptions *options, DeclaredInputs *inputs) {
    const SourceFormat *format = format_of(file);
    TRY(check_libraries(context, format, options));
    *inputs = (DeclaredInputs){0};
    return format->list_inputs(context, file, options, inputs);
}

static Status match_weights(Context *context, Span file, const ImportOptions *options, NamedWeights *stored,
                            Map *replacements) {
    *stored = (NamedWeights){0};
    TRY(format_of(file)->list_weights(context, file, options, stored));
    return named_weights_match(context, stored, options, replacements);
}

Status import_weights(Context *context, Span file, const ImportOptions *options, NamedWeights *weights) {
    Map replacements;
    TRY(check_libraries(context, format_of(file), options));
    TRY(match_weights(context, file, options, weights, &replacements));
    for (int i = 0; i < weights->count; i++) {
        GivenConstant *value = &weights->at[i].value;
        const void *data = map_get_string(&replacements, value->input);
        value->data = data ? data : value->data;
    }
    return STATUS_OK;
}

Status import_model(Context *context, Span file, const ImportOptions *options, Graph **graph, ImportNeeds *needs) {
    const SourceFormat *format = format_of(file);
    ImportNeeds unwanted;
    needs = needs ? needs : &unwanted;
    *needs = (ImportNeeds){0};
    TRY(check_libraries(context, format, options));
    if (options->signature && format->import != import_tflite) {
        diagnose(&context->diagnostic, "invalid-argument", "'%s' is %s, which has no signatures", options->name,
                 format->name);
        return diagnose_help(&context->diagnostic, "leave --signature out");
    }
    ImportOptions *matched = arena_copy(context->arena, options, sizeof *options);
    if (options->weights.count)
        TRY(match_weights(context, file, options, &(NamedWeights){0}, &matched->replacements));
    return format->import(context, file, matched, graph, needs);
}
