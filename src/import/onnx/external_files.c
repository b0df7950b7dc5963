/* The files of external data that an ONNX model names, and whether they are really its own.
 *
 * A model from a stranger may name a key or a database that lies beside it, and so copy it into the artifact. ONNX does
 * not mark its data files, and writers name them freely. But weights are never text, their file ends where a tensor
 * does unless several models share it, and its name usually says what it holds. */
#include "import/onnx/external_files.h"

#include "platform/path.h"
#include "runtime/utf8.h"

#include <string.h>

/* Raw numbers can be printable by chance if the file is shorter or less varied than this. */
enum { LEAST_TEXT_BYTES = 16, LEAST_TEXT_VARIETY = 6 };

typedef LIST(const OnnxTensor *) Tensors;

static void collect_tensor(Arena *arena, const OnnxTensor *tensor, Tensors *found) {
    if (!tensor)
        return;
    if (tensor->external && tensor->location)
        LIST_PUSH(arena, *found, tensor);
    collect_tensor(arena, tensor->values, found);
    collect_tensor(arena, tensor->indices, found);
}

static void collect_graph(Arena *arena, const OnnxGraph *graph, Tensors *found);

static void collect_node(Arena *arena, const OnnxNode *node, Tensors *found) {
    for (int i = 0; i < node->attributes.count; i++) {
        collect_tensor(arena, node->attributes.at[i].tensor, found);
        if (node->attributes.at[i].graph)
            collect_graph(arena, node->attributes.at[i].graph, found);
    }
}

static void collect_graph(Arena *arena, const OnnxGraph *graph, Tensors *found) {
    for (int i = 0; i < graph->initializers.count; i++)
        collect_tensor(arena, graph->initializers.at[i], found);
    for (int i = 0; i < graph->nodes.count; i++)
        collect_node(arena, &graph->nodes.at[i], found);
}

static Tensors external_tensors(Context *context, Span file) {
    Tensors found = {0};
    OnnxModel model;
    if (onnx_decode(context, file, "", &model) != STATUS_OK)
        return found;
    collect_graph(context->arena, model.graph, &found);
    for (int i = 0; i < model.functions.count; i++) {
        collect_node(context->arena, &model.functions.at[i].header, &found);
        collect_graph(context->arena, &model.functions.at[i].body, &found);
    }
    return found;
}

OnnxNames onnx_external_locations(Context *context, Span file) {
    Tensors tensors = external_tensors(context, file);
    Map seen = {.arena = context->arena};
    OnnxNames locations = {0};
    for (int i = 0; i < tensors.count; i++) {
        const char *location = tensors.at[i]->location;
        if (!map_get_string(&seen, location))
            LIST_PUSH(context->arena, locations, location);
        map_put_string(&seen, location, location);
    }
    return locations;
}

Status onnx_open_external(Context *context, Span file, ExternalData *external) {
    Tensors tensors = external_tensors(context, file);
    Region *region = region_create(context, NULL);
    Status status = STATUS_OK;
    for (int i = 0; i < tensors.count; i++) {
        Builder builder = builder_create(context, region);
        if (onnx_read_tensor(&builder, external, tensors.at[i], &(Stored){0}) != STATUS_OK)
            status = STATUS_FAILED;
    }
    return status;
}

static bool is_text(Span file) {
    bool seen[UINT8_MAX + 1] = {0};
    int variety = 0;
    for (size_t at = 0; at < file.size;) {
        char bytes[UTF8_MAX_BYTES + 1] = {0};
        const char *end =
            memcpy(bytes, file.data + at, file.size - at < UTF8_MAX_BYTES ? file.size - at : UTF8_MAX_BYTES);
        int32_t character = utf8_take(&end);
        if (character < ' ' && character != '\t' && character != '\n' && character != '\r')
            return false;
        variety += !seen[file.data[at]];
        seen[file.data[at]] = true;
        at += (size_t)(end - bytes);
    }
    return file.size >= LEAST_TEXT_BYTES && variety >= LEAST_TEXT_VARIETY;
}

static bool has_ending(const char *name, const char *ending) {
    return strlen(name) >= strlen(ending) && !strcmp(name + strlen(name) - strlen(ending), ending);
}

/* Such as model.onnx.data, model.onnx_data_1, weights.pb, fc.bias, onnx__MatMul_12, or model.bin beside model.onnx. */
static bool is_named_as_weights(const char *name, const char *model) {
    static const char *const words[] = {"weight", "bias", "onnx_", "onnx.", "_attr__value"};
    for (int i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(name, words[i]))
            return true;
    model = path_name(model);
    bool shares_stem = !strncmp(name, model, strcspn(model, ".") + 1);
    return has_ending(name, ".data") || (shares_stem && (has_ending(name, ".bin") || has_ending(name, ".pb")));
}

Status onnx_check_external(Diagnostic *diagnostic, const char *model, const ExternalFile *file, bool *is_doubtful) {
    bool is_named = is_named_as_weights(file->name, model);
    *is_doubtful = !is_named || !file->ends_with_tensor;
    if (is_text(file->contents))
        return onnx_refuse_unrelated(diagnostic, file->location, "it is text");
    if (!is_named && !file->ends_with_tensor)
        return onnx_refuse_unrelated(diagnostic, file->location, "the model's tensors are only a part of it");
    return STATUS_OK;
}
