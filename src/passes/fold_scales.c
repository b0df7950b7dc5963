/* Folds a constant scale and shift for each channel, such as a batch norm's, into the weights and the bias of the
 * convolution or matrix product beside it. The new weights are lazy constants, so none is copied. */
#include "ops/constant.h"
#include "passes/coefficients.h"
#include "passes/pipeline.h"

/* Weights that other layers share are left alone, since the artifact would have to hold them twice. */
static bool owns_weights(const Node *node) {
    const Value *weights = node->operands[1];
    return weights->constant_depth && weights->uses == 1 && node->results[0]->dtype == DTYPE_F32;
}

/* A convolution or matrix product, and the add of a constant that may follow it. Nothing else uses either. */
typedef struct Layer {
    const Node *product;
    Value *bias;
} Layer;

static bool match_layer(const Value *value, Layer *layer) {
    const Node *add = sole_producer(value, &op_add);
    layer->bias = add && add->operands[1]->constant_depth ? add->operands[1] : NULL;
    value = layer->bias ? add->operands[0] : value;
    layer->product = value_producer(value, &op_conv) ? value->node : value_producer(value, &op_matmul);
    return layer->product && value->uses == 1 && owns_weights(layer->product);
}

/* Whether `coefficient` has one element, or one for each channel of `value`. */
static bool is_per_channel(const Builder *builder, const Value *coefficient, const Value *value) {
    int last = coefficient->shape.rank - 1;
    Sym channels = coefficient->shape.dims[last];
    return sym_is(shape_product(builder->pool, &coefficient->shape, 0, last), 1) &&
           (sym_is(channels, 1) || channels == value->shape.dims[last]) && is_coefficient(builder, coefficient);
}

/* `value` with the given rank, its elements along the first axis. */
static Value *build_column(Builder *builder, Value *value, int rank) {
    Shape shape = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        shape.dims[axis] = axis ? sym_const(builder->pool, 1) : shape_count(builder->pool, &value->shape);
    return build_reshape(builder, value, &shape);
}

static Value *build_with_weights(Builder *builder, const Node *product, Value *input, Value *weights) {
    return weights && weights->constant_depth ? build_like(builder, product, (Value *[]){input, weights}) : NULL;
}

/* After a layer. */

/* (x W + b) s = x (W s) + b s */
static Value *fold_output_scale(Builder *builder, const Node *node) {
    Layer layer;
    Value *scale = node->operands[1];
    if (!match_layer(node->operands[0], &layer) || !is_per_channel(builder, scale, layer.product->results[0]))
        return NULL;
    Value *weights = layer.product->operands[1];
    Value *factors = layer.product->op == &op_conv ? build_column(builder, scale, weights->shape.rank) : scale;
    Value *scaled = build_binary(builder, &op_mul, weights, factors);
    Value *product = build_with_weights(builder, layer.product, layer.product->operands[0], scaled);
    if (!product || !layer.bias)
        return product;
    Value *bias = build_binary(builder, &op_mul, layer.bias, scale);
    return is_coefficient(builder, bias) ? build_binary(builder, &op_add, product, bias) : NULL;
}

/* Attention scales its queries after splitting them into heads. */
static Value *scale_before_reshape(Builder *builder, const Node *node) {
    const Node *reshape = sole_producer(node->operands[0], &op_reshape);
    Value *scale = node->operands[1];
    Layer layer;
    if (!reshape || !match_layer(reshape->operands[0], &layer) || shape_static_count(&scale->shape) != 1 ||
        !is_coefficient(builder, scale))
        return NULL;
    Value *source = reshape->operands[0];
    Value *scaled = build_binary(builder, &op_mul, source, build_column(builder, scale, source->shape.rank));
    return build_like(builder, reshape, &scaled);
}

static Value *merge_biases(Builder *builder, const Node *node) {
    Layer layer;
    return match_layer(node->operands[0], &layer) ? merge_coefficients(builder, node) : NULL;
}

/* Before a convolution. */

