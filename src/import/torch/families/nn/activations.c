/* ATen's activation functions, with the softmax family and dropout. */
#include "import/torch/call.h"
#include "layers/activation.h"
#include "layers/statistics.h"

#include <math.h>

static Value *times(Builder *builder, Value *x, double factor) {
    return factor == 1 ? x : broadcast_with_number(builder, &op_mul, x, factor);
}

static Value *relu(Call *call) {
    return activation_relu(call->builder, call->self);
}

static Value *relu6(Call *call) {
    return broadcast_clip(call->builder, call->self, 0, 6);
}

static Value *hard_tanh(Call *call) {
    double low = attribute_float(&call->attributes, "min_val", -1);
    return broadcast_clip(call->builder, call->self, low, attribute_float(&call->attributes, "max_val", 1));
}

static Value *leaky(Call *call, double slope) {
    return activation_prelu(call->builder, call->self, build_number(call->builder, call->self, slope));
}

static Value *leaky_relu(Call *call) {
    return leaky(call, attribute_float(&call->attributes, "negative_slope", 0.01));
}

static Value *random_relu(Call *call) {
    call_ignore(call, "noise");
    if (attribute_flag(&call->attributes, "training", false))
        call_refuse_training(call);
    return leaky(call, (attribute_float(&call->attributes, "lower", 1.0 / 8) +
                        attribute_float(&call->attributes, "upper", 1.0 / 3)) /
                           2);
}

/* A list of slopes runs along the channels, and one slope serves them all. */
static Value *prelu(Call *call) {
    Builder *builder = call->builder;
    Value *x = call->self, *slope = call_operand(call, "weight");
    if (slope && shape_static_count(&slope->shape) == 1)
        slope = broadcast_single(builder, slope, 0, "the slope");
    else if (slope && slope->shape.rank == 1)
        slope = broadcast_fit_to(builder, slope, x, 1, "the slope");
    return activation_prelu(builder, x, slope);
}

static Value *elu(Call *call) {
    Value *y = activation_elu(call->builder, call->self, attribute_float(&call->attributes, "alpha", 1),
                              1 / attribute_float(&call->attributes, "input_scale", 1));
    return times(call->builder, y, attribute_float(&call->attributes, "scale", 1));
}

static Value *celu(Call *call) {
    double alpha = attribute_float(&call->attributes, "alpha", 1);
    return activation_elu(call->builder, call->self, alpha, alpha);
}

static Value *selu(Call *call) {
    return times(call->builder, activation_elu(call->builder, call->self, 1.6732632423543772, 1), 1.0507009873554805);
}

static Value *gelu(Call *call) {
    return activation_gelu(
        call->builder, call->self,
        attribute_choice(&call->attributes, "approximate", (const char *const[]){"none", "tanh", NULL}));
}

static Value *silu(Call *call) {
    return activation_swish(call->builder, call->self, 1);
}

static Value *mish(Call *call) {
    Builder *builder = call->builder;
    return broadcast_mul(builder, call->self, build_unary(builder, &op_tanh, activation_softplus(builder, call->self)));
}

static Value *is_above(Builder *builder, Value *x, double limit) {
    return build_binary(builder, &op_lt, build_number(builder, x, limit), x);
}

static Value *softplus(Call *call) {
    Builder *builder = call->builder;
    double beta = attribute_float(&call->attributes, "beta", 1);
    Value *scaled = times(builder, call->self, beta);
    Value *curve = times(builder, activation_softplus(builder, scaled), 1 / beta);
    return broadcast_where(builder, is_above(builder, scaled, attribute_float(&call->attributes, "threshold", 20)),
                           call->self, curve);
}

static Value *log_sigmoid(Call *call) {
    Builder *builder = call->builder;
    return build_unary(builder, &op_neg, activation_softplus(builder, build_unary(builder, &op_neg, call->self)));
}

static Value *hard_sigmoid(Call *call) {
    return activation_hard_sigmoid(call->builder, call->self, 1.0 / 6, 0.5);
}

static Value *hard_swish(Call *call) {
    return broadcast_mul(call->builder, call->self, hard_sigmoid(call));
}

static Value *hard_shrink(Call *call) {
    Builder *builder = call->builder;
    Value *magnitude = build_unary(builder, &op_abs, call->self);
    Value *small = broadcast_with_number(builder, &op_le, magnitude, attribute_float(&call->attributes, "lambd", 0.5));
    return broadcast_where(builder, small, build_number(builder, call->self, 0), call->self);
}

static Value *soft_shrink(Call *call) {
    double limit = attribute_float(&call->attributes, "lambd", 0.5);
    return broadcast_sub(call->builder, call->self, broadcast_clip(call->builder, call->self, -limit, limit));
}

