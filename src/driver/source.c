/* Opens source models and imports them. */
#include "driver/source.h"

#include "driver/call.h"
#include "driver/options.h"
#include "driver/suggest.h"
#include "import/detect/folder.h"
#include "import/detect/foreign.h"
#include "import/formats/formats.h"
#include "import/inputs.h"
#include "import/weights.h"
#include "ir/outline.h"
#include "ir/text/text.h"
#include "ir/verify.h"
#include "platform/file.h"
#include "platform/path.h"
#include "runtime/download.h"
#include "runtime/load/container.h"

#include <stdlib.h>
#include <string.h>

/* Resolved now, so that it still holds after the process has changed its folder. */
static const char *absolute_folder(Arena *arena, const char *folder) {
    char resolved[PATH_BYTES];
    return copy_string(arena, folder && !file_resolve(folder, resolved) ? resolved : folder);
}

static Status map_params(Context *context, tenon_source *source, const char *path) {
    GivenParams params = {.path = copy_string(&source->arena, path)};
    TRY(file_map(&source->arena, &context->diagnostic, path, &params.contents));
    source->params = params;
    source->has_params_file = true;
    read_files_add(&source->arena, &source->read, path);
    return STATUS_OK;
}

/* One that cannot be read counts as absent, since the caller may yet name another. */
static void find_params(Context *context, tenon_source *source) {
    const SourceFormat *format = format_of(source->contents);
    const char *path =
        format->find_params ? format->find_params(context->arena, source->name, &source->params_choices) : NULL;
    if (path && map_params(context, source, path) != STATUS_OK)
        source->params_choices = 0;
}

static Status fill_source(Context *context, void *data) {
    tenon_source *source = data;
    source->name = copy_string(&source->arena, source->name);
    if (source->is_file) {
        TRY(refuse_model_folder(context->arena, &context->diagnostic, source->name));
        TRY(file_map(&source->arena, &context->diagnostic, source->name, &source->contents));
        read_files_add(&source->arena, &source->read, source->name);
        size_t length = (size_t)(path_name(source->name) - source->name);
        source->folder = length ? arena_string(context->arena, source->name, length) : ".";
        find_params(context, source);
    }
    source->folder = absolute_folder(&source->arena, source->folder);
    return STATUS_OK;
}

static tenon_status create_source(tenon_source start, tenon_source **source, tenon_error **error) {
    tenon_source *made = malloc(sizeof *made);
    if (!made)
        return error_out_of_memory(error);
    *made = start;
    if (call_guarded(fill_source, made, &made->arena, error) != TENON_OK) {
        tenon_source_free(made);
        return TENON_FAILED;
    }
    *source = made;
    return TENON_OK;
}

tenon_status tenon_source_open(const char *path, tenon_source **source, tenon_error **error) {
    if (!path || !source)
        return error_null_argument(error, __func__);
    return create_source((tenon_source){.name = path, .is_file = true}, source, error);
}

tenon_status tenon_source_from_memory(const void *bytes, size_t size, const char *name, const char *folder,
                                      tenon_source **source, tenon_error **error) {
    if ((!bytes && size) || !source)
        return error_null_argument(error, __func__);
    Span contents = {bytes ? bytes : "", size};
    return create_source((tenon_source){.contents = contents, .name = name ? name : "<memory>", .folder = folder},
                         source, error);
}

typedef struct ParamsRequest {
    tenon_source *source;
    GivenParams params; /* without contents, it is a file to map */
} ParamsRequest;

