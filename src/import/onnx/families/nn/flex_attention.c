/* FlexAttention, of ONNX's preview domain: attention whose scores and weights pass through the model's own graphs. */
#include "import/onnx/layer.h"
#include "layers/sequence/attention.h"

static Value *apply_graph(void *user, Value *x, bool is_weights) {
    Layer *layer = user;
    Builder *builder = layer->builder;
    const char *name = is_weights ? "prob_mod" : "score_mod";
    if (!layer_has(layer, name))
        return x;
    const OnnxGraph *graph = layer_graph(layer, name, 1, 1);
    Value *input = build_cast(builder, x, layer_dtype(layer, "softmax_precision", x->dtype));
    Value *const *results = layer_walk_graph(layer, graph, &input, NULL);
    Value *result = results ? broadcast_fit(builder, build_cast(builder, results[0], x->dtype), &x->shape, name) : NULL;
    return broadcast_expand(builder, result, &x->shape);
}

static Value *flex_attention(Layer *layer) {
    Builder *builder = layer->builder;
    Value **in = layer->inputs;
    bool edits = layer_has(layer, "score_mod") || layer_has(layer, "prob_mod");
    DType precision = layer_dtype(layer, "softmax_precision", DTYPE_F32) == DTYPE_F64 ? DTYPE_F64 : in[0]->dtype;
    Attention attention = {.value = in[2],
                           .scale = attribute_float(&layer->attributes, "scale", 0),
                           .edit = edits ? apply_graph : NULL,
                           .user = layer};
    attention.query = build_cast(builder, in[0], precision);
    attention.key = build_cast(builder, in[1], precision);
    return build_cast(builder, attention_apply(builder, &attention, NULL), in[0]->dtype);
}

static const Operator rows[] = {
    {"FlexAttention", 1, 3, 3, 1, FLOATS, flex_attention, NULL},
};

const OperatorFamily onnx_flex_attention = {"ai.onnx.preview", rows, COUNT_OF(rows)};
