/* Exact rewrites of element-wise ops. They hold for NaN, infinities and signed zeros too. */
#include "ops/constant.h"
#include "passes/simplify/simplify.h"

#include <math.h>

enum { MAX_ELEMENTWISE_OPERANDS = 3 };

bool value_is_number(const Value *value, double number) {
    Scalar element;
    if (!constant_is_uniform(value, &element))
        return false;
    if (dtype_is_float(value->dtype))
        return element.f == number && !signbit(element.f) == !signbit(number);
    return scalar_cast(element, value->dtype, DTYPE_F64).f == number;
}

/* Broadcasts `value` to the shape of the result of `node`. */
static Value *stretch(Builder *builder, const Node *node, Value *value) {
    return build_broadcast(builder, value, &node->results[0]->shape);
}

static Value *drop_right_identity(Builder *builder, const Node *node) {
    /* -0 + 0 is 0, so the identity of addition is -0. */
    double identity = node->op == &op_add ? -0.0 : node->op == &op_sub ? 0 : 1;
    return value_is_number(node->operands[1], identity) ? stretch(builder, node, node->operands[0]) : NULL;
}

/* So that other rules need look for a constant only on the right. */
static Value *move_constant_right(Builder *builder, const Node *node) {
    if (!node->operands[0]->constant_depth || node->operands[1]->constant_depth)
        return NULL;
    return build_binary(builder, node->op, node->operands[1], node->operands[0]);
}

/* pow(x, 0.5) is sqrt(x), except that it takes -0 to 0 and -inf to inf. */
static Value *build_half_power(Builder *builder, Value *base) {
    Value *root = build_unary(builder, &op_sqrt, base);
    Value *lowest = build_number(builder, base, -INFINITY);
    Value *is_lowest = build_binary(builder, &op_eq, base, lowest);
    return build_unary(builder, &op_abs, build_ternary(builder, &op_select, is_lowest, base, root));
}

static Value *expand_power(Builder *builder, const Node *node) {
    Value *base = node->operands[0];
    const Value *exponent = node->operands[1];
    if (!dtype_is_float(base->dtype))
        return NULL;
    if (value_is_number(exponent, 0.5))
        return stretch(builder, node, build_half_power(builder, base));
    bool cubes = value_is_number(exponent, 3);
    if (!cubes && !value_is_number(exponent, 2))
        return NULL;
    Value *square = build_binary(builder, &op_mul, base, base);
    return stretch(builder, node, cubes ? build_binary(builder, &op_mul, square, base) : square);
}

static Value *select_known_side(Builder *builder, const Node *node) {
    Scalar condition;
    if (!constant_is_uniform(node->operands[0], &condition))
        return NULL;
    return stretch(builder, node, node->operands[condition.i ? 1 : 2]);
}

static bool holds_every_value(DType to, DType from) {
    if (from == DTYPE_BOOL || to == DTYPE_BOOL)
        return from == DTYPE_BOOL && to != DTYPE_F8E8M0;
    /* The small floats lack zeros, infinities or NaNs, and one of them has the whole range of float32. */
    if ((dtype_is_float(to) && dtype_bits(to) < 16) || (from == DTYPE_F8E8M0 && to == DTYPE_F16))
        return false;
    if (dtype_is_float(from))
        return dtype_is_float(to) && dtype_bits(to) > dtype_bits(from);
    if (!dtype_is_float(to))
        return dtype_bits(to) > dtype_bits(from) && (dtype_is_signed(to) || !dtype_is_signed(from));
    Scalar highest = dtype_highest(from); /* it has the most digits */
    return dtype_bits(from) < 64 && scalar_cast(highest, from, to).f == scalar_cast(highest, from, DTYPE_F64).f;
}

static Value *skip_lossless_cast(Builder *builder, const Node *node) {
    const Node *inner = value_producer(node->operands[0], &op_cast);
    if (!inner)
        return NULL;
    DType from = inner->operands[0]->dtype, via = inner->results[0]->dtype, to = node->results[0]->dtype;
    /* An integer cast wraps, but a cast by way of a float need not. */
    bool same_conversion = from == to || dtype_is_float(from) == dtype_is_float(via);
    return same_conversion && holds_every_value(via, from) ? build_cast(builder, inner->operands[0], to) : NULL;
}

static Value *skip_round_trip(Builder *builder, const Node *node) {
    (void)builder;
    const Node *inner = value_producer(node->operands[0], &op_cast);
    return inner && inner->operands[0]->dtype == node->results[0]->dtype ? inner->operands[0] : NULL;
}

/* What `value` is a broadcast of, if an element-wise op would stretch that in the same way; else `value`. */
static Value *unbroadcast(Value *value) {
    const Node *broadcast = value_producer(value, &op_broadcast);
    if (!broadcast)
        return value;
    Value *source = broadcast->operands[0];
    for (int axis = 0; axis < value->shape.rank; axis++)
        if (source->shape.dims[axis] != value->shape.dims[axis] && !sym_is(source->shape.dims[axis], 1))
            return value;
    return source;
}

static bool can_fail(const Node *node) {
    return !dtype_is_float(node->results[0]->dtype) &&
           (node->op == &op_div || node->op == &op_rem || node->op == &op_mod);
}

/* An op that can fail is left alone: its result may be empty where its operands are not. */
static Value *broadcast_after_computing(Builder *builder, const Node *node) {
    if (node->op->kind != OP_ELEMENTWISE || node->operand_count > MAX_ELEMENTWISE_OPERANDS || can_fail(node))
        return NULL;
    Value *operands[MAX_ELEMENTWISE_OPERANDS];
    bool changed = false;
    for (int i = 0; i < node->operand_count; i++) {
        operands[i] = unbroadcast(node->operands[i]);
        changed |= operands[i] != node->operands[i];
    }
    return changed ? stretch(builder, node, build_like(builder, node, operands)) : NULL;
}

const Rule arithmetic_rules[] = {
    {NULL, broadcast_after_computing},
    {&op_add, move_constant_right},
    {&op_mul, move_constant_right},
    {&op_add, drop_right_identity},
    {&op_sub, drop_right_identity},
    {&op_mul, drop_right_identity},
    {&op_div, drop_right_identity},
    {&op_pow, drop_right_identity},
    {&op_pow, expand_power},
    {&op_select, select_known_side},
    {&op_cast, skip_lossless_cast},
    {&op_demote, skip_round_trip},
    {0},
};