static Status replace_params(Context *context, void *data) {
    const ParamsRequest *request = data;
    tenon_source *source = request->source;
    const SourceFormat *format = format_of(source->contents);
    if (failed_download(source->contents.data, source->contents.size)) {
        const char *path = source->is_file ? source->name : NULL;
        const ForeignFormat *found = foreign_format(context->arena, source->contents, path);
        diagnose(&context->diagnostic, "foreign-file", "'%s' is not a model: it is %s", source->name, found->name);
        return diagnose_help(&context->diagnostic, "%s", foreign_help(context->arena, found, path));
    }
    if (format->import && !format->find_params) {
        diagnose(&context->diagnostic, "invalid-argument",
                 "'%s' is not the graph of an MXNet model, so it takes no file of weights", source->name);
        return diagnose_help(&context->diagnostic, "leave out --params, or params= in Python");
    }
    if (request->params.contents.data) {
        source->params = request->params;
        source->has_params_file = false;
    } else {
        TRY(map_params(context, source, request->params.path));
    }
    source->params_choices = 0;
    return STATUS_OK;
}

tenon_status tenon_source_set_params(tenon_source *source, const char *path, tenon_error **error) {
    if (!source || !path)
        return error_null_argument(error, __func__);
    return call_guarded(replace_params, &(ParamsRequest){source, {.path = path}}, &source->arena, error);
}

tenon_status tenon_source_set_params_from_memory(tenon_source *source, const void *bytes, size_t size,
                                                 tenon_error **error) {
    if (!source || (!bytes && size))
        return error_null_argument(error, __func__);
    GivenParams params = {"<params>", {bytes ? bytes : "", size}};
    return call_guarded(replace_params, &(ParamsRequest){source, params}, &source->arena, error);
}

const char *tenon_source_params_path(const tenon_source *source) {
    return source->has_params_file ? source->params.path : NULL;
}

bool tenon_source_takes_params(const tenon_source *source) {
    return format_of(source->contents)->find_params;
}

typedef struct ExternalRequest {
    tenon_source *source;
    ExternalFile file;
} ExternalRequest;

static Status add_external(Context *context, void *data) {
    (void)context;
    ExternalRequest *request = data;
    Arena *arena = &request->source->arena;
    request->file.name = request->file.location = copy_string(arena, request->file.location);
    LIST_PUSH(arena, request->source->external, request->file);
    return STATUS_OK;
}

tenon_status tenon_source_add_external_data(tenon_source *source, const char *location, const void *bytes, size_t size,
                                            tenon_error **error) {
    if (!source || !location || (!bytes && size))
        return error_null_argument(error, __func__);
    ExternalFile file = {.location = location, .contents = {bytes ? bytes : "", size}};
    return call_guarded(add_external, &(ExternalRequest){source, file}, &source->arena, error);
}

void tenon_source_free(tenon_source *source) {
    if (source)
        arena_free(&source->arena);
    free(source);
}

static Status refuse_artifact(Context *context, const tenon_source *source) {
    if (!starts_as_artifact(source->contents.data, source->contents.size))
        return STATUS_OK;
    diagnose(&context->diagnostic, "not-a-source-model", "'%s' is compiled code, not a source model", source->name);
    return diagnose_help(&context->diagnostic, "give the ONNX file that it was compiled from");
}

static Status parse_text(Context *context, const tenon_source *source, const ImportOptions *given, Graph **graph) {
    if (!given->shapes.count && !given->constants.count)
        return graph_parse(context, source->contents, graph);
    diagnose(&context->diagnostic, "invalid-argument", "'%s' is IR text, whose inputs cannot be given shapes or values",
             source->name);
    return diagnose_help(&context->diagnostic, "edit the text, or give them when it is made from the ONNX file");
}

static ImportOptions import_options(const tenon_source *source, const ImportOptions *given) {
    ImportOptions options = *given;
    options.name = source->name;
    options.folder = source->folder;
    options.is_file = source->is_file;
    options.external = source->external;
    options.params = source->params;
    options.weights = source->weights;
    return options;
}

static bool has_rank(const DeclaredInput *input, const ImportOptions *given) {
    return input->shape.rank >= 0 || inputs_given_shape(given, input->shape.input);
}

