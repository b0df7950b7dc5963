/* Recovers integer arithmetic: a product of two quantized tensors becomes one of uint8 by int8, which is exact.
 *
 *     sum (x - zx)(w - zw)  =  sum x w  -  zx sum w  -  zw (sum x - terms * zx)
 *
 * With constant weights and zero points, all but the first sum and the last fold away, and the last is only there for
 * weights whose zero point is not 0. */
#include "passes/passes.h"
#include "passes/pipeline.h"

#include "passes/quantized/match.h"
#include "passes/quantized/rules.h"
#include "passes/simplify/simplify.h"

enum { MAX_TERMS = 1 << 15 }; /* so that the sum behind a float result fits int32 */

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

static bool has_long_sums(const Node *node) {
    Sym terms = count_terms(node);
    return !sym_is_const(terms) || terms->value > MAX_TERMS;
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
    if (has_long_sums(product))
        return "its sums may be too long for 32 bits";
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
    if ((is_float ? has_long_sums(node) : result->dtype != DTYPE_I32) || node->operands[0]->dtype != result->dtype ||
        !sym_is_const(product.terms))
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

Status pass_integers(Context *context, Graph *graph) {
    static const Rule rules[] = {{&op_conv, integer_product}, {&op_matmul, integer_product}, {0}};
    TRY(rewrite_graph(context, graph, (const Rule *[]){unsigned_rules, NULL}, NULL));
    return rewrite_graph(context, graph, (const Rule *[]){rules, level_function_rules, requantize_rules, NULL}, NULL);
}
