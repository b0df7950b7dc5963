/* Writes a quantized ONNX model: the source's own bytes, with quantize and dequantize nodes before some inputs. */
#include "tools/quantize/layers.h"

#include "import/onnx/encode.h"

#include <string.h>

static const char microsoft[] = "com.microsoft";

typedef struct Writer {
    Context *context;
    Arena *arena;
    const QuantModel *model;
    Text graph;
    Map layers;      /* the quantized ones, by node */
    Map activations; /* those that a quantized layer reads, by name */
    Map rounded;     /* the names of their rounded copies, by activation */
    Map released;    /* by the name of weights: an int, how many of their uses now read the quantized copy */
    Map named;       /* the new names */
} Writer;

static const char *new_name(Writer *writer, const char *stem, const char *suffix) {
    const char *name = arena_format(writer->arena, "%s_%s", stem, suffix);
    for (int number = 2; map_get_string(&writer->model->uses, name) || map_get_string(&writer->named, name); number++)
        name = arena_format(writer->arena, "%s_%s%d", stem, suffix, number);
    map_put_string(&writer->named, name, name);
    return name;
}

/* Adds `tensor` under a new name, which it returns. */
static const char *add_tensor(Writer *writer, const char *suffix, EncodedTensor tensor) {
    tensor.name = new_name(writer, tensor.name, suffix);
    encode_initializer(&writer->graph, &tensor);
    return tensor.name;
}

/* The lists end with NULL. The caller may add attributes. */
static Text start_node(const Writer *writer, const char *op, const char *const *inputs, const char *const *outputs) {
    Text node = {.arena = writer->arena};
    for (; *inputs; inputs++)
        encode_string(&node, NODE_INPUT, *inputs);
    for (; *outputs; outputs++)
        encode_string(&node, NODE_OUTPUT, *outputs);
    encode_string(&node, NODE_OP, op);
    return node;
}

static void add_node(Writer *writer, const char *op, const char *const *inputs, const char *const *outputs) {
    Text node = start_node(writer, op, inputs, outputs);
    encode_message(&writer->graph, GRAPH_NODE, &node);
}

static const char *round_activation(Writer *writer, const Activation *activation) {
    const char *name = activation->name, *rounded = map_get_pointer(&writer->rounded, activation), *scale, *zero;
    if (rounded)
        return rounded;
    const char *quantized = new_name(writer, name, "quantized");
    if (writer->model->mode == MODE_DYNAMIC) {
        scale = new_name(writer, name, "scale");
        zero = new_name(writer, name, "zero");
        add_node(writer, "DynamicQuantizeLinear", (const char *[]){name, NULL},
                 (const char *[]){quantized, scale, zero, NULL});
    } else {
        const QuantParams *chosen = &activation->params;
        scale = add_tensor(writer, "scale",
                           (EncodedTensor){name, DTYPE_F32, .data = {(const uint8_t *)&chosen->scale, sizeof(float)}});
        zero = add_tensor(writer, "zero", (EncodedTensor){name, DTYPE_U8, .data = {&chosen->zero, 1}});
        add_node(writer, "QuantizeLinear", (const char *[]){name, scale, zero, NULL},
                 (const char *[]){quantized, NULL});
    }
    rounded = new_name(writer, name, "rounded");
    add_node(writer, "DequantizeLinear", (const char *[]){quantized, scale, zero, NULL},
             (const char *[]){rounded, NULL});
    map_put_pointer(&writer->rounded, activation, rounded);
    return rounded;
}

static const char *add_scales(Writer *writer, const QuantLayer *layer) {
    const QuantizedWeights *weights = &layer->weights;
    Span scales = {(const uint8_t *)weights->scales, (size_t)weights->scale_count * sizeof(float)};
    int rank = weights->scale_count > 1 || writer->model->mode == MODE_WEIGHTS_4;
    return add_tensor(writer, "scale",
                      (EncodedTensor){layer->stored->name, DTYPE_F32, rank, &weights->scale_count, scales});
}

