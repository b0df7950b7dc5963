/* FlexAttention, of ONNX's preview domain: attention whose scores and weights pass through the model's own graphs. */
#include "import/attention.h"
#include "import/onnx/layer.h"

static Value *apply_graph(void *user, Value *x, bool is_weights) {
    Layer *layer = user;
    Builder *builder = layer->builder;
    const char *name = is_weights ? "prob_mod" : "score_mod";
    const OnnxAttribute *attribute = layer_attribute(layer, name, ONNX_GRAPH);
    if (!attribute)
        return x;
    const OnnxGraph *graph = attribute->graph;
    if (graph->inputs.count != 1 || graph->outputs.count != 1)
        return refuse(builder, "invalid-model", "its graph '%s' must have one input and one output", name);
    DType precision = layer_dtype(layer, "softmax_precision", x->dtype);
    const Location *location = builder->location;
    Walk walk = {.at = onnx_graph_start(layer->importer, graph, layer->walk->at.scope)};
    map_put_string(&walk.at.scope->values, graph->inputs.at[0].name, build_cast(builder, x, precision));
    if (builder->failed || onnx_walk(layer->importer, &walk) != STATUS_OK)
        return NULL;
    builder->location = location;
    return numpy_expand(builder, numpy_fit(builder, build_cast(builder, walk.results.at[0], x->dtype), &x->shape, name),
                        &x->shape);
}

static Value *flex_attention(Layer *layer) {
    Builder *builder = layer->builder;
    Value **in = layer->inputs;
    bool edits = layer_has(layer, "score_mod") || layer_has(layer, "prob_mod");
    DType precision = layer_dtype(layer, "softmax_precision", DTYPE_F32) == DTYPE_F64 ? DTYPE_F64 : in[0]->dtype;
    Attention attention = {
        .value = in[2], .scale = layer_float(layer, "scale", 0), .edit = edits ? apply_graph : NULL, .user = layer};
    attention.query = build_cast(builder, in[0], precision);
    attention.key = build_cast(builder, in[1], precision);
    return build_cast(builder, attention_apply(builder, &attention, NULL), in[0]->dtype);
}

static const Operator rows[] = {
    {"FlexAttention", 1, 3, 3, 1, FLOATS, flex_attention, NULL},
};

const OperatorFamily onnx_flex_attention = {"ai.onnx.preview", rows, COUNT_OF(rows)};
