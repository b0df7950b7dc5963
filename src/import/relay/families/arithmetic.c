/* Relay's element-wise operators. */
#include "import/relay/layer.h"
#include "layers/activation.h"
#include "ops/routines/routines.h"

#include <math.h>

static Value *identity(RelayLayer *layer) {
    return layer->inputs[0];
}

static Value *unary(RelayLayer *layer) {
    return build_unary(layer->builder, layer->detail, layer->inputs[0]);
}

static Value *truncated(Builder *builder, Value *x) {
    return broadcast_where(builder, broadcast_with_number(builder, &op_lt, x, 0), build_unary(builder, &op_ceil, x),
                           build_unary(builder, &op_floor, x));
}

Value *relay_round(Builder *builder, Value *x) {
    Value *whole = truncated(builder, x), *rest = build_unary(builder, &op_abs, broadcast_sub(builder, x, whole));
    return broadcast_where(builder, broadcast_with_number(builder, &op_lt, rest, 0.5), whole,
                           broadcast_add(builder, whole, broadcast_sign(builder, x)));
}

/* The detail is floor, ceil or round; without one it truncates. */
static Value *rounding(RelayLayer *layer) {
    Value *x = layer->inputs[0];
    if (!dtype_is_float(x->dtype))
        return x;
    if (layer->detail == &op_round)
        return relay_round(layer->builder, x);
    return layer->detail ? unary(layer) : truncated(layer->builder, x);
}

static Value *sign(RelayLayer *layer) {
    return broadcast_sign(layer->builder, layer->inputs[0]);
}

static Value *inverse_root(RelayLayer *layer) {
    return broadcast_reciprocal(layer->builder, build_unary(layer->builder, &op_sqrt, layer->inputs[0]));
}

static Value *logarithm(RelayLayer *layer) {
    Value *natural = build_unary(layer->builder, &op_log, build_cast(layer->builder, layer->inputs[0], DTYPE_F64));
    natural = broadcast_with_number(layer->builder, &op_div, natural, log(*(const int *)layer->detail));
    return build_cast(layer->builder, natural, layer->inputs[0]->dtype);
}

static Value *is_nan(RelayLayer *layer) {
    return broadcast_is_nan(layer->builder, layer->inputs[0]);
}

static Value *against_infinity(RelayLayer *layer) {
    Value *x = layer->inputs[0];
    x = build_unary(layer->builder, &op_abs, dtype_is_float(x->dtype) ? x : build_cast(layer->builder, x, DTYPE_F32));
    return broadcast_with_number(layer->builder, layer->detail, x, INFINITY);
}

static Value *logical(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *a = build_cast(builder, layer->inputs[0], DTYPE_BOOL);
    if (layer->detail == &op_not)
        return build_unary(builder, &op_not, a);
    return broadcast_binary(builder, layer->detail, a, build_cast(builder, layer->inputs[1], DTYPE_BOOL));
}

static Value *binary(RelayLayer *layer) {
    return broadcast_binary(layer->builder, layer->detail, layer->inputs[0], layer->inputs[1]);
}

static Value *mirrored(RelayLayer *layer) {
    return broadcast_binary(layer->builder, layer->detail, layer->inputs[1], layer->inputs[0]);
}

static Value *unequal(RelayLayer *layer) {
    return build_unary(layer->builder, &op_not, binary(layer));
}

static Value *floor_divide(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *a = layer->inputs[0], *b = layer->inputs[1], *quotient = broadcast_div(builder, a, b);
    if (dtype_is_float(a->dtype))
        return build_unary(builder, &op_floor, quotient);
    Value *is_floor = broadcast_binary(builder, &op_eq, broadcast_binary(builder, &op_rem, a, b),
                                       broadcast_binary(builder, &op_mod, a, b));
    return broadcast_where(builder, is_floor, quotient, broadcast_with_number(builder, &op_sub, quotient, 1));
}