/* The shapes given for inputs that remain inputs. */
static ImportOptions without_constants(Arena *arena, const ImportOptions *given) {
    ImportOptions rest = {0};
    for (int i = 0; i < given->shapes.count; i++)
        if (!inputs_given_constant(given, given->shapes.at[i].input))
            LIST_PUSH(arena, rest.shapes, given->shapes.at[i]);
    return rest;
}

/* The inputs are built as an import would build them, so that given shapes and symbols are applied in one way. */
static Status list_declared(Context *context, const DeclaredInputs *declared, const ImportOptions *given,
                            tenon_signature *signature) {
    DeclaredInputs ranked = {0};
    for (int i = 0; i < declared->count; i++)
        if (has_rank(&declared->at[i], given))
            LIST_PUSH(context->arena, ranked, declared->at[i]);
    Builder builder = builder_create(context, graph_create(context)->body);
    Value **values = ARENA_ARRAY(context->arena, Value *, ranked.count);
    TRY(inputs_build(&builder, &ranked, given, &(ImportNeeds){0}, values));
    for (int i = 0; i < declared->count; i++) {
        const DeclaredInput *input = &declared->at[i];
        Value unranked = {.kind = input->kind, .dtype = input->dtype, .shape.rank = ANY_RANK};
        signature_add_input(signature, input->shape.input, has_rank(input, given) ? *values++ : &unranked);
    }
    return STATUS_OK;
}

Status source_list_inputs(Context *context, const tenon_source *source, const ImportOptions *given,
                          tenon_signature *signature) {
    TRY(refuse_artifact(context, source));
    if (is_ir_text(source->contents)) {
        Graph *graph = NULL;
        TRY(parse_text(context, source, given, &graph));
        signature_add_inputs(signature, graph);
        return STATUS_OK;
    }
    ImportOptions options = import_options(source, given);
    DeclaredInputs declared = {0};
    TRY(import_inputs(context, source->contents, &options, &declared));
    DeclaredInputs remaining = {0};
    for (int i = 0; i < declared.count; i++)
        if (!inputs_given_constant(given, declared.at[i].shape.input))
            LIST_PUSH(context->arena, remaining, declared.at[i]);
    ImportOptions shapes = without_constants(context->arena, given);
    return list_declared(context, &remaining, &shapes, signature);
}

/* IR text has no named weights, so any replacement is an error. */
static Status refuse_replacements(Context *context, const tenon_source *source) {
    return named_weights_match(context, &(NamedWeights){0}, &(ImportOptions){.weights = source->weights}, &(Map){0});
}

Status source_list_weights(Context *context, const tenon_source *source, const ImportOptions *given,
                           NamedWeights *weights) {
    TRY(refuse_artifact(context, source));
    ImportOptions options = import_options(source, given);
    return is_ir_text(source->contents) ? refuse_replacements(context, source)
                                        : import_weights(context, source->contents, &options, weights);
}

static Status import_source(Context *context, const tenon_source *source, const ImportOptions *given, Graph **graph,
                            ImportNeeds *needs) {
    TRY(refuse_artifact(context, source));
    if (is_ir_text(source->contents)) {
        TRY(refuse_replacements(context, source));
        TRY(parse_text(context, source, given, graph));
        outline_infer(context, *graph);
        return STATUS_OK;
    }
    ImportOptions options = import_options(source, given);
    if (import_model(context, source->contents, &options, graph, needs) == STATUS_OK)
        return STATUS_OK;
    suggest_fix(context, source->contents, &options, needs);
    return STATUS_FAILED;
}

Status source_import(Context *context, const tenon_source *source, const ImportOptions *given, Graph **graph,
                     ImportNeeds *needs) {
    context->value_limit = context->value_count + MAX_IMPORTED_VALUES;
    Status status = import_source(context, source, given, graph, needs);
    context->value_limit = 0;
    return status == STATUS_OK && context->has_calls ? graph_verify(context, *graph) : status;
}