static const char *add_weights(Writer *writer, const QuantLayer *layer) {
    const OnnxTensor *stored = layer->stored;
    const int64_t *count = &layer->weights.scale_count;
    Span zeros = {ARENA_ARRAY(writer->arena, uint8_t, *count), (size_t)*count};
    const char *quantized =
        add_tensor(writer, "quantized",
                   (EncodedTensor){stored->name, DTYPE_I8, stored->dims.count, stored->dims.at, layer->weights.values});
    const char *scale = add_scales(writer, layer);
    const char *zero = add_tensor(writer, "zero", (EncodedTensor){stored->name, DTYPE_I8, *count > 1, count, zeros});
    const char *rounded = new_name(writer, stored->name, "rounded");
    Text node = start_node(writer, "DequantizeLinear", (const char *[]){quantized, scale, zero, NULL},
                           (const char *[]){rounded, NULL});
    if (*count > 1)
        encode_int_attribute(&node, "axis", layer->axis);
    encode_message(&writer->graph, GRAPH_NODE, &node);
    return rounded;
}

static void add_nbits(Writer *writer, const QuantLayer *layer) {
    int64_t depth = layer->stored->dims.at[0], outputs = layer->stored->dims.at[1];
    const int64_t dims[] = {outputs, (depth + WEIGHT_BLOCK - 1) / WEIGHT_BLOCK, WEIGHT_BLOCK / 2};
    const char *quantized =
        add_tensor(writer, "quantized",
                   (EncodedTensor){layer->stored->name, DTYPE_U8, COUNT_OF(dims), dims, layer->weights.values});
    const char *scale = add_scales(writer, layer);
    Text node = start_node(writer, "MatMulNBits", (const char *[]){layer->input->name, quantized, scale, NULL},
                           (const char *[]){layer->node->outputs.at[0], NULL});
    encode_string(&node, NODE_NAME, layer->node->name);
    encode_string(&node, NODE_DOMAIN, microsoft);
    encode_int_attribute(&node, "K", depth);
    encode_int_attribute(&node, "N", outputs);
    encode_int_attribute(&node, "bits", 4);
    encode_int_attribute(&node, "block_size", WEIGHT_BLOCK);
    encode_message(&writer->graph, GRAPH_NODE, &node);
}

/* An Add that shares a convolution's input reads the quantized copy too, so that the tensor is stored only as bytes.
 * A transformer's residual stream stays float, because quantizing it costs more than it saves. */
static const char *input_for(Writer *writer, const OnnxNode *node, const QuantLayer *layer, int number) {
    const char *name = node->inputs.at[number];
    if (layer && number == 1)
        return add_weights(writer, layer);
    const Activation *activation = map_get_string(&writer->activations, name);
    bool is_rounded = activation && ((layer && !number) || (activation->feeds_conv && !strcmp(node->op, "Add")));
    return is_rounded ? round_activation(writer, activation) : name;
}

/* Appends the reader's current field as it is. It began at `start`. */
static void copy_field(Text *out, const ProtoReader *reader, const uint8_t *start) {
    text_append(out, (const char *)start, (size_t)(reader->rest.data - start));
}

static void write_node(Writer *writer, const OnnxNode *node, ProtoReader fields) {
    const QuantLayer *layer = map_get_pointer(&writer->layers, node);
    if (layer && writer->model->mode == MODE_WEIGHTS_4) {
        add_nbits(writer, layer);
        return;
    }
    Text message = {.arena = writer->arena};
    for (int i = 0; i < node->inputs.count; i++)
        encode_string(&message, NODE_INPUT, input_for(writer, node, layer, i));
    for (const uint8_t *start = fields.rest.data; proto_next(&fields); start = fields.rest.data)
        if (fields.number != NODE_INPUT)
            copy_field(&message, &fields, start);
    encode_message(&writer->graph, GRAPH_NODE, &message);
}

static bool is_released(const Writer *writer, const char *name) {
    const int *released = map_get_string(&writer->released, name), *uses = map_get_string(&writer->model->uses, name);
    return released && *released == *uses;
}