static Value *threshold(Call *call) {
    Value *low = broadcast_binary(call->builder, &op_le, call->self, call_operand(call, "threshold"));
    return broadcast_where(call->builder, low, call_operand(call, "value"), call->self);
}

static Value *gated_linear(Call *call) {
    Builder *builder = call->builder;
    Value *x = call->self;
    int axis = attribute_axis(&call->attributes, "dim", -1, x->shape.rank);
    if (builder->failed)
        return NULL;
    Sym size = x->shape.dims[axis], half = sym_over(size, 2);
    if (!ENSURE(builder, sym_eq(sym_times(half, 2), size), "shape-mismatch", "axis %d of %s cannot be halved", axis,
                describe_shape(builder, &x->shape)))
        return NULL;
    Value *gate = build_unary(builder, &op_sigmoid, build_slice_axis(builder, x, axis, half, half));
    return broadcast_mul(builder, build_slice_axis(builder, x, axis, sym_const(builder->pool, 0), half), gate);
}

static Value *along_axis(Call *call, Value *(*function)(Builder *, Value *, int)) {
    Value *x = call->self, *rows = x->shape.rank ? x : broadcast_with_rank(call->builder, x, 1);
    int axis = attribute_axis(&call->attributes, "dim", -1, x->shape.rank ? x->shape.rank : 1);
    call_ignore(call, "half_to_float");
    return build_reshape(call->builder, function(call->builder, rows, axis), &x->shape);
}

static Value *softmax(Call *call) {
    return along_axis(call, statistics_softmax);
}

static Value *log_softmax(Call *call) {
    return along_axis(call, statistics_log_softmax);
}

static Value *softmax_or_zeros(Builder *builder, Value *x, int axis) {
    Value *masked =
        broadcast_with_number(builder, &op_eq, build_reduce(builder, x, REDUCE_MAX, &(Ints){1, {axis}}), -INFINITY);
    return broadcast_where(builder, masked, build_number(builder, x, 0), statistics_softmax(builder, x, axis));
}

static Value *safe_softmax(Call *call) {
    return along_axis(call, softmax_or_zeros);
}

static Value *dropout(Call *call) {
    bool trains = attribute_flag(&call->attributes, "train", false);
    if (attribute_float(&call->attributes, "p", 0) > 0 && trains)
        call_refuse_training(call);
    return call_yield(call, call_self(call));
}

static const TorchOperator rows[] = {
    {"_log_softmax", AS_WIDE, log_softmax, NULL},
    {"_prelu_kernel", AS_WIDE, prelu, NULL},
    {"_safe_softmax", AS_WIDE, safe_softmax, NULL},
    {"_softmax", AS_WIDE, softmax, NULL},
    {"alpha_dropout", AS_GIVEN, dropout, NULL},
    {"celu", AS_WIDE, celu, NULL},
    {"dropout", AS_GIVEN, dropout, NULL},
    {"elu", AS_WIDE, elu, NULL},
    {"feature_alpha_dropout", AS_GIVEN, dropout, NULL},
    {"feature_dropout", AS_GIVEN, dropout, NULL},
    {"gelu", AS_WIDE, gelu, NULL},
    {"glu", AS_WIDE, gated_linear, NULL},
    {"hardshrink", AS_WIDE, hard_shrink, NULL},
    {"hardsigmoid", AS_WIDE, hard_sigmoid, NULL},
    {"hardswish", AS_WIDE, hard_swish, NULL},
    {"hardtanh", AS_WIDE, hard_tanh, NULL},
    {"leaky_relu", AS_WIDE, leaky_relu, NULL},
    {"log_sigmoid", AS_WIDE, log_sigmoid, NULL},
    {"log_sigmoid_forward", AS_WIDE, log_sigmoid, NULL},
    {"log_softmax", AS_WIDE, log_softmax, NULL},
    {"mish", AS_WIDE, mish, NULL},
    {"native_dropout", AS_GIVEN, dropout, NULL},
    {"prelu", AS_WIDE, prelu, NULL},
    {"relu", AS_RESULT, relu, NULL},
    {"relu6", AS_RESULT, relu6, NULL},
    {"rrelu", AS_WIDE, random_relu, NULL},
    {"rrelu_with_noise", AS_WIDE, random_relu, NULL},
    {"rrelu_with_noise_functional", AS_WIDE, random_relu, NULL},
    {"selu", AS_WIDE, selu, NULL},
    {"silu", AS_WIDE, silu, NULL},
    {"softmax", AS_WIDE, softmax, NULL},
    {"softplus", AS_WIDE, softplus, NULL},
    {"softshrink", AS_WIDE, soft_shrink, NULL},
    {"threshold", AS_WIDE, threshold, NULL},
};

const TorchFamily torch_activations = {"aten.", rows, COUNT_OF(rows)};
