/* Rewrites of `quantize` that simplify the arithmetic between one quantized tensor and the next. */
#include "ops/constant.h"
#include "passes/coefficients.h"
#include "passes/quantized/match.h"
#include "passes/quantized/rules.h"

#include <float.h>
#include <math.h>

enum {
    MAX_RESCALINGS = 16,
    MAX_TERMS = 4,
    MAX_BOUND_DEPTH = 8,
    MAX_FOLDED_RATIO = 256, /* of scales; beyond it, the rounding of a folded zero point could show in the result */
};

bool has_plain_scale(const Node *node, Scalar *scale, Scalar *zero) {
    const Value *origin = node->operands[2];
    return dtype_is_bytes(origin->dtype) && node->operands[1]->dtype == DTYPE_F32 &&
           constant_is_uniform(node->operands[1], scale) && constant_is_uniform(origin, zero) && scale->f > 1e-30 &&
           scale->f < 1e30;
}

/* The int8 kernels take unsigned activations, so an int8 tensor that is only dequantized is made uint8. */
static Value *make_unsigned(Builder *builder, const Node *node) {
    const Node *inner = value_producer(node->operands[0], &op_quantize);
    if (!inner || inner->results[0]->dtype != DTYPE_I8 || inner->results[0]->constant_depth)
        return NULL;
    Value *integers = build_ternary(builder, &op_quantize, inner->operands[0], inner->operands[1],
                                    shift_signedness(builder, inner->operands[2], DTYPE_U8));
    return build_ternary(builder, &op_dequantize, integers, node->operands[1],
                         shift_signedness(builder, node->operands[2], DTYPE_U8));
}

const Rule unsigned_rules[] = {{&op_dequantize, make_unsigned}, {0}};

static Value *cancel_requantizing(Builder *builder, const Node *node) {
    (void)builder;
    const Node *inner = value_producer(node->operands[0], &op_dequantize);
    Scalar scale, zero, inner_scale, inner_zero;
    bool cancels = inner && has_plain_scale(node, &scale, &zero) && has_plain_scale(inner, &inner_scale, &inner_zero) &&
                   scale.f == inner_scale.f && zero.i == inner_zero.i &&
                   inner->operands[0]->dtype == node->results[0]->dtype;
    return cancels ? inner->operands[0] : NULL;
}

static Value *quantize_before_concat(Builder *builder, const Node *node) {
    const Node *concat = sole_producer(node->operands[0], &op_concat);
    if (!concat || !dtype_is_bytes(node->results[0]->dtype) || shape_static_count(&node->operands[1]->shape) != 1 ||
        shape_static_count(&node->operands[2]->shape) != 1)
        return NULL;
    Value **parts = ARENA_ARRAY(builder->context->arena, Value *, concat->operand_count);
    for (int i = 0; i < concat->operand_count; i++)
        parts[i] = build_ternary(builder, &op_quantize, concat->operands[i], node->operands[1], node->operands[2]);
    return builder->failed ? NULL : build_like(builder, concat, parts);
}

/* Whether `value` derives from a sum, whose rounding no specification fixes. Its last bits are then free to change. */
static bool is_rescaled_sum(const Value *value, int max_depth) {
    const Node *node = value->node;
    if (!node || !max_depth || value->constant_depth)
        return false;
    const OpDef *op = node->op;
    if (op->kind == OP_CONTRACTION)
        return true;
    if ((op == &op_add || op == &op_mul) && value_producer(node->operands[0], &op_dequantize) &&
        value_producer(node->operands[1], &op_dequantize))
        return true;
    bool passes_on = op == &op_add || op == &op_sub || op == &op_mul || op == &op_fma || op == &op_cast ||
                     op == &op_min || op == &op_max || op == &op_select || op == &op_quantize || op == &op_dequantize ||
                     op == &op_pool;
    return passes_on && is_rescaled_sum(node->operands[op == &op_select], max_depth - 1);
}

/* The constant, if there is one, plus each term times its constant factor. */
typedef struct Combination {
    Value *terms[MAX_TERMS], *factors[MAX_TERMS], *constant;
    int count;
    int promised; /* the fewest terms that it will have when it is complete */
} Combination;

static void add_constant(Builder *builder, Combination *sum, Value *constant) {
    sum->constant = sum->constant ? build_binary(builder, &op_add, sum->constant, constant) : constant;
}

/* A bound on the magnitude of `value`. It is finite only for what is made of constants and quantized values. */
static double magnitude_bound(Pool *pool, const Value *value, int max_depth) {
    Magnitudes found;
    if (dtype_is_whole(value->dtype))
        return ldexp(1, dtype_bits(value->dtype));
    if (find_magnitudes(pool, value, &found))
        return found.greatest;
    const Node *node = value->node;
    const OpDef *op = node && max_depth ? node->op : NULL;
    if (op == &op_cast)
        return magnitude_bound(pool, node->operands[0], max_depth - 1);
    if (op != &op_add && op != &op_mul && op != &op_dequantize)
        return INFINITY;
    double left = magnitude_bound(pool, node->operands[0], max_depth - 1);
    double right = magnitude_bound(pool, node->operands[1], max_depth - 1);
    return op == &op_add ? left + right : left * right;
}