/* The result is a single file, so external data is copied into it. */
static Status write_initializer(Writer *writer, ExternalData *external, Span message) {
    const OnnxTensor *tensor = onnx_decode_tensor(writer->arena, message);
    if (is_released(writer, tensor->name))
        return STATUS_OK;
    if (!tensor->external) {
        encode_bytes(&writer->graph, GRAPH_INITIALIZER, message);
        return STATUS_OK;
    }
    Builder builder = builder_create(writer->context, region_create(writer->context, NULL));
    Stored stored;
    TRY(onnx_read_tensor(&builder, external, tensor, &stored));
    Span data = {stored.data, (size_t)dtype_bytes(stored.dtype, stored.count)};
    encode_initializer(&writer->graph,
                       &(EncodedTensor){tensor->name, tensor->type, tensor->dims.count, tensor->dims.at, data});
    return STATUS_OK;
}

static Status write_graph(Writer *writer, ProtoReader fields) {
    const OnnxGraph *graph = writer->model->onnx.graph;
    ExternalData external =
        external_data_create(writer->arena, writer->model->source->folder, &writer->model->source->external);
    int nodes = 0, inputs = 0;
    for (const uint8_t *start = fields.rest.data; proto_next(&fields); start = fields.rest.data) {
        if (fields.number == GRAPH_NODE)
            write_node(writer, &graph->nodes.at[nodes++], proto_message(&fields));
        else if (fields.number == GRAPH_INITIALIZER)
            TRY(write_initializer(writer, &external, proto_bytes(&fields)));
        else if (fields.number != GRAPH_INPUT || !is_released(writer, graph->inputs.at[inputs++].name))
            copy_field(&writer->graph, &fields, start);
    }
    return STATUS_OK;
}

static void index_layers(Writer *writer) {
    const QuantModel *model = writer->model;
    for (int i = 0; i < model->layers.count; i++) {
        const QuantLayer *layer = &model->layers.at[i];
        if (layer->stays_float)
            continue;
        map_put_pointer(&writer->layers, layer->node, layer);
        if (model->mode == MODE_STATIC || model->mode == MODE_DYNAMIC)
            map_put_string(&writer->activations, layer->input->name, layer->input);
        const int *before = map_get_string(&writer->released, layer->stored->name);
        map_put_string(&writer->released, layer->stored->name,
                       arena_copy(writer->arena, &(int){before ? *before + 1 : 1}, sizeof(int)));
    }
}

static bool imports_microsoft(const OnnxModel *model) {
    for (int i = 0; i < model->opsets.count; i++)
        if (!strcmp(model->opsets.at[i].domain, microsoft))
            return true;
    return false;
}

Status quant_write_onnx(Context *context, const QuantModel *model, Span *file) {
    Arena *arena = context->arena;
    Map empty = {.arena = arena};
    Writer writer = {context, arena, model, {.arena = arena}, empty, empty, empty, empty, empty};
    index_layers(&writer);
    Text out = {.arena = arena};
    ProtoProblem problem = PROTO_SOUND;
    ProtoReader fields = {.rest = model->source->contents, .problem = &problem};
    Span graph = {0}; /* of several, the last is the one that was read */
    for (const uint8_t *start = fields.rest.data; proto_next(&fields); start = fields.rest.data) {
        if (fields.number == MODEL_GRAPH)
            graph = proto_bytes(&fields);
        else
            copy_field(&out, &fields, start);
    }
    TRY(write_graph(&writer, (ProtoReader){.rest = graph, .problem = &problem}));
    if (model->mode == MODE_WEIGHTS_4 && !imports_microsoft(&model->onnx))
        encode_opset(&out, microsoft, 1);
    if (out.length + writer.graph.length >= INT32_MAX - 16)
        return diagnose(&context->diagnostic, "cannot-quantize",
                        "the result would exceed the 2 GiB that an ONNX file can hold");
    encode_message(&out, MODEL_GRAPH, &writer.graph);
    *file = (Span){(const uint8_t *)out.data, out.length};
    return STATUS_OK;
}
