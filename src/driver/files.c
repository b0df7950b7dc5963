/* The files that a source model reads: listing them, checking its external data, and copying them into memory. */
#include "driver/files.h"

#include "base/scratch.h"
#include "driver/call.h"
#include "import/formats/formats.h"
#include "import/onnx/external_files.h"
#include "ir/text/text.h"

#include <stdlib.h>

enum { MOST_NAMED = 5 };

static bool may_have_external(const tenon_source *source) {
    return (source->folder || source->external.count) && !is_ir_text(source->contents) &&
           format_is_onnx(format_of(source->contents));
}

static void add_source_files(Context *context, Arena *arena, const tenon_source *source, ReadFiles *files) {
    read_files_add_all(arena, files, &source->read);
    if (!source->folder || !may_have_external(source))
        return;
    Context *attempt = attempt_begin(context);
    OnnxNames locations = onnx_external_locations(attempt, source->contents);
    for (int i = 0; i < locations.count; i++)
        read_files_add(arena, files, arena_format(attempt->arena, "%s/%s", source->folder, locations.at[i]));
    attempt_end(attempt);
}

ReadFiles files_read(Context *context, const tenon_source *source, const tenon_options *options) {
    ReadFiles files = {0};
    read_files_add_all(context->arena, &files, &options->read);
    if (options->tuning)
        read_files_add(context->arena, &files, options->tuning);
    if (source)
        add_source_files(context, context->arena, source, &files);
    return files;
}

static Status check_each(Context *context, const tenon_source *source, const tenon_options *options,
                         const ExternalData *external) {
    Text names = {.arena = context->arena};
    int doubtful = 0;
    for (int i = 0; i < external->opened.count; i++) {
        bool is_doubtful;
        TRY(onnx_check_external(&context->diagnostic, source->name, external->opened.at[i], &is_doubtful));
        if (is_doubtful && doubtful++ < MOST_NAMED)
            text_format(&names, "%s'%s'", doubtful > 1 ? ", " : "", external->opened.at[i]->name);
    }
    if (doubtful > MOST_NAMED)
        text_format(&names, " and %d more", doubtful - MOST_NAMED);
    if (doubtful)
        options_warn(options, "external-data",
                     arena_format(context->arena, "the model takes weights from %s: check that %s came with it",
                                  text_string(&names), doubtful > 1 ? "these files" : "this file"));
    return STATUS_OK;
}

Status files_check_external(Context *context, const tenon_source *source, const tenon_options *options) {
    if (!may_have_external(source))
        return STATUS_OK;
    Context *attempt = attempt_begin(context);
    ExternalData external = external_data_create(attempt->arena, source->folder, &source->external);
    /* The import has succeeded, so a tensor that cannot be read is one that the model does not use. */
    Status ignored = onnx_open_external(attempt, source->contents, &external);
    (void)ignored;
    Status status = check_each(context, source, options, &external);
    attempt_end(attempt);
    return status;
}

static Span copy_span(Arena *arena, Span span) {
    return span.data ? (Span){arena_copy(arena, span.data, span.size), span.size} : span;
}

static Status copy_external(Context *context, Arena *arena, const tenon_source *source, ExternalFiles *copies) {
    ExternalData external = external_data_create(context->arena, source->folder, &source->external);
    TRY(onnx_open_external(context, source->contents, &external));
    for (int i = 0; i < external.opened.count; i++) {
        const ExternalFile *file = external.opened.at[i];
        TRY(onnx_check_external(&context->diagnostic, source->name, file, &(bool){false}));
        ExternalFile copy = {.location = copy_string(arena, file->location),
                             .name = copy_string(arena, file->name),
                             .contents = copy_span(arena, file->contents)};
        LIST_PUSH(arena, *copies, copy);
    }
    return STATUS_OK;
}

Status files_detach(Context *context, const tenon_source **source, tenon_options *options) {
    Arena *arena = &options->arena;
    const tenon_source *from = *source;
    tenon_source *copy = ARENA_NEW(arena, tenon_source);
    *copy = (tenon_source){.contents = copy_span(arena, from->contents),
                           .name = copy_string(arena, from->name),
                           .is_file = from->is_file,
                           .params = {copy_string(arena, from->params.path), copy_span(arena, from->params.contents)},
                           .params_choices = from->params_choices};
    for (int i = 0; i < from->weights.count; i++) {
        GivenConstant weight = from->weights.at[i];
        weight.input = copy_string(arena, weight.input);
        weight.data = arena_copy(arena, weight.data, (size_t)dtype_bytes(weight.dtype, weight.count));
        LIST_PUSH(arena, copy->weights, weight);
    }
    add_source_files(context, arena, from, &copy->read);
    if (may_have_external(from))
        TRY(copy_external(context, arena, from, &copy->external));
    if (options->tuning) {
        TRY(file_map(context->arena, &context->diagnostic, options->tuning, &options->tuning_text));
        options->tuning_text = copy_span(arena, options->tuning_text);
    }
    *source = copy;
    return STATUS_OK;
}

typedef struct Output {
    const char *path;
    Span contents;
    const tenon_source *source;
    const tenon_options *options;
} Output;

static Status write_output(Context *context, void *data) {
    const Output *output = data;
    ReadFiles read = files_read(context, output->source, output->options);
    return output_write(&context->diagnostic, &read, output->path, output->contents.data, output->contents.size);
}

tenon_status tenon_write_file(const char *path, const void *bytes, size_t size, const tenon_source *source,
                              const tenon_options *options, tenon_error **error) {
    if (!path || (!bytes && size))
        return error_null_argument(error, __func__);
    return call_guarded(write_output, &(Output){path, {bytes, size}, source, options_or_default(options)}, NULL, error);
}

struct tenon_scratch {
    Arena arena;
    Scratch *folder;
};

static Status make_scratch(Context *context, void *data) {
    tenon_scratch *scratch = data;
    return scratch_create(&scratch->arena, &context->diagnostic, &scratch->folder);
}

tenon_status tenon_scratch_create(tenon_scratch **scratch, tenon_error **error) {
    if (!scratch)
        return error_null_argument(error, __func__);
    tenon_scratch *made = calloc(1, sizeof *made);
    if (!made)
        return error_out_of_memory(error);
    if (call_guarded(make_scratch, made, &made->arena, error) != TENON_OK) {
        tenon_scratch_free(made);
        return TENON_FAILED;
    }
    *scratch = made;
    return TENON_OK;
}

const char *tenon_scratch_path(const tenon_scratch *scratch) {
    return scratch_path(scratch->folder);
}

void tenon_scratch_free(tenon_scratch *scratch) {
    if (scratch)
        arena_free(&scratch->arena);
    free(scratch);
}
