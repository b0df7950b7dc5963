/* Quantizes a model of any format on its IR, and writes it as IR text. Each write imports the model anew, and knows a
 * layer by its place among the candidates. */
#include "driver/pipeline.h"
#include "ir/text/text.h"
#include "layers/broadcasting.h"
#include "layers/low_precision.h"
#include "ops/constant.h"
#include "passes/pipeline.h"
#include "passes/rewrite.h"
#include "tools/quantize/layers.h"

#include <string.h>

/* A smaller table holds positions or kinds, and saves little. */
enum { MIN_TABLE = 1 << 16 };

typedef LIST(const Node *) Nodes;

static bool rounds_activations(Mode mode) {
    return mode == MODE_STATIC || mode == MODE_DYNAMIC;
}

static Value *weights_of(const Node *node) {
    return node->operands[node->op != &op_gather];
}

/* The weights as a matrix that has a row for each output channel. */
static Shape rows_of(Pool *pool, const Node *node) {
    const Shape *shape = &weights_of(node)->shape;
    if (node->op == &op_matmul)
        return (Shape){2, {shape->dims[shape->rank - 1], shape->dims[shape->rank - 2]}};
    return (Shape){2, {shape->dims[0], shape_product(pool, shape, 1, shape->rank)}};
}

static bool is_candidate(Pool *pool, Mode mode, const Node *node) {
    if (node->op != &op_matmul && node->op != &op_conv && node->op != &op_gather)
        return false;
    const Value *weights = weights_of(node);
    int64_t count = shape_static_count(&weights->shape);
    if (!weights->constant_depth || node->results[0]->constant_depth || weights->dtype != DTYPE_F32 || count <= 0 ||
        !dtype_is_float(constant_main_source(weights)->dtype))
        return false;
    Shape rows = rows_of(pool, node);
    if (node->op == &op_matmul)
        return shape_static_count(&rows) == count;
    if (node->op == &op_conv)
        return mode == MODE_STATIC &&
               weights->shape.dims[1]->value * ((const ConvAttributes *)node->attributes)->groups >= MIN_CONV_CHANNELS;
    return !rounds_activations(mode) && weights->shape.rank == 2 && count >= MIN_TABLE &&
           !((const AxisAttributes *)node->attributes)->axis;
}

static Status import_candidates(Context *context, const QuantModel *model, Graph **graph, Nodes *nodes) {
    tenon_options options = *model->options;
    options.output_values.count = 0;
    options.warning = NULL;
    TRY(pipeline_import(context, model->source, &options, &(ImportNeeds){0}, graph));
    TRY(pass_dead_code(context, *graph));
    FOR_EACH_NODE (node, (*graph)->body)
        if (is_candidate(context->pool, model->mode, node))
            LIST_PUSH(context->arena, *nodes, node);
    return STATUS_OK;
}

/* A tensor is one activation in whatever layouts it is read. */
static Value *before_transposes(Value *value) {
    for (const Node *transpose; (transpose = value_producer(value, &op_transpose));)
        value = transpose->operands[0];
    return value;
}

static Value *transposed(Builder *builder, Value *matrix) {
    return build_transpose(builder, matrix, &(Ints){2, {1, 0}});
}

static Status round_weights(Context *context, Mode mode, const Node *node, QuantizedWeights *rounded) {
    Builder builder = builder_create(context, region_create(context, NULL));
    builder.location = node->location;
    Shape shape = rows_of(context->pool, node), columns = {2, {shape.dims[1], shape.dims[0]}};
    Value *rows = node->op == &op_matmul ? transposed(&builder, build_reshape(&builder, weights_of(node), &columns))
                                         : weights_of(node);
    TRY(builder_status(&builder));
    Weights weights = {constant_data(context->pool, rows), shape_static_count(&shape), shape.dims[0]->value,
                       shape.dims[1]->value};
    if (!weights_are_finite(&weights))
        return builder_fail(&builder, "not-finite", "its weights hold a NaN or an infinity, which cannot be quantized");
    *rounded = (mode == MODE_WEIGHTS_4 ? quantize_to_int4 : quantize_to_int8)(context->arena, &weights);
    return STATUS_OK;
}

