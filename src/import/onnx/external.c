/* Finds weights that are stored beside the model. A model from a stranger must not be able to copy any other file on
 * the machine into its compiled library, so paths are checked after their links are followed. */
#include "import/onnx/tensor.h"

#include "platform/file.h"
#include "platform/path.h"
#include "runtime/download.h"

#include <stdlib.h>
#include <string.h>

/* Whether `path` is inside the folder whose path is the first `length` characters of `folder`, then `suffix`. */
static bool is_inside(const char *path, const char *folder, size_t length, const char *suffix) {
    return !strncmp(path, folder, length) && !strncmp(path + length, suffix, strlen(suffix));
}

/* In a Hugging Face cache, each file under CACHE/REPOSITORY/snapshots/ is a link into CACHE/REPOSITORY/blobs/, where it
 * may be a link again, into CACHE/blobs/. */
static bool is_cached_blob(const char *path, const char *folder) {
    for (const char *at = folder; (at = strstr(at, "/snapshots/")); at++) {
        const char *repository = at;
        while (repository > folder && *--repository != '/')
            continue;
        if (is_inside(path, folder, (size_t)(at - folder), "/blobs/") ||
            (repository < at && is_inside(path, folder, (size_t)(repository - folder), "/blobs/")))
            return true;
    }
    return false;
}

static bool climbs_out(const char *location) {
    int depth = 0;
    for (const char *part = location; *part && depth >= 0; part += strspn(part, PATH_SEPARATORS)) {
        size_t length = strcspn(part, PATH_SEPARATORS);
        if (length == 2 && !strncmp(part, "..", 2))
            depth--;
        else if (length != 1 || part[0] != '.')
            depth++;
        part += length;
    }
    return path_is_absolute(location) || depth < 0;
}

static Status refuse_outside(Builder *builder, const OnnxTensor *tensor) {
    builder_fail(builder, "invalid-model", "the data of tensor '%s' is in '%s', which is outside the model's folder",
                 tensor->name, tensor->location);
    return diagnose_help(&builder->context->diagnostic, "keep external data in files, not links, beside the model");
}

/* Whether any part of the path is hidden, as .env and .ssh are. */
static bool is_hidden(const char *path) {
    for (const char *part = path; *part; part += strspn(part, PATH_SEPARATORS)) {
        size_t length = strcspn(part, PATH_SEPARATORS);
        if (part[0] == '.' && length > strspn(part, "."))
            return true;
        part += length;
    }
    return false;
}

Status onnx_refuse_unrelated(Diagnostic *diagnostic, const char *location, const char *why) {
    diagnose(diagnostic, "unrelated-data", "the model would copy '%s' as its weights, but %s", location, why);
    return diagnose_help(
        diagnostic, "if that file came with the model, save the two again in Python: "
                    "onnx.save(onnx.load(MODEL), 'new.onnx', save_as_external_data=True, location='new.onnx.data')");
}

static Status map_file(Builder *builder, const char *folder, const OnnxTensor *tensor, ExternalFile *file) {
    Context *context = builder->context;
    Span *contents = &file->contents;
    if (climbs_out(tensor->location))
        return refuse_outside(builder, tensor);
    folder = folder[0] ? folder : ".";
    const char *path = arena_format(context->arena, "%s/%s", folder, tensor->location);
    char real_folder[PATH_BYTES], real_path[PATH_BYTES];
    int unresolved = file_resolve(folder, real_folder);
    if (!unresolved)
        unresolved = file_resolve(path, real_path);
    if (unresolved) {
        builder_fail(builder, "unreadable-file", "cannot read '%s', which holds the data of tensor '%s': %s", path,
                     tensor->name, strerror(unresolved));
        return diagnose_help(&context->diagnostic, "copy or download that file along with the model");
    }
    size_t length = strcmp(real_folder, "/") ? strlen(real_folder) : 0;
    bool is_blob = is_cached_blob(real_path, real_folder);
    if (!is_inside(real_path, real_folder, length, "/") && !is_blob)
        return refuse_outside(builder, tensor);
    file->name = arena_format(context->arena, "%s", path_name(is_blob ? path : real_path));
    Diagnostic problem;
    if (is_hidden(tensor->location) || is_hidden(file->name)) {
        onnx_refuse_unrelated(&problem, tensor->location, "it is a hidden file");
        builder_fail(builder, problem.code, "%s", problem.message);
        return diagnose_help(&context->diagnostic, "%s", problem.help);
    }
    if (file_map(context->arena, &problem, real_path, contents) != STATUS_OK)
        return builder_fail(builder, problem.code, "%s", problem.message);
    const ForeignFormat *download = failed_download(contents->data, contents->size);
    if (!download)
        return STATUS_OK;
    builder_fail(builder, "foreign-file", "'%s' should hold the data of tensor '%s', but it is %s", tensor->location,
                 tensor->name, download->name);
    return diagnose_help(&context->diagnostic, "%s", download->help);
}

/* Leaves `number` alone if `text` is NULL. */
static bool parse_size(const char *text, size_t *number) {
    if (!text)
        return true;
    size_t digits = strspn(text, "0123456789");
    *number = (size_t)strtoull(text, NULL, 10);
    return digits > 0 && digits < 19 && !text[digits];
}

static void add_file(ExternalData *external, ExternalFile file) {
    Arena *arena = external->files.arena;
    LIST_PUSH(arena, external->opened, arena_copy(arena, &file, sizeof file));
    map_put_string(&external->files, file.location, external->opened.at[external->opened.count - 1]);
}

ExternalData external_data_create(Arena *arena, const char *folder, const ExternalFiles *given) {
    ExternalData external = {.folder = folder, .files.arena = arena};
    for (int i = 0; given && i < given->count; i++)
        add_file(&external, given->at[i]);
    return external;
}

static Status open_file(Builder *builder, ExternalData *external, const OnnxTensor *tensor) {
    if (!external->folder) {
        builder_fail(builder, "unreadable-file",
                     "the data of tensor '%s' is in the file '%s', but the model came from memory", tensor->name,
                     tensor->location);
        return diagnose_help(&builder->context->diagnostic, "pass the model's path, or load its external data first");
    }
    ExternalFile file = {.location = tensor->location};
    TRY(map_file(builder, external->folder, tensor, &file));
    add_file(external, file);
    return STATUS_OK;
}

Status onnx_external_bytes(Builder *builder, ExternalData *external, const OnnxTensor *tensor, size_t size,
                           Span *bytes) {
    size_t offset = 0, length = size;
    if (!tensor->location || !parse_size(tensor->offset, &offset) || !parse_size(tensor->length, &length))
        return builder_fail(builder, "invalid-model",
                            "tensor '%s' has external data, but no valid location, offset and length", tensor->name);
    if (!map_get_string(&external->files, tensor->location))
        TRY(open_file(builder, external, tensor));
    ExternalFile *entry = map_get_string(&external->files, tensor->location);
    const Span *file = &entry->contents;
    length = length ? length : size; /* some writers give 0 for "as long as the tensor" */
    if (offset > file->size || length > file->size - offset)
        return builder_fail(builder, "truncated-file",
                            "'%s' is truncated: it has %zu bytes, and tensor '%s' ends at byte %zu", tensor->location,
                            file->size, tensor->name, offset + length);
    entry->ends_with_tensor |= length == size && offset + length == file->size;
    *bytes = (Span){file->data + offset, length};
    return STATUS_OK;
}
