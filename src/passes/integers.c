/* Recovers integer arithmetic: a product of two quantized tensors becomes one of uint8 by int8, which is exact.
 *
 *     sum (x - zx)(w - zw)  =  sum x w  -  zx sum w  -  zw (sum x - terms * zx)
 *
 * With constant weights and zero points, all but the first sum and the last fold away, and the last is only there for
 * weights whose zero point is not 0. */
#include "passes/pipeline.h"

#include "ops/constant.h"
#include "passes/quantized.h"
#include "passes/simplify.h"

enum {
    MIN_CHANNELS = 8, /* below this, as in a depthwise or a first layer, float32 tiles are the faster */
    MAX_RESCALINGS = 8,
    MAX_TERMS = 1 << 15, /* so that the sum behind a float result fits int32 */
};

typedef struct IntegerProduct {
    const Node *node;
    Quantized left, right;
    ConvAttributes conv;
    Ints summed; /* the axes of the right operand */
    Sym terms;
} IntegerProduct;

static bool is_constant_along(const Value *parameter, const Ints *axes) {
    for (int i = 0; parameter && i < axes->count; i++)
        if (!sym_is(parameter->shape.dims[axes->at[i]], 1))
            return false;
    return true;
}

static bool factors_out(const Quantized *parts, const Ints *axes) {
    return parts->levels && is_constant_along(parts->zero, axes) && is_constant_along(parts->scale, axes);
}

static Ints axes_from(int begin, int end) {
    Ints axes = {0};
    while (begin < end)
        axes.at[axes.count++] = begin++;
    return axes;
}

/* Padding stands for the real number 0, which is the zero point. */
static void pad_with_zero_point(Builder *builder, IntegerProduct *product) {
    Window *window = &product->conv.window;
    if (builder->failed || value_is_number(product->left.zero, 0))
        return;
    Sym none = sym_const(builder->pool, 0);
    int rank = window->kernel.count + 2;
    PadAttributes pad = {.before.rank = rank, .after.rank = rank, .mode = PAD_CONSTANT};
    for (int axis = 0; axis < rank; axis++) {
        bool is_spatial = axis > 0 && axis < rank - 1;
        pad.before.dims[axis] = is_spatial ? window->before.dims[axis - 1] : none;
        pad.after.dims[axis] = is_spatial ? window->after.dims[axis - 1] : none;
    }
    for (int axis = 0; axis < window->kernel.count; axis++)
        window->before.dims[axis] = window->after.dims[axis] = none;
    product->left.levels = build_pad(builder, product->left.levels, product->left.zero, &pad);
}

static Value *multiply(Builder *builder, const IntegerProduct *product, Value *right) {
    return product->node->op == &op_conv ? build_conv(builder, product->left.levels, right, &product->conv)
                                         : build_matmul(builder, product->left.levels, right);
}

/* A value with one element for each column of the right operand, laid along the result's columns. */
static Value *along_columns(Builder *builder, const IntegerProduct *product, Value *value) {
    if (!value || product->node->op != &op_conv)
        return value;
    Shape shape = value->shape;
    shape.dims[0] = value->shape.dims[shape.rank - 1];
    shape.dims[shape.rank - 1] = value->shape.dims[0];
    return build_reshape(builder, value, &shape);
}

/* The sum of the left elements that meet each result, from a product with ones. */
static Value *sum_left(Builder *builder, const IntegerProduct *product) {
    const Value *right = product->right.levels;
    Shape shape = right->shape;
    if (product->node->op != &op_conv || product->conv.groups == 1)
        shape.dims[product->node->op == &op_conv ? 0 : shape.rank - 1] = sym_const(builder->pool, 1);
    return multiply(builder, product, build_broadcast(builder, build_number(builder, right, 1), &shape));
}

static Value *subtract_product(Builder *builder, Value *from, Value *zero, Value *factor) {
    return build_binary(builder, &op_sub, from,
                        build_binary(builder, &op_mul, build_cast(builder, zero, DTYPE_I32), factor));
}