static Value *truncate_divide(RelayLayer *layer) {
    Value *quotient = broadcast_div(layer->builder, layer->inputs[0], layer->inputs[1]);
    return dtype_is_float(layer->inputs[0]->dtype) ? truncated(layer->builder, quotient) : quotient;
}

Value *relay_clip(Builder *builder, Value *x, double low, double high) {
    if (builder->failed)
        return NULL;
    bool is_float = dtype_is_float(x->dtype);
    double lowest = is_float ? -INFINITY : (double)dtype_lowest(x->dtype).i;
    double highest = is_float ? INFINITY : (double)dtype_highest(x->dtype).u;
    x = high < highest ? broadcast_with_number(builder, &op_min, x, fmax(high, lowest)) : x;
    return low > lowest ? broadcast_with_number(builder, &op_max, x, fmin(low, highest)) : x;
}

static Value *clip(RelayLayer *layer) {
    double low = attribute_float(&layer->attributes, "a_min", -INFINITY);
    return relay_clip(layer->builder, layer->inputs[0], low, attribute_float(&layer->attributes, "a_max", INFINITY));
}

static Value *cast(RelayLayer *layer) {
    DType dtype = layer->input_count > 1 ? layer->inputs[1]->dtype : relay_dtype(layer, "dtype", DTYPE_NONE);
    return build_cast(layer->builder, layer->inputs[0], dtype);
}

static Value *reinterpret(RelayLayer *layer) {
    CastAttributes to = {relay_dtype(layer, "dtype", DTYPE_NONE)};
    return to.dtype == layer->inputs[0]->dtype ? layer->inputs[0]
                                               : build_routine(layer->builder, &op_bitcast, layer->inputs, &to).at[0];
}

/* x * multiplier * 2^(shift - 31), with ties rounded up. */
static Value *fixed_point_multiply(RelayLayer *layer) {
    enum { FRACTION_BITS = 31 };
    Builder *builder = layer->builder;
    int64_t multiplier = attribute_int(&layer->attributes, "multiplier", 0);
    int64_t shift = attribute_int(&layer->attributes, "shift", 0);
    if (shift >= FRACTION_BITS || shift < -FRACTION_BITS || multiplier > INT32_MAX || multiplier < INT32_MIN)
        return refuse(builder, "invalid-attribute", "the multiplier must fit int32, and the shift be from -31 to 30");
    Value *y = broadcast_with_number(builder, &op_mul, relay_indices(layer, 0), (double)multiplier);
    y = broadcast_with_number(builder, &op_add, y, ldexp(1, FRACTION_BITS - (int)shift - 1));
    y = broadcast_with_number(builder, &op_shr, y, (double)(FRACTION_BITS - shift));
    return build_cast(builder, y, layer->inputs[0]->dtype);
}

static Value *where(RelayLayer *layer) {
    Value *condition = build_cast(layer->builder, layer->inputs[0], DTYPE_BOOL);
    return broadcast_where(layer->builder, condition, layer->inputs[1], layer->inputs[2]);
}

static Value *relu(RelayLayer *layer) {
    return activation_relu(layer->builder, layer->inputs[0]);
}

static Value *leaky_relu(RelayLayer *layer) {
    Value *x = layer->inputs[0];
    double alpha = attribute_float(&layer->attributes, "alpha", 0);
    return activation_prelu(layer->builder, x, build_number(layer->builder, x, alpha));
}

static const int two = 2, ten = 10;

