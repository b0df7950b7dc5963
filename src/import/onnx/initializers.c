/* An ONNX model's initializers as named weights. Those of branches and loop bodies count, and those of strings do not.
 */
#include "import/onnx/initializers.h"

#include "import/inputs.h"
#include "import/onnx/tensor.h"
#include "import/weights.h"

typedef struct Initializer {
    const char *name; /* two branches may use one name, so a repeated one gets a number: "w#2" */
    const OnnxTensor **slot;
} Initializer;

typedef struct Finder {
    Map taken;
    LIST(Initializer) found;
} Finder;

/* The decoder has bounded the depth. */
static void find_initializers(Finder *finder, const OnnxGraph *graph) {
    Arena *arena = finder->taken.arena;
    for (int i = 0; i < graph->initializers.count; i++) {
        const OnnxTensor *tensor = graph->initializers.at[i];
        if (!dtype_is_valid(tensor->type) || tensor->type == DTYPE_STRING)
            continue;
        const char *name = tensor->name;
        for (int number = 2; map_get_string(&finder->taken, name); number++)
            name = arena_format(arena, "%s#%d", tensor->name, number);
        map_put_string(&finder->taken, name, name);
        LIST_PUSH(arena, finder->found, (Initializer){name, &graph->initializers.at[i]});
    }
    for (int i = 0; i < graph->nodes.count; i++)
        for (int j = 0; j < graph->nodes.at[i].attributes.count; j++)
            if (graph->nodes.at[i].attributes.at[j].graph)
                find_initializers(finder, graph->nodes.at[i].attributes.at[j].graph);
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
