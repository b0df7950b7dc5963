/* Recovers integer arithmetic: a matmul or convolution of two quantized tensors becomes one of uint8 by int8, which is
 * exact.
 *
 *     sum (x - zx)(w - zw)  =  sum x w  -  zx sum w  -  zw (sum x - terms * zx)
 *
 * With constant weights and zero points, all but the first sum and the last fold away, and the last is only there for
 * weights whose zero point is not 0. */
#include "passes/passes.h"
#include "passes/pipeline.h"

#include "passes/coefficients.h"
#include "passes/quantized/match.h"
#include "passes/quantized/rules.h"
#include "passes/simplify/simplify.h"

#include <math.h>

enum { MAX_TERMS = 1 << 15 }; /* so that the sum behind a float result fits int32 */

typedef struct IntegerContraction {
    const Node *node;
    Quantized left, right;
    ConvAttributes conv;
    Ints summed; /* the axes of the right operand */
    Sym terms;
} IntegerContraction;

static bool is_constant_along(const Value *parameter, const Ints *axes) {
    for (int i = 0; parameter && i < axes->count; i++)
        if (!sym_is(parameter->shape.dims[axes->at[i]], 1))
            return false;
    return true;
}

/* Its terms could be 0 times infinity, or infinities of both signs, which a scaled sum would hide. */
static bool is_infinite(const Value *scale) {
    Magnitudes found;
    return scale && find_magnitudes(scale->shape.dims[0]->pool, scale, &found) && !isfinite(found.greatest);
}

static bool factors_out(const Quantized *parts, const Ints *axes) {
    return parts->integers && is_constant_along(parts->zero, axes) && is_constant_along(parts->scale, axes) &&
           !is_infinite(parts->scale);
}

static Ints axes_from(int begin, int end) {
    Ints axes = {0};
    while (begin < end)
        axes.at[axes.count++] = begin++;
    return axes;
}

/* Padding stands for the real number 0, which is the zero point. */
static void pad_with_zero_point(Builder *builder, IntegerContraction *contraction) {
    Window *window = &contraction->conv.window;
    if (builder->failed || value_is_number(contraction->left.zero, 0))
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
    contraction->left.integers = build_pad(builder, contraction->left.integers, contraction->left.zero, &pad);
}

static Value *multiply(Builder *builder, const IntegerContraction *contraction, Value *right) {
    return contraction->node->op == &op_conv
               ? build_conv(builder, contraction->left.integers, right, &contraction->conv)
               : build_matmul(builder, contraction->left.integers, right, false);
}

/* A value with one element for each column of the right operand, laid along the result's columns. */
static Value *along_columns(Builder *builder, const IntegerContraction *contraction, Value *value) {
    if (!value || contraction->node->op != &op_conv)
        return value;
    Shape shape = value->shape;
    shape.dims[0] = value->shape.dims[shape.rank - 1];
    shape.dims[shape.rank - 1] = value->shape.dims[0];
    return build_reshape(builder, value, &shape);
}

/* For each result, the sum of the left elements that it reads. It is computed by multiplying by ones. */
static Value *sum_left(Builder *builder, const IntegerContraction *contraction) {
    const Value *right = contraction->right.integers;
    Shape shape = right->shape;
    if (contraction->node->op != &op_conv || contraction->conv.groups == 1)
        shape.dims[contraction->node->op == &op_conv ? 0 : shape.rank - 1] = sym_const(builder->pool, 1);
    return multiply(builder, contraction, build_broadcast(builder, build_number(builder, right, 1), &shape));
}

static Value *subtract_product(Builder *builder, Value *from, Value *zero, Value *factor) {
    return build_binary(builder, &op_sub, from,
                        build_binary(builder, &op_mul, build_cast(builder, zero, DTYPE_I32), factor));
}

static Value *exact_sums(Builder *builder, const IntegerContraction *contraction) {
    Value *sums = multiply(builder, contraction, contraction->right.integers);
    if (builder->failed)
        return NULL;
    if (!value_is_number(contraction->left.zero, 0)) {
        Value *columns = build_reduce(builder, build_cast(builder, contraction->right.integers, DTYPE_I32), REDUCE_SUM,
                                      &contraction->summed);
        sums = subtract_product(builder, sums, contraction->left.zero, along_columns(builder, contraction, columns));
    }
    if (builder->failed || value_is_number(contraction->right.zero, 0))
        return sums;
    Value *terms = build_number(builder, sums, (double)contraction->terms->value);
    Value *centred = subtract_product(builder, sum_left(builder, contraction), contraction->left.zero, terms);
    return subtract_product(builder, sums, along_columns(builder, contraction, contraction->right.zero), centred);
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

const char *integers_obstacle(const Node *contraction) {
    bool left = is_dequantized(contraction->operands[0]), right = is_dequantized(contraction->operands[1]);
    if (!left && !right)
        return NULL;
    if (has_long_sums(contraction))
        return "its sums may be too long for 32 bits";
    if (!left || !right)
        return left ? "its weights are not quantized" : "its input is not quantized";
    return "that takes -O2, float32 results, 8-bit operands, and scales and zero points that do not change along the "
           "sum";
}

static Value *contract_in_integers(Builder *builder, const Node *node) {
    const Value *result = node->results[0], *right = node->operands[1];
    int rank = right->shape.rank;
    bool is_conv = node->op == &op_conv, is_float = result->dtype == DTYPE_F32;
    IntegerContraction contraction = {.node = node,
                                      .summed = is_conv ? axes_from(1, rank) : axes_from(rank - 2, rank - 1)};
    contraction.terms = count_terms(node);
    if ((is_float ? has_long_sums(node) : result->dtype != DTYPE_I32) || node->operands[0]->dtype != result->dtype ||
        !sym_is_const(contraction.terms))
        return NULL;
    contraction.right = quantized_parts(builder, node->operands[1]);
    if (!factors_out(&contraction.right, &contraction.summed))
        return NULL;
    Ints left_summed = axes_from(is_conv ? 0 : rank - 1, rank);
    contraction.left = quantized_parts(builder, node->operands[0]);
    if (!factors_out(&contraction.left, &left_summed))
        return NULL;

    contraction.left = quantized_as(builder, contraction.left, DTYPE_U8);
    contraction.right = quantized_as(builder, contraction.right, DTYPE_I8);
    if (is_conv) {
        contraction.conv = *(const ConvAttributes *)node->attributes;
        pad_with_zero_point(builder, &contraction);
    }
    Value *sums = exact_sums(builder, &contraction);
    if (!is_float)
        return sums;
    Value *scale = build_binary(builder, &op_mul, contraction.left.scale,
                                along_columns(builder, &contraction, contraction.right.scale));
    return build_binary(builder, &op_mul, build_cast(builder, sums, DTYPE_F32), scale);
}

Status pass_integers(Context *context, Graph *graph) {
    static const Rule rules[] = {{&op_conv, contract_in_integers}, {&op_matmul, contract_in_integers}, {0}};
    TRY(rewrite_graph(context, graph, (const Rule *[]){unsigned_rules, NULL}, NULL));
    return rewrite_graph(context, graph, (const Rule *[]){rules, lookup_table_rules, requantize_rules, NULL}, NULL);
}