static Value *exact_sums(Builder *builder, const IntegerProduct *product) {
    Value *sums = multiply(builder, product, product->right.levels);
    if (builder->failed)
        return NULL;
    if (!value_is_number(product->left.zero, 0)) {
        Value *columns =
            build_reduce(builder, build_cast(builder, product->right.levels, DTYPE_I32), REDUCE_SUM, &product->summed);
        sums = subtract_product(builder, sums, product->left.zero, along_columns(builder, product, columns));
    }
    if (builder->failed || value_is_number(product->right.zero, 0))
        return sums;
    Value *terms = build_number(builder, sums, (double)product->terms->value);
    Value *centred = subtract_product(builder, sum_left(builder, product), product->left.zero, terms);
    return subtract_product(builder, sums, along_columns(builder, product, product->right.zero), centred);
}

static Sym count_terms(const Node *node) {
    const Shape *right = &node->operands[1]->shape;
    return node->op == &op_conv ? shape_product(right->dims[0]->pool, right, 1, right->rank)
                                : right->dims[right->rank - 2];
}

/* Why a float product of this shape stays float whatever its operands, or NULL. */
static const char *shape_obstacle(const Node *node) {
    const Shape *right = &node->operands[1]->shape;
    Sym terms = count_terms(node);
    if (!sym_is_const(terms) || terms->value > MAX_TERMS)
        return "its sums may be too long for 32 bits";
    if (right->dims[node->op == &op_conv ? 1 : right->rank - 2]->value < MIN_CHANNELS)
        return "with so few input channels in a group, floats are faster";
    return NULL;
}

static bool is_dequantized(const Value *value) {
    while (value->node && value->node->op->kind == OP_MOVEMENT)
        value = value->node->operands[0];
    return value_producer(value, &op_dequantize);
}

const char *integers_obstacle(const Node *product) {
    bool left = is_dequantized(product->operands[0]), right = is_dequantized(product->operands[1]);
    if (!left && !right)
        return NULL;
    if (shape_obstacle(product))
        return shape_obstacle(product);
    if (!left || !right)
        return left ? "its weights are not quantized" : "its input is not quantized";
    return "that takes -O2, float32 results, 8-bit levels, and scales and zero points that do not change along the sum";
}

static Value *integer_product(Builder *builder, const Node *node) {
    const Value *result = node->results[0], *right = node->operands[1];
    int rank = right->shape.rank;
    bool is_conv = node->op == &op_conv, is_float = result->dtype == DTYPE_F32;
    IntegerProduct product = {.node = node, .summed = is_conv ? axes_from(1, rank) : axes_from(rank - 2, rank - 1)};
    product.terms = count_terms(node);
    if ((is_float ? shape_obstacle(node) != NULL : result->dtype != DTYPE_I32) ||
        node->operands[0]->dtype != result->dtype || !sym_is_const(product.terms))
        return NULL;
    product.right = quantized_parts(builder, node->operands[1]);
    if (!factors_out(&product.right, &product.summed))
        return NULL;
    Ints left_summed = axes_from(is_conv ? 0 : rank - 1, rank);
    product.left = quantized_parts(builder, node->operands[0]);
    if (!factors_out(&product.left, &left_summed))
        return NULL;

    product.left = quantized_as(builder, product.left, DTYPE_U8);
    product.right = quantized_as(builder, product.right, DTYPE_I8);
    if (is_conv) {
        product.conv = *(const ConvAttributes *)node->attributes;
        pad_with_zero_point(builder, &product);
    }
    Value *sums = exact_sums(builder, &product);
    if (!is_float)
        return sums;
    Value *scale =
        build_binary(builder, &op_mul, product.left.scale, along_columns(builder, &product, product.right.scale));
    return build_binary(builder, &op_mul, build_cast(builder, sums, DTYPE_F32), scale);
}

/* Whether `node` quantizes or dequantizes 8-bit levels by one ordinary positive scale. */
static bool has_plain_scale(const Node *node, Scalar *scale, Scalar *zero) {
    const Value *origin = node->operands[2];
    return dtype_bits(origin->dtype) == 8 && dtype_is_integer(origin->dtype) && node->operands[1]->dtype == DTYPE_F32 &&
           constant_is_uniform(node->operands[1], scale) && constant_is_uniform(origin, zero) && scale->f > 1e-30 &&
           scale->f < 1e30;
}