/* The op `op` that applies a coefficient to each channel of the convolution's input, or NULL. */
static const Node *match_input_coefficient(const Builder *builder, const Node *conv, const OpDef *op) {
    const Node *node = sole_producer(conv->operands[0], op);
    bool matches = node && owns_weights(conv) && shape_equal(&node->operands[0]->shape, &node->results[0]->shape) &&
                   is_per_channel(builder, node->operands[1], node->operands[0]);
    return matches ? node : NULL;
}

/* Each weight times the coefficient of the input channel that it reads. */
static Value *build_weighted(Builder *builder, const Node *conv, Value *coefficient) {
    Value *weights = conv->operands[1];
    if (shape_static_count(&coefficient->shape) == 1)
        return build_binary(builder, &op_mul, weights, coefficient);
    int64_t groups = ((const ConvAttributes *)conv->attributes)->groups;
    int64_t outputs = weights->shape.dims[0]->value, inputs = weights->shape.dims[1]->value;
    int64_t taps = shape_product(builder->pool, &weights->shape, 2, weights->shape.rank)->value;
    Shape by_input = shape_from_ints(builder->pool, (int64_t[]){groups, 1, inputs, 1}, 4);
    Shape grouped = shape_from_ints(builder->pool, (int64_t[]){groups, outputs / groups, inputs, taps}, 4);
    Value *factors = build_reshape(builder, coefficient, &by_input);
    Value *weighted = build_binary(builder, &op_mul, build_reshape(builder, weights, &grouped), factors);
    return build_reshape(builder, weighted, &weights->shape);
}

/* (x s) W = x (s W) */
static Value *fold_input_scale(Builder *builder, const Node *node) {
    const Node *mul = match_input_coefficient(builder, node, &op_mul);
    if (!mul)
        return NULL;
    return build_with_weights(builder, node, mul->operands[0], build_weighted(builder, node, mul->operands[1]));
}

/* The sum of each filter in `weights`, as a bias. It reads one filter at a time. */
static Value *build_filter_sums(Builder *builder, const Value *weights) {
    Arena *arena = builder->context->arena;
    Shape shape = weights->shape;
    int64_t outputs = shape.dims[0]->value, size = shape_product(builder->pool, &shape, 1, shape.rank)->value;
    float *filter = ARENA_ARRAY(arena, float, size), *sums = ARENA_ARRAY(arena, float, outputs);
    Tabulation table = constant_tabulation(builder->pool, weights);
    for (int64_t output = 0; output < outputs; output++) {
        double sum = 0;
        tabulate(&table, output * size, (output + 1) * size, filter);
        for (int64_t i = 0; i < size; i++)
            sum += filter[i];
        sums[output] = (float)sum;
    }
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = sym_const(builder->pool, axis == shape.rank - 1 ? outputs : 1);
    return build_constant(builder, DTYPE_F32, &shape, sums);
}

static bool is_padded(const Window *window) {
    for (int axis = 0; axis < window->kernel.count; axis++)
        if (!sym_is(window->before.dims[axis], 0) || !sym_is(window->after.dims[axis], 0))
            return true;
    return false;
}

/* (x + t) W = x W + t W, but for the padding, which is not shifted. */
static Value *fold_input_shift(Builder *builder, const Node *node) {
    const Node *add = match_input_coefficient(builder, node, &op_add);
    if (!add || is_padded(&((const ConvAttributes *)node->attributes)->window))
        return NULL;
    const Value *weighted = build_weighted(builder, node, add->operands[1]);
    Value *bias = weighted && weighted->constant_depth ? build_filter_sums(builder, weighted) : NULL;
    if (!is_coefficient(builder, bias))
        return NULL;
    return build_binary(builder, &op_add, build_with_weights(builder, node, add->operands[0], node->operands[1]), bias);
}

Status pass_fold_scales(Context *context, Graph *graph) {
    static const Rule rules[] = {
        {&op_mul, fold_output_scale}, {&op_mul, scale_before_reshape}, {&op_add, merge_biases},
        {&op_conv, fold_input_scale}, {&op_conv, fold_input_shift},    {0},
    };
    return rewrite_graph(context, graph, (const Rule *[]){rules, NULL}, NULL);
}
