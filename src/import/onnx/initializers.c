/* An ONNX model's initializers as named weights. Those of branches and loop bodies count, and those of strings do not.
 */
#include "import/onnx/initializers.h"

#include "import/inputs.h"
#include "import/onnx/tensor.h"
#include "import/weights.h"

#include <string.h>

typedef struct Initializer {
    const char *name; /* two branches may use one name, so a repeated one gets a number: "w#2" */
    const OnnxTensor **slot;
} Initializer;

typedef struct Finder {
    Map taken;
    bool takes_constants;
    LIST(Initializer) found;
} Finder;

static void add_initializer(Finder *finder, const char *stem, const OnnxTensor **slot) {
    Arena *arena = finder->taken.arena;
    if (!dtype_is_valid((*slot)->type) || (*slot)->type == DTYPE_STRING)
        return;
    const char *name = stem;
    for (int number = 2; map_get_string(&finder->taken, name); number++)
        name = arena_format(arena, "%s#%d", stem, number);
    map_put_string(&finder->taken, name, name);
    LIST_PUSH(arena, finder->found, (Initializer){name, slot});
}

/* Scalars and int64 vectors are settings, such as bounds, shapes and axes. */
static bool holds_weight(const OnnxNode *node, const OnnxTensor *tensor) {
    return !strcmp(node->op, "Constant") && !*node->domain && node->outputs.count == 1 && tensor &&
           tensor->dims.count && (tensor->dims.count > 1 || tensor->type != DTYPE_I64);
}

/* The decoder has bounded the depth. */
static void search_graph(Finder *finder, const OnnxGraph *graph) {
    for (int i = 0; i < graph->initializers.count; i++)
        add_initializer(finder, graph->initializers.at[i]->name, &graph->initializers.at[i]);
    for (int i = 0; i < graph->nodes.count; i++) {
        const OnnxNode *node = &graph->nodes.at[i];
        for (int j = 0; j < node->attributes.count; j++) {
            OnnxAttribute *attribute = &node->attributes.at[j];
            if (attribute->graph)
                search_graph(finder, attribute->graph);
            else if (finder->takes_constants && holds_weight(node, attribute->tensor))
                add_initializer(finder, node->outputs.at[0], &attribute->tensor);
        }
    }
}

/* Some exporters write no initializers, and put every weight in a Constant node. */
static void find_initializers(Finder *finder, const OnnxGraph *graph) {
    finder->takes_constants = !graph->initializers.count;
    search_graph(finder, graph);
}

Status import_onnx_weights(Context *context, Span file, const ImportOptions *options, NamedWeights *weights) {
    Arena *arena = context->arena;
    OnnxModel model;
    TRY(onnx_decode(context, file, options->name, &model));
    Finder finder = {.taken.arena = arena};
    find_initializers(&finder, model.graph);
    Builder builder = builder_create(context, NULL);
    ExternalData external = external_data_create(arena, options->folder, &options->external);
    for (int i = 0; i < finder.found.count; i++) {
        const char *name = finder.found.at[i].name;
        const OnnxTensor *tensor = *finder.found.at[i].slot;
        if (inputs_given_shape(options, name) || inputs_given_constant(options, name))
            continue;
        builder.location = location_create(arena, name, "Initializer");
        Stored stored;
        TRY(onnx_read_tensor(&builder, &external, tensor, &stored));
        Ints dims = {tensor->dims.count, {0}};
        for (int axis = 0; axis < dims.count; axis++)
            dims.at[axis] = tensor->dims.at[axis];
        named_weights_add(arena, weights, name, stored.dtype, &dims, stored.data);
    }
    return STATUS_OK;
}

void onnx_replace_initializers(Arena *arena, OnnxGraph *graph, const ImportOptions *options) {
    Finder finder = {.taken.arena = arena};
    if (options->replacements.count)
        find_initializers(&finder, graph);
    for (int i = 0; i < finder.found.count; i++) {
        const uint8_t *data = map_get_string(&options->replacements, finder.found.at[i].name);
        const OnnxTensor *old = *finder.found.at[i].slot;
        if (!data)
            continue;
        int64_t count = 1;
        for (int axis = 0; axis < old->dims.count; axis++)
            count *= old->dims.at[axis];
        OnnxTensor tensor = {old->name, old->type, old->dims,
                             .raw = {data, (size_t)dtype_bytes((DType)old->type, count)}};
        *finder.found.at[i].slot = arena_copy(arena, &tensor, sizeof tensor);
    }
}