static Value *cancel_requantizing(Builder *builder, const Node *node) {
    (void)builder;
    const Node *inner = value_producer(node->operands[0], &op_dequantize);
    Scalar scale, zero, inner_scale, inner_zero;
    bool cancels = inner && has_plain_scale(node, &scale, &zero) && has_plain_scale(inner, &inner_scale, &inner_zero) &&
                   scale.f == inner_scale.f && zero.i == inner_zero.i &&
                   inner->operands[0]->dtype == node->results[0]->dtype;
    return cancels ? inner->operands[0] : NULL;
}

/* Dequantizing keeps order, so a maximum can be taken of the levels, as long as no window is all padding. */
static Value *pool_levels(Builder *builder, const Node *node) {
    const PoolAttributes *pool = node->attributes;
    const Node *inner = sole_producer(node->operands[0], &op_dequantize);
    Scalar scale, zero;
    if (pool->kind != REDUCE_MAX || !inner || !has_plain_scale(inner, &scale, &zero) ||
        shape_static_count(&inner->operands[1]->shape) != 1 || shape_static_count(&inner->operands[2]->shape) != 1)
        return NULL;
    for (int axis = 0; axis < pool->window.kernel.count; axis++)
        if (pool->window.dilations.at[axis] > 1 || inner->results[0]->shape.dims[axis + 1]->low < 1 ||
            sym_max(pool->window.before.dims[axis], pool->window.after.dims[axis])->high >=
                pool->window.kernel.at[axis])
            return NULL;
    return build_ternary(builder, &op_dequantize, build_like(builder, node, inner->operands), inner->operands[1],
                         inner->operands[2]);
}

/* Whether `value` is a sum, rescaled: it has been rounded already, in a way that no specification fixes. */
static bool is_rescaled_sum(const Value *value, int patience) {
    const Node *node = value->node;
    if (!node || !patience || value->constant_depth)
        return false;
    if (node->op->kind == OP_CONTRACTION)
        return true;
    if (node->op == &op_add && value_producer(node->operands[0], &op_dequantize) &&
        value_producer(node->operands[1], &op_dequantize))
        return true;
    bool passes_on = node->op == &op_add || node->op == &op_sub || node->op == &op_mul || node->op == &op_cast ||
                     node->op == &op_min || node->op == &op_max;
    return passes_on && is_rescaled_sum(node->operands[0], patience - 1);
}

/* value * factor, with the factor folded into the scale and the bias that end `value`. */
static Value *scaled(Builder *builder, Value *value, Value *factor) {
    const Node *sum = sole_producer(value, &op_add);
    if (sum && sum->operands[1]->constant_depth && sole_producer(sum->operands[0], &op_mul))
        return build_binary(builder, &op_add, scaled(builder, sum->operands[0], factor),
                            build_binary(builder, &op_mul, sum->operands[1], factor));
    const Node *product = sole_producer(value, &op_mul);
    if (product && product->operands[1]->constant_depth)
        return build_binary(builder, &op_mul, product->operands[0],
                            build_binary(builder, &op_mul, product->operands[1], factor));
    return build_binary(builder, &op_mul, value, factor);
}

/* Requantizing multiplies, as it does in every integer engine. A division would take longer than a shallow product. */
static Value *requantize_by_reciprocal(Builder *builder, const Node *node) {
    Scalar scale, zero;
    Value *input = node->operands[0];
    if (input->dtype != DTYPE_F32 || !has_plain_scale(node, &scale, &zero) || scale.f == 1 ||
        !is_rescaled_sum(input, MAX_RESCALINGS))
        return NULL;
    Value *steps = scaled(builder, input, build_number(builder, input, 1 / scale.f));
    return build_ternary(builder, &op_quantize, steps, build_number(builder, input, 1), node->operands[2]);
}

Status pass_integers(Context *context, Graph *graph) {
    static const Rule rules[] = {
        {&op_conv, integer_product},
        {&op_matmul, integer_product},
        {&op_quantize, cancel_requantizing},
        {&op_quantize, requantize_by_reciprocal},
        {&op_pool, pool_levels},
        {0},
    };
    return rewrite_graph(context, graph, (const Rule *[]){rules, NULL}, NULL);
}