/* Whether (a + b) f may become a f + b f. If both could overflow, the smaller might decide the sign. */
static bool may_distribute(Pool *pool, const Node *add, const Value *factor) {
    double limit = FLT_MAX / (2 * MAX_TERMS) / magnitude_bound(pool, factor, 0);
    return magnitude_bound(pool, add->operands[0], MAX_BOUND_DEPTH) < limit ||
           magnitude_bound(pool, add->operands[1], MAX_BOUND_DEPTH) < limit;
}

static void add_term(Builder *builder, Combination *sum, Value *value, Value *factor) {
    const Node *mul;
    while ((mul = sole_producer(value, &op_mul)) && mul->operands[1]->constant_depth) {
        factor = build_binary(builder, &op_mul, mul->operands[1], factor);
        value = mul->operands[0];
    }
    const Node *add = sole_producer(value, &op_add), *real = value_producer(value, &op_dequantize);
    Scalar scale, zero, ratio;
    if (!factor)
        return;
    if (value->constant_depth) {
        add_constant(builder, sum, build_binary(builder, &op_mul, value, factor));
        return;
    }
    if (add && sum->promised < MAX_TERMS && may_distribute(builder->pool, add, factor)) {
        sum->promised++;
        add_term(builder, sum, add->operands[0], factor);
        add_term(builder, sum, add->operands[1], factor);
        return;
    }
    if (real && has_plain_scale(real, &scale, &zero) && constant_is_uniform(factor, &ratio) &&
        fabs(scale.f * ratio.f) <= MAX_FOLDED_RATIO) {
        factor = build_binary(builder, &op_mul, real->operands[1], factor);
        if (zero.i)
            add_constant(builder, sum,
                         build_binary(builder, &op_mul, factor, build_number(builder, value, (double)-zero.i)));
        value = build_cast(builder, real->operands[0], DTYPE_F32);
    }
    sum->terms[sum->count] = value;
    sum->factors[sum->count++] = factor;
}

/* value * factor, with every scale and shift that ends `value` folded into one multiply-add for each term. */
static Value *scale_sum(Builder *builder, Value *value, double factor) {
    Combination sum = {.promised = 1};
    add_term(builder, &sum, value, build_number(builder, value, factor));
    Value *total = sum.constant;
    for (int i = sum.count - 1; i >= 0; i--)
        total = total ? build_ternary(builder, &op_fma, sum.terms[i], sum.factors[i], total)
                      : build_binary(builder, &op_mul, sum.terms[i], sum.factors[i]);
    return total;
}

typedef struct Rounding {
    double reciprocal;
    double lowest, highest; /* the values of x / scale at which it saturates */
} Rounding;

/* value / scale. A ReLU or a clip that saturation makes redundant is dropped. */
static Value *build_scaled(Builder *builder, Value *value, const Rounding *rounding, int max_depth) {
    const Node *bound = sole_producer(value, &op_max) ? value->node : sole_producer(value, &op_min);
    Scalar limit;
    if (!max_depth || !bound || !constant_is_uniform(bound->operands[1], &limit))
        return scale_sum(builder, value, rounding->reciprocal);
    Value *scaled = build_scaled(builder, bound->operands[0], rounding, max_depth - 1);
    double edge = limit.f * rounding->reciprocal;
    if (bound->op == &op_max ? edge < rounding->lowest + 0.5 : edge > rounding->highest - 0.5)
        return scaled;
    return build_binary(builder, bound->op, scaled, build_number(builder, value, edge));
}

/* Multiplies by the reciprocal, as every integer engine does. A division would take longer than a short dot product. */
static Value *requantize_by_reciprocal(Builder *builder, const Node *node) {
    Scalar scale, zero;
    Value *input = node->operands[0];
    if (input->dtype != DTYPE_F32 || !has_plain_scale(node, &scale, &zero) || scale.f == 1 ||
        !is_rescaled_sum(input, MAX_RESCALINGS))
        return NULL;
    DType dtype = node->results[0]->dtype;
    Rounding rounding = {1 / scale.f, (double)(dtype_lowest(dtype).i - zero.i),
                         (double)(dtype_highest(dtype).i - zero.i)};
    Value *one = build_number(builder, input, 1);
    return build_ternary(builder, &op_quantize, build_scaled(builder, input, &rounding, MAX_RESCALINGS), one,
                         node->operands[2]);
}

const Rule requantize_rules[] = {
    {&op_quantize, cancel_requantizing},
    {&op_quantize, quantize_before_concat},
    {&op_quantize, requantize_by_reciprocal},
    {0},
};
