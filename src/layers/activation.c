/* Activation functions, from element-wise ops. */
#include "layers/activation.h"

#include "layers/notes.h"

#include <math.h>

static Value *times(Builder *builder, Value *x, double factor) {
    return factor == 1 ? x : broadcast_with_number(builder, &op_mul, x, factor);
}

static Value *plus(Builder *builder, Value *x, double term) {
    return broadcast_with_number(builder, &op_add, x, term);
}

Value *activation_relu(Builder *builder, Value *x) {
    return note_layer(builder, broadcast_with_number(builder, &op_max, x, 0), &(LayerNote){NOTE_RELU, .operands = {x}});
}

Value *activation_prelu(Builder *builder, Value *x, Value *slope) {
    if (builder->failed)
        return NULL;
    Value *scaled = build_binary(builder, &op_mul, x, broadcast_fit(builder, slope, &x->shape, "the slope"));
    Value *result = broadcast_where(builder, broadcast_with_number(builder, &op_lt, x, 0), scaled, x);
    return note_layer(builder, result, &(LayerNote){NOTE_PRELU, .operands = {x, slope}});
}

Value *activation_elu(Builder *builder, Value *x, double alpha, double width) {
    Value *curve = plus(builder, build_unary(builder, &op_exp, times(builder, x, 1 / width)), -1);
    curve = times(builder, curve, alpha);
    return broadcast_where(builder, broadcast_with_number(builder, &op_lt, x, 0), curve, x);
}

Value *activation_hard_sigmoid(Builder *builder, Value *x, double alpha, double beta) {
    return broadcast_clip(builder, plus(builder, times(builder, x, alpha), beta), 0, 1);
}

Value *activation_gelu(Builder *builder, Value *x, bool by_tanh) {
    Value *curve;
    if (by_tanh) {
        Value *cubic =
            broadcast_mul(builder, x, plus(builder, times(builder, broadcast_mul(builder, x, x), 0.044715), 1));
        curve = build_unary(builder, &op_tanh, times(builder, cubic, sqrt(M_2_PI)));
    } else {
        curve = build_unary(builder, &op_erf, times(builder, x, M_SQRT1_2));
    }
    curve = plus(builder, curve, 1);
    return broadcast_mul(builder, times(builder, x, 0.5), curve);
}

Value *activation_swish(Builder *builder, Value *x, double alpha) {
    return broadcast_mul(builder, x, build_unary(builder, &op_sigmoid, times(builder, x, alpha)));
}

/* max(x, 0) + log(1 + exp(-|x|)), which cannot overflow. */
Value *activation_softplus(Builder *builder, Value *x) {
    Value *decay = build_unary(builder, &op_exp, build_unary(builder, &op_neg, build_unary(builder, &op_abs, x)));
    Value *tail = activation_log1p(builder, decay);
    return broadcast_add(builder, activation_relu(builder, x), tail);
}

/* Scaling by x / ((1 + x) - 1) undoes the rounding of 1 + x. */
Value *activation_log1p(Builder *builder, Value *x) {
    Value *sum = plus(builder, x, 1), *kept = plus(builder, sum, -1);
    Value *logarithm = build_unary(builder, &op_log, sum);
    Value *corrected = broadcast_mul(builder, logarithm, broadcast_div(builder, x, kept));
    corrected = broadcast_where(builder, build_binary(builder, &op_eq, x, kept), logarithm, corrected);
    return broadcast_where(builder, broadcast_with_number(builder, &op_eq, sum, 1), x, corrected);
}

/* tanh(x / 2) * (exp(x) + 1), which subtracts nothing. */
Value *activation_expm1(Builder *builder, Value *x) {
    Value *ratio = build_unary(builder, &op_tanh, times(builder, x, 0.5));
    return broadcast_mul(builder, ratio, plus(builder, build_unary(builder, &op_exp, x), 1));
}

Value *activation_softsign(Builder *builder, Value *x) {
    return broadcast_div(builder, x, broadcast_with_number(builder, &op_add, build_unary(builder, &op_abs, x), 1));
}

Value *activation_threshold(Builder *builder, Value *x, double alpha) {
    Value *above = build_binary(builder, &op_lt, build_number(builder, x, alpha), x);
    return broadcast_where(builder, above, x, build_number(builder, x, 0));
}

Value *activation_is_negative(Builder *builder, Value *x) {
    return broadcast_binary(builder, &op_or, broadcast_with_number(builder, &op_lt, x, 0),
                            broadcast_with_number(builder, &op_lt, broadcast_reciprocal(builder, x), 0));
}

Value *activation_copy_sign(Builder *builder, Value *x, Value *model) {
    Value *magnitude = build_unary(builder, &op_abs, x);
    return broadcast_where(builder, activation_is_negative(builder, model), build_unary(builder, &op_neg, magnitude),
                           magnitude);
}

Value *activation_atan2(Builder *builder, Value *y, Value *x) {
    Value *rise = build_unary(builder, &op_abs, y), *run = build_unary(builder, &op_abs, x);
    /* Two zeros make the angle 0, and two infinities 45 degrees. */
    Value *slope = broadcast_where(builder, broadcast_binary(builder, &op_eq, rise, run), broadcast_sign(builder, rise),
                                   broadcast_div(builder, rise, run));
    Value *angle = build_unary(builder, &op_atan, slope);
    Value *supplement = broadcast_sub(builder, build_number(builder, angle, M_PI), angle);
    return activation_copy_sign(builder,
                                broadcast_where(builder, activation_is_negative(builder, x), supplement, angle), y);
}
