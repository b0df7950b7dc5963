/* Finds the layers of an ONNX model that can be quantized. */
#include "tools/quantize/layers.h"

#include <string.h>

enum { FIRST_OPSET = 11, PER_AXIS_OPSET = 13 };

static void count_use(Map *uses, const char *name, int more) {
    int *count = map_get_string(uses, name);
    if (!count) {
        count = ARENA_NEW(uses->arena, int);
        map_put_string(uses, name, count);
    }
    *count += more;
}

/* Every name gets an entry, so that new names can avoid them all. */
static void count_uses(Map *uses, const OnnxGraph *graph) {
    for (int i = 0; i < graph->outputs.count; i++)
        count_use(uses, graph->outputs.at[i], 1);
    for (int i = 0; i < graph->inputs.count; i++)
        count_use(uses, graph->inputs.at[i].name, 0);
    for (int i = 0; i < graph->initializers.count; i++)
        count_use(uses, graph->initializers.at[i]->name, 0);
    for (int i = 0; i < graph->nodes.count; i++) {
        const OnnxNode *node = &graph->nodes.at[i];
        for (int j = 0; j < node->inputs.count; j++)
            count_use(uses, node->inputs.at[j], 1);
        for (int j = 0; j < node->outputs.count; j++)
            count_use(uses, node->outputs.at[j], 0);
        for (int j = 0; j < node->attributes.count; j++)
            if (node->attributes.at[j].graph)
                count_uses(uses, node->attributes.at[j].graph);
    }
}

static int64_t integer_attribute(const OnnxNode *node, const char *name, int64_t otherwise) {
    for (int i = 0; i < node->attributes.count; i++)
        if (!strcmp(node->attributes.at[i].name, name))
            return node->attributes.at[i].integer;
    return otherwise;
}

static bool has_many_channels(const OnnxNode *conv, const OnnxTensor *weights) {
    return weights->dims.count > 2 &&
           (double)weights->dims.at[1] * (double)integer_attribute(conv, "group", 1) >= MIN_CONV_CHANNELS;
}

/* The output-channel axis of `weights`, or -1 if the layer does not suit the mode. */
static int output_axis(Mode mode, const OnnxNode *node, const OnnxTensor *weights) {
    if (*node->domain || weights->type != DTYPE_F32 || weights->sparse)
        return -1;
    if (!strcmp(node->op, "Conv"))
        return mode == MODE_STATIC && has_many_channels(node, weights) ? 0 : -1;
    if (weights->dims.count != 2)
        return -1;
    if (!strcmp(node->op, "Gemm") && mode != MODE_WEIGHTS_4)
        return !integer_attribute(node, "transB", 0);
    return strcmp(node->op, "MatMul") ? -1 : 1;
}

static Activation *activation_named(Arena *arena, QuantModel *model, Map *known, const char *name) {
    Activation *activation = map_get_string(known, name);
    if (!activation) {
        activation = ARENA_NEW(arena, Activation);
        activation->name = name;
        map_put_string(known, name, activation);
        LIST_PUSH(arena, model->activations, activation);
    }
    return activation;
}

static Status round_weights(Context *context, const QuantModel *model, ExternalData *external, QuantLayer *layer) {
    Builder builder = builder_create(context, region_create(context, NULL));
    builder.location = location_create(context->arena, onnx_node_label(layer->node), layer->node->op);
    Stored stored;
    TRY(onnx_read_tensor(&builder, external, layer->stored, &stored));
    Weights weights = {stored.data, stored.count, 1, 1};
    if (model->opset >= PER_AXIS_OPSET || model->mode == MODE_WEIGHTS_4) {
        weights.channels = stored.shape.dims[layer->axis]->value;
        weights.run = layer->axis || !stored.count ? 1 : stored.count / weights.channels;
    }
    if (!weights_are_finite(&weights))
        return builder_fail(&builder, "not-finite", "its weights hold a NaN or an infinity, which cannot be quantized");
    layer->weights = model->mode == MODE_WEIGHTS_4 ? quantize_to_int4(context->arena, &weights)
                                                   : quantize_to_int8(context->arena, &weights);
    return STATUS_OK;
}

static Status find_layers(Context *context, QuantModel *model) {
    Arena *arena = context->arena;
    const OnnxGraph *graph = model->onnx.graph;
    Map stored = {.arena = arena}, activations = {.arena = arena};
    ExternalData external = external_data_create(arena, model->source->folder, &model->source->external);
    for (int i = 0; i < graph->initializers.count; i++)
        map_put_string(&stored, graph->initializers.at[i]->name, graph->initializers.at[i]);
    for (int i = 0; i < graph->nodes.count; i++) {
        const OnnxNode *node = &graph->nodes.at[i];
        QuantLayer layer = {onnx_node_label(node), node->op, i, .node = node};
        layer.stored = node->inputs.count > 1 ? map_get_string(&stored, node->inputs.at[1]) : NULL;
        layer.axis = layer.stored ? output_axis(model->mode, node, layer.stored) : -1;
        if (layer.axis < 0 || map_get_string(&stored, node->inputs.at[0]))
            continue;
        layer.input = activation_named(arena, model, &activations, node->inputs.at[0]);
        layer.input->feeds_conv |= !strcmp(node->op, "Conv");
        TRY(round_weights(context, model, &external, &layer));
        LIST_PUSH(arena, model->layers, layer);
    }
    return STATUS_OK;
}

Status quant_read_onnx(Context *context, QuantModel *model) {
    Diagnostic *diagnostic = &context->diagnostic;
    const tenon_source *source = model->source;
    model->uses.arena = context->arena;
    if (source->weights.count) {
        diagnose(diagnostic, "cannot-quantize", "'%s' has replaced weights, and quantizing rewrites the file's own",
                 source->name);
        return diagnose_help(diagnostic, "put them in the ONNX model's initializers, and quantize that");
    }
    TRY(onnx_decode(context, source->contents, source->name, &model->onnx));
    for (int i = 0; i < model->onnx.opsets.count; i++)
        model->opset = *model->onnx.opsets.at[i].domain ? model->opset : model->onnx.opsets.at[i].version;
    if (model->opset < FIRST_OPSET) {
        diagnose(diagnostic, "cannot-quantize", "'%s' has opset %d, which lacks the quantizing operators", source->name,
                 (int)model->opset);
        return diagnose_help(diagnostic, "export it with opset %d or later", PER_AXIS_OPSET);
    }
    count_uses(&model->uses, model->onnx.graph);
    return find_layers(context, model);
}
