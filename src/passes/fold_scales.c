/* Folds a constant scale and shift for each channel, such as a batch norm's, into the weights and the bias of the
 * convolution or matmul before it, and a scale into the convolution after it. The new weights are lazy constants, so
 * none is copied.
 *
 * A scale above 1 stays after its layer, in one FMA with the shifts around it. In the weights it could overflow a
 * partial sum, even to the wrong sign: some images mark missing pixels with the lowest float.
 *
 * A shift before a layer is not folded: (x - mean) W can be small while x W and mean W are large, so their difference
 * would be mostly rounding error. */
#include "ops/constant.h"
#include "passes/analysis/subnormals.h"
#include "passes/coefficients.h"
#include "passes/pipeline.h"

/* Weights that other layers share are left alone, since the artifact would have to hold them twice. So are those whose
 * sums may be exact: nine ones times 1/9 make 1, but nine ninths do not. A matmul's weights of fewer bits would have to
 * become float32. */
static bool can_take_scale(const Builder *builder, const Node *node) {
    return node->operands[1]->uses == 1 && !(node->op == &op_matmul && constant_is_widened(node->operands[1])) &&
           has_inexact_weights(builder->pool, node);
}

/* Whether weights times the scale that `mul` applies stay in range. A dead channel's weights may underflow, unless
 * subnormals matter in `result`. */
static bool keeps_range(const Builder *builder, const Node *contraction, const Node *mul, const Value *result) {
    Magnitudes scale;
    return find_magnitudes(builder->pool, mul->operands[1], &scale) && scale.greatest <= MODERATE_SCALE &&
           scale.greatest >= 1 / MODERATE_SCALE &&
           (scale.least_nonzero >= 1 / MODERATE_SCALE || !subnormals_matter_in(rewrite_state(builder), result)) &&
           !weights_overflow(builder->pool, contraction, scale.greatest);
}

/* A convolution or matmul, and the add of a constant that may follow it. Nothing else uses either. */
typedef struct Layer {
    const Node *contraction;
    Value *bias;
} Layer;

static bool match_layer(const Builder *builder, const Value *value, Layer *layer) {
    const Node *add = sole_producer(value, &op_add);
    layer->bias = add && add->operands[1]->constant_depth ? add->operands[1] : NULL;
    value = layer->bias ? add->operands[0] : value;
    layer->contraction = value_producer(value, &op_conv) ? value->node : value_producer(value, &op_matmul);
    return layer->contraction && value->uses == 1 && can_take_scale(builder, layer->contraction);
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

static Value *build_with_weights(Builder *builder, const Node *contraction, Value *input, Value *weights) {
    return weights && weights->constant_depth ? build_like(builder, contraction, (Value *[]){input, weights}) : NULL;
}

/* After a layer. */

static bool amplifies(const Builder *builder, const Value *scale) {
    Magnitudes found;
    return !find_magnitudes(builder->pool, scale, &found) || found.greatest > 1;
}

/* (x W + b) s = x (W s) + b s, or fma(x W, s, b s) */
static Value *fold_output_scale(Builder *builder, const Node *node) {
    Layer layer;
    Value *scale = node->operands[1];
    if (!match_layer(builder, node->operands[0], &layer) ||
        !is_per_channel(builder, scale, layer.contraction->results[0]))
        return NULL;
    Value *bias = layer.bias ? build_binary(builder, &op_mul, layer.bias, scale) : NULL;
    if (layer.bias && !is_coefficient(builder, bias))
        return NULL;
    if (amplifies(builder, scale))
        return bias ? build_ternary(builder, &op_fma, layer.contraction->results[0], scale, bias) : NULL;
    if (!keeps_range(builder, layer.contraction, node, node->results[0]))
        return NULL;
    Value *weights = layer.contraction->operands[1];
    Value *factors = layer.contraction->op == &op_conv ? build_column(builder, scale, weights->shape.rank) : scale;
    Value *scaled = build_binary(builder, &op_mul, weights, factors);
    Value *contraction = build_with_weights(builder, layer.contraction, layer.contraction->operands[0], scaled);
    return contraction && bias ? build_binary(builder, &op_add, contraction, bias) : contraction;
}

/* (x W) s + t = fma(x W, s, t), and fma(x W, s, b) + t = fma(x W, s, b + t) */
static Value *fuse_scale_and_shift(Builder *builder, const Node *node) {
    const Node *fma = sole_producer(node->operands[0], &op_fma);
    const Node *scaled = fma ? fma : sole_producer(node->operands[0], &op_mul);
    Value *shift = node->operands[1];
    Layer layer;
    if (!scaled || !is_coefficient(builder, scaled->operands[1]) || !is_coefficient(builder, shift) ||
        !match_layer(builder, scaled->operands[0], &layer))
        return NULL;
    shift = fma ? build_merged(builder, &op_add, fma->operands[2], shift) : shift;
    return shift ? build_ternary(builder, &op_fma, scaled->operands[0], scaled->operands[1], shift) : NULL;
}

/* Attention scales its queries after splitting them into heads. */
static Value *scale_before_reshape(Builder *builder, const Node *node) {
    const Node *reshape = sole_producer(node->operands[0], &op_reshape);
    Value *scale = node->operands[1];
    Layer layer;
    if (!reshape || !match_layer(builder, reshape->operands[0], &layer) || shape_static_count(&scale->shape) != 1 ||
        !is_coefficient(builder, scale) || amplifies(builder, scale))
        return NULL;
    Value *source = reshape->operands[0];
    Value *scaled = build_binary(builder, &op_mul, source, build_column(builder, scale, source->shape.rank));
    return build_like(builder, reshape, &scaled);
}

static Value *merge_biases(Builder *builder, const Node *node) {
    Layer layer;
    return match_layer(builder, node->operands[0], &layer) ? merge_coefficients(builder, node) : NULL;
}

/* Before a convolution. */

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

/* (x s) W = x (s W). A mean keeps its scale, which costs its kernel nothing: at a lower precision, the sum of a whole
 * image could overflow float16. */
static Value *fold_input_scale(Builder *builder, const Node *node) {
    const Node *mul = sole_producer(node->operands[0], &op_mul);
    if (!mul || value_producer(mul->operands[0], &op_reduce) ||
        !shape_equal(&mul->operands[0]->shape, &mul->results[0]->shape) ||
        !is_per_channel(builder, mul->operands[1], mul->operands[0]) || !can_take_scale(builder, node) ||
        !keeps_range(builder, node, mul, node->results[0]))
        return NULL;
    return build_with_weights(builder, node, mul->operands[0], build_weighted(builder, node, mul->operands[1]));
}

Status pass_fold_scales(Context *context, Graph *graph) {
    static const Rule rules[] = {
        {&op_mul, fold_output_scale},    {&op_mul, scale_before_reshape}, {&op_add, merge_biases},
        {&op_add, fuse_scale_and_shift}, {&op_conv, fold_input_scale},    {0},
    };
    return rewrite_graph(context, graph, (const Rule *[]){rules, NULL}, subnormals_analyze(context, graph));
}