Status quant_read_ir(Context *context, QuantModel *model) {
    Arena *arena = context->arena;
    Graph *graph;
    Nodes nodes = {0};
    TRY(import_candidates(context, model, &graph, &nodes));
    Map activations = {.arena = arena};
    Activation *unobserved = ARENA_NEW(arena, Activation);
    for (int i = 0; i < nodes.count; i++) {
        const Node *node = nodes.at[i];
        const Value *input = before_transposes(node->operands[0]);
        QuantLayer layer = {node->location->layer, node->location->op, i, .input = unobserved};
        if (rounds_activations(model->mode) && !(layer.input = map_get_pointer(&activations, input))) {
            layer.input = ARENA_NEW(arena, Activation);
            layer.input->name = arena_format(arena, "input %d, of %s", model->activations.count, layer.name);
            map_put_pointer(&activations, input, layer.input);
            LIST_PUSH(arena, model->activations, layer.input);
        }
        layer.input->feeds_conv |= node->op == &op_conv;
        TRY(round_weights(context, model->mode, node, &layer.weights));
        LIST_PUSH(arena, model->layers, layer);
    }
    return STATUS_OK;
}

static Status import_again(Context *context, const QuantModel *model, Graph **graph, Nodes *nodes) {
    TRY(import_candidates(context, model, graph, nodes));
    if (nodes->count == model->layers.count)
        return STATUS_OK;
    return diagnose(&context->diagnostic, "cannot-quantize", "'%s' changed while it was read", model->source->name);
}

static Span print(Context *context, const Graph *graph) {
    Text text = {.arena = context->arena};
    graph_print(&text, graph, PRINT_COMPLETE);
    return (Span){(const uint8_t *)text.data, text.length};
}

Status quant_write_observed_ir(Context *context, const QuantModel *model, Span *file) {
    Graph *graph;
    Nodes nodes = {0};
    TRY(import_again(context, model, &graph, &nodes));
    Map added = {.arena = context->arena};
    for (int i = 0; i < nodes.count; i++) {
        const QuantLayer *layer = &model->layers.at[i];
        if (!layer->input->name || map_get_pointer(&added, layer->input))
            continue;
        map_put_pointer(&added, layer->input, layer);
        graph_add_output(context, graph, layer->input->name, before_transposes(nodes.at[layer->number]->operands[0]));
    }
    *file = print(context, graph);
    return STATUS_OK;
}

typedef struct Writer {
    Mode mode;
    Map layers;  /* the quantized ones, by node */
    Map addends; /* by node: the Activation of each of an add's operands, or NULL */
    Map rows;    /* Rows by their integers, so that tied weights are stored once */
} Writer;

typedef struct Rows {
    const QuantizedWeights *weights;
    Value *value;
} Rows;

static Value *dequantize_blocks(Builder *builder, const QuantizedWeights *weights, const Shape *shape) {
    Pool *pool = builder->pool;
    Sym blocks = sym_const(pool, weights->scale_count / shape->dims[0]->value);
    Shape each = {3, {shape->dims[0], blocks, sym_const(pool, 1)}};
    Shape blocked = {3, {shape->dims[0], blocks, sym_const(pool, WEIGHT_BLOCK)}};
    Value *x = build_cast(builder, build_constant(builder, DTYPE_U4, &blocked, weights->values.data), DTYPE_F32);
    x = broadcast_with_number(builder, &op_sub, x, 8);
    x = build_binary(builder, &op_mul, x, build_constant(builder, DTYPE_F32, &each, weights->scales));
    x = build_reshape(builder, x, &(Shape){2, {shape->dims[0], sym_times(blocks, WEIGHT_BLOCK)}});
    return build_slice_axis(builder, x, 1, sym_const(pool, 0), shape->dims[1]);
}

static Value *dequantize_channels(Builder *builder, const QuantizedWeights *weights, const Shape *shape) {
    Shape each = *shape;
    for (int axis = 1; axis < each.rank; axis++)
        each.dims[axis] = sym_const(builder->pool, 1);
    return build_ternary(builder, &op_dequantize, build_constant(builder, DTYPE_I8, shape, weights->values.data),
                         build_constant(builder, DTYPE_F32, &each, weights->scales),
                         build_scalar(builder, DTYPE_I8, each.rank, (Scalar){0}));
}