#define FUNCTION(name) \
    { #name, "%data", RELAY_FLOATS, unary, &op_##name }
#define PAIR "%lhs, %rhs"

static const RelayOperator rows[] = {
    FUNCTION(acos),
    FUNCTION(acosh),
    FUNCTION(asin),
    FUNCTION(asinh),
    FUNCTION(atan),
    FUNCTION(atanh),
    FUNCTION(cos),
    FUNCTION(cosh),
    FUNCTION(erf),
    FUNCTION(exp),
    FUNCTION(log),
    FUNCTION(sigmoid),
    FUNCTION(sin),
    FUNCTION(sinh),
    FUNCTION(sqrt),
    FUNCTION(tan),
    FUNCTION(tanh),
    {"abs", "%data", 0, unary, &op_abs},
    {"add", PAIR, 0, binary, &op_add},
    {"annotation.cast_hint", "%data, dtype", 0, identity, NULL},
    {"annotation.checkpoint", "%data", 0, identity, NULL},
    {"annotation.stop_fusion", "%data", 0, identity, NULL},
    {"bitwise_and", PAIR, 0, binary, &op_and},
    {"bitwise_not", "%data", 0, unary, &op_not},
    {"bitwise_or", PAIR, 0, binary, &op_or},
    {"bitwise_xor", PAIR, 0, binary, &op_xor},
    {"cast", "%data, dtype", 0, cast, NULL},
    {"cast_like", "%data, %dtype_like", 0, cast, NULL},
    {"ceil", "%data", 0, rounding, &op_ceil},
    {"clip", "%a, a_min, a_max", 0, clip, NULL},
    {"copy", "%data", 0, identity, NULL},
    {"divide", PAIR, 0, binary, &op_div},
    {"equal", PAIR, 0, binary, &op_eq},
    {"fast_erf", "%data", RELAY_FLOATS, unary, &op_erf},
    {"fast_exp", "%data", RELAY_FLOATS, unary, &op_exp},
    {"fast_tanh", "%data", RELAY_FLOATS, unary, &op_tanh},
    {"fixed_point_multiply", "%data, multiplier, shift", 0, fixed_point_multiply, NULL},
    {"floor", "%data", 0, rounding, &op_floor},
    {"floor_divide", PAIR, 0, floor_divide, NULL},
    {"floor_mod", PAIR, 0, binary, &op_mod},
    {"greater", PAIR, 0, mirrored, &op_lt},
    {"greater_equal", PAIR, 0, mirrored, &op_le},
    {"isfinite", "%data", 0, against_infinity, &op_lt},
    {"isinf", "%data", 0, against_infinity, &op_eq},
    {"isnan", "%data", 0, is_nan, NULL},
    {"left_shift", PAIR, 0, binary, &op_shl},
    {"less", PAIR, 0, binary, &op_lt},
    {"less_equal", PAIR, 0, binary, &op_le},
    {"log10", "%data", RELAY_FLOATS, logarithm, &ten},
    {"log2", "%data", RELAY_FLOATS, logarithm, &two},
    {"logical_and", PAIR, 0, logical, &op_and},
    {"logical_not", "%data", 0, logical, &op_not},
    {"logical_or", PAIR, 0, logical, &op_or},
    {"logical_xor", PAIR, 0, logical, &op_xor},
    {"maximum", PAIR, 0, binary, &op_max},
    {"minimum", PAIR, 0, binary, &op_min},
    {"mod", PAIR, 0, binary, &op_rem},
    {"multiply", PAIR, 0, binary, &op_mul},
    {"negative", "%data", 0, unary, &op_neg},
    {"nn.leaky_relu", "%data, alpha=0.01", RELAY_FLOATS, leaky_relu, NULL},
    {"nn.relu", "%data", 0, relu, NULL},
    {"not_equal", PAIR, 0, unequal, &op_eq},
    {"power", PAIR, 0, binary, &op_pow},
    {"reinterpret", "%data, dtype", 0, reinterpret, NULL},
    {"right_shift", PAIR, 0, binary, &op_shr},
    {"round", "%data", 0, rounding, &op_round},
    {"rsqrt", "%data", RELAY_FLOATS, inverse_root, NULL},
    {"sign", "%data", 0, sign, NULL},
    {"subtract", PAIR, 0, binary, &op_sub},
    {"trunc", "%data", 0, rounding, NULL},
    {"trunc_divide", PAIR, 0, truncate_divide, NULL},
    {"trunc_mod", PAIR, 0, binary, &op_rem},
    {"where", "%condition, %x, %y", 0, where, NULL},
};

const RelayFamily relay_arithmetic = {rows, COUNT_OF(rows)};