static Value *dequantize_rows(Builder *builder, const QuantizedWeights *weights, const Shape *shape) {
    Writer *writer = rewrite_state(builder);
    const Rows *known = map_get(&writer->rows, weights->values.data, weights->values.size);
    if (known && known->value && shape_equal(&known->value->shape, shape) &&
        !memcmp(known->weights->scales, weights->scales, (size_t)weights->scale_count * sizeof(float)))
        return known->value;
    Rows rows = {weights,
                 (writer->mode == MODE_WEIGHTS_4 ? dequantize_blocks : dequantize_channels)(builder, weights, shape)};
    map_put(&writer->rows, weights->values.data, weights->values.size,
            arena_copy(builder->context->arena, &rows, sizeof rows));
    return rows.value;
}

static Value *round_activation(Builder *builder, Value *x, const Activation *activation) {
    const Node *transpose = value_producer(x, &op_transpose);
    if (!activation || !activation->name)
        return x;
    if (transpose)
        return build_like(builder, transpose,
                          (Value *[]){round_activation(builder, transpose->operands[0], activation)});
    if (((const Writer *)rewrite_state(builder))->mode == MODE_DYNAMIC)
        return low_precision_round(builder, x);
    Value *scale = build_number(builder, x, activation->params.scale);
    Value *zero = build_scalar(builder, DTYPE_U8, x->shape.rank, (Scalar){.u = activation->params.zero});
    return build_ternary(builder, &op_dequantize, build_ternary(builder, &op_quantize, x, scale, zero), scale, zero);
}

static Value *quantize_layer(Builder *builder, const Node *node) {
    const QuantLayer *layer = map_get_pointer(&((const Writer *)rewrite_state(builder))->layers, node);
    if (!layer)
        return NULL;
    const Shape *shape = &weights_of(node)->shape;
    Shape rows = node->op == &op_matmul ? rows_of(builder->pool, node) : *shape;
    Value *weights = dequantize_rows(builder, &layer->weights, &rows);
    if (node->op == &op_gather)
        return build_like(builder, node, (Value *[]){weights, node->operands[1]});
    weights = node->op == &op_matmul ? build_reshape(builder, transposed(builder, weights), shape) : weights;
    return build_like(builder, node, (Value *[]){round_activation(builder, node->operands[0], layer->input), weights});
}

static Value *quantize_addends(Builder *builder, const Node *node) {
    const Activation *const *addends = map_get_pointer(&((const Writer *)rewrite_state(builder))->addends, node);
    if (!addends)
        return NULL;
    Value *left = round_activation(builder, node->operands[0], addends[0]);
    return build_like(builder, node, (Value *[]){left, round_activation(builder, node->operands[1], addends[1])});
}

/* An add that shares a convolution's input reads the quantized copy too, so that the tensor is stored only as bytes. */
static void find_addends(Arena *arena, const Graph *graph, const Map *activations, Map *addends) {
    FOR_EACH_NODE (node, graph->body) {
        const Activation *found[2] = {0};
        for (int i = 0; i < COUNT_OF(found) && node->op == &op_add; i++)
            found[i] = map_get_pointer(activations, before_transposes(node->operands[i]));
        if (found[0] || found[1])
            map_put_pointer(addends, node, arena_copy(arena, (const void *)found, sizeof found));
    }
}

Status quant_write_ir(Context *context, const QuantModel *model, Span *file) {
    static const Rule rules[] = {{&op_add, quantize_addends}, {NULL, quantize_layer}, {0}};
    Graph *graph;
    Nodes nodes = {0};
    TRY(import_again(context, model, &graph, &nodes));
    Map empty = {.arena = context->arena}, activations = empty;
    Writer writer = {model->mode, empty, empty, empty};
    for (int i = 0; i < nodes.count; i++) {
        const QuantLayer *layer = &model->layers.at[i];
        const Node *node = nodes.at[layer->number];
        if (layer->stays_float)
            continue;
        map_put_pointer(&writer.layers, node, layer);
        if (layer->input->feeds_conv)
            map_put_pointer(&activations, before_transposes(node->operands[0]), layer->input);
    }
    find_addends(context->arena, graph, &activations, &writer.addends);
    TRY(rewrite_graph(context, graph, (const Rule *[]){rules, NULL}, &writer));
    *file = print(context, graph);
    return STATUS_OK;
}
