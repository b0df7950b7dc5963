/* ONNX's element-wise arithmetic, logic, comparisons and casts. */
#include "import/onnx/layer.h"
#include "layers/activation.h"
#include "ops/constant.h"

#include <float.h>
#include <math.h>

static Value *unary(Layer *layer) {
    return build_unary(layer->builder, layer->detail, layer->inputs[0]);
}

/* Before opset 7 only the second operand broadcast, and its axes could line up anywhere among the first's. */
static Value *second_operand(Layer *layer) {
    Value *a = layer->inputs[0], *b = layer->inputs[1];
    if (layer->opset >= 7)
        return b;
    bool broadcast = attribute_flag(&layer->attributes, "broadcast", false);
    int64_t axis = attribute_int(&layer->attributes, "axis", 0);
    if (!broadcast || !layer_has(layer, "axis") || shape_static_count(&b->shape) == 1)
        return b;
    return broadcast_fit_at(layer->builder, b, &a->shape, attribute_check_axis(layer->builder, axis, a->shape.rank),
                            "the second operand");
}

static Value *binary(Layer *layer) {
    return broadcast_binary(layer->builder, layer->detail, layer->inputs[0], second_operand(layer));
}

static Value *swapped(Layer *layer) {
    return broadcast_binary(layer->builder, layer->detail, second_operand(layer), layer->inputs[0]);
}

static Value *variadic(Layer *layer) {
    Value *result = layer->inputs[0];
    for (int i = 1; i < layer->input_count; i++)
        result = broadcast_binary(layer->builder, layer->detail, result, layer->inputs[i]);
    return result;
}

static Value *mean(Layer *layer) {
    return broadcast_with_number(layer->builder, &op_div, variadic(layer), layer->input_count);
}

static bool survives_cast(Builder *builder, Value *x, DType dtype) {
    Value *is_same = build_binary(builder, &op_eq, x, build_cast(builder, build_cast(builder, x, dtype), x->dtype));
    Scalar all;
    return is_same && constant_is_uniform(is_same, &all) && all.i;
}

/* Converting a large integer exponent to float makes it even, so the sign is taken from the integer itself. */
static Value *whole_power(Builder *builder, Value *base, Value *exponent) {
    Value *magnitude = broadcast_binary(builder, &op_pow, build_unary(builder, &op_abs, base),
                                        build_cast(builder, exponent, base->dtype));
    Value *is_even = broadcast_with_number(builder, &op_eq, broadcast_with_number(builder, &op_and, exponent, 1), 0);
    return broadcast_where(builder, is_even, magnitude, activation_copy_sign(builder, magnitude, base));
}

/* The exponent may have any numeric type; the result has the base's. */
static Value *power(Layer *layer) {
    Builder *builder = layer->builder;
    Value *base = layer->inputs[0], *exponent = second_operand(layer);
    if (builder->failed)
        return NULL;
    DType dtype = base->dtype;
    bool is_whole = !dtype_is_float(exponent->dtype);
    if (!is_whole && !dtype_is_float(dtype)) {
        dtype = DTYPE_F64;
    } else if (exponent->dtype != dtype && !survives_cast(builder, exponent, dtype)) {
        if (is_whole && dtype_is_float(dtype))
            return whole_power(builder, base, exponent);
        dtype = is_whole ? DTYPE_I64 : DTYPE_F64;
    }
    Value *result =
        broadcast_binary(builder, &op_pow, build_cast(builder, base, dtype), build_cast(builder, exponent, dtype));
    return build_cast(builder, result, base->dtype);
}

static Value *modulo(Layer *layer) {
    return broadcast_binary(layer->builder, attribute_flag(&layer->attributes, "fmod", false) ? &op_rem : &op_mod,
                            layer->inputs[0], layer->inputs[1]);
}

static Value *bit_shift(Layer *layer) {
    attribute_require(&layer->attributes, "direction");
    bool right = attribute_choice(&layer->attributes, "direction", (const char *const[]){"LEFT", "RIGHT", NULL});
    return broadcast_binary(layer->builder, right ? &op_shr : &op_shl, layer->inputs[0], layer->inputs[1]);
}

static Value *reciprocal(Layer *layer) {
    return broadcast_reciprocal(layer->builder, layer->inputs[0]);
}

static Value *log_one_plus(Layer *layer) {
    return activation_log1p(layer->builder, layer->inputs[0]);
}

static Value *exp_minus_one(Layer *layer) {
    return activation_expm1(layer->builder, layer->inputs[0]);
}

static Value *sign(Layer *layer) {
    return broadcast_sign(layer->builder, layer->inputs[0]);
}

static Value *is_nan(Layer *layer) {
    return broadcast_is_nan(layer->builder, layer->inputs[0]);
}

static Value *detect(Layer *layer, const char *name, double infinity) {
    Builder *builder = layer->builder;
    Value *found = broadcast_with_number(builder, &op_eq, layer->inputs[0], infinity);
    return attribute_flag(&layer->attributes, name, true) ? found : broadcast_with_number(builder, &op_and, found, 0);
}

static Value *is_inf(Layer *layer) {
    Value *negative = detect(layer, "detect_negative", -INFINITY);
    return build_binary(layer->builder, &op_or, negative, detect(layer, "detect_positive", INFINITY));
}

static Value *apply_limit(Layer *layer, Value *x, const OpDef *op, const char *name, int index) {
    Builder *builder = layer->builder;
    if (layer->opset < 6 && !layer_has(layer, name))
        return x;
    if (layer->opset < 11)
        return broadcast_with_number(builder, op, x,
                                     attribute_float(&layer->attributes, name, op == &op_max ? -FLT_MAX : FLT_MAX));
    Value *limit = layer_input(layer, index);
    return limit ? broadcast_binary(builder, op, x, broadcast_single(builder, limit, 0, name)) : x;
}

static Value *clip(Layer *layer) {
    return apply_limit(layer, apply_limit(layer, layer->inputs[0], &op_max, "min", 1), &op_min, "max", 2);
}

static Value *where(Layer *layer) {
    return broadcast_where(layer->builder, layer->inputs[0], layer->inputs[1], layer->inputs[2]);
}

static const Operator rows[] = {
    {"Abs", 1, 1, 1, 1, NUMBERS, unary, &op_abs},
    {"Acos", 7, 1, 1, 1, FLOATS, unary, &op_acos},
    {"Acosh", 9, 1, 1, 1, FLOATS, unary, &op_acosh},
    {"Add", 1, 2, 2, 1, NUMBERS, binary, &op_add},
    {"And", 1, 2, 2, 1, BOOLS, binary, &op_and},
    {"Asin", 7, 1, 1, 1, FLOATS, unary, &op_asin},
    {"Asinh", 9, 1, 1, 1, FLOATS, unary, &op_asinh},
    {"Atan", 7, 1, 1, 1, FLOATS, unary, &op_atan},
    {"Atanh", 9, 1, 1, 1, FLOATS, unary, &op_atanh},
    {"BitShift", 11, 2, 2, 1, INTEGERS, bit_shift, NULL},
    {"BitwiseAnd", 18, 2, 2, 1, INTEGERS, binary, &op_and},
    {"BitwiseNot", 18, 1, 1, 1, INTEGERS, unary, &op_not},
    {"BitwiseOr", 18, 2, 2, 1, INTEGERS, binary, &op_or},
    {"BitwiseXor", 18, 2, 2, 1, INTEGERS, binary, &op_xor},
    {"Ceil", 1, 1, 1, 1, FLOATS, unary, &op_ceil},
    {"Clip", 1, 1, 1, 1, FLOATS, clip, NULL},
    {"Clip", 11, 1, 3, 1, NUMBERS, clip, NULL},
    {"Cos", 7, 1, 1, 1, FLOATS, unary, &op_cos},
    {"Cosh", 9, 1, 1, 1, FLOATS, unary, &op_cosh},
    {"Div", 1, 2, 2, 1, NUMBERS, binary, &op_div},
    {"Equal", 1, 2, 2, 1, 0, binary, &op_eq},
    {"Erf", 9, 1, 1, 1, FLOATS, unary, &op_erf},
    {"Exp", 1, 1, 1, 1, FLOATS, unary, &op_exp},
    {"Expm1", 29, 1, 1, 1, FLOATS | WIDENED, exp_minus_one, NULL},
    {"Floor", 1, 1, 1, 1, FLOATS, unary, &op_floor},
    {"Greater", 1, 2, 2, 1, NUMBERS, swapped, &op_lt},
    {"GreaterOrEqual", 12, 2, 2, 1, NUMBERS, swapped, &op_le},
    {"IsInf", 10, 1, 1, 1, FLOATS | SMALL | WIDENED, is_inf, NULL},
    {"IsNaN", 9, 1, 1, 1, FLOATS | SMALL, is_nan, NULL},
    {"Less", 1, 2, 2, 1, NUMBERS, binary, &op_lt},
    {"LessOrEqual", 12, 2, 2, 1, NUMBERS, binary, &op_le},
    {"Log", 1, 1, 1, 1, FLOATS, unary, &op_log},
    {"Log1p", 29, 1, 1, 1, FLOATS | WIDENED, log_one_plus, NULL},
    {"Max", 1, 1, MANY, 1, NUMBERS, variadic, &op_max},
    {"Mean", 1, 1, MANY, 1, FLOATS | WIDENED, mean, &op_add},
    {"Min", 1, 1, MANY, 1, NUMBERS, variadic, &op_min},
    {"Mod", 10, 2, 2, 1, NUMBERS, modulo, NULL},
    {"Mul", 1, 2, 2, 1, NUMBERS, binary, &op_mul},
    {"Neg", 1, 1, 1, 1, NUMBERS, unary, &op_neg},
    {"Not", 1, 1, 1, 1, BOOLS, unary, &op_not},
    {"Or", 1, 2, 2, 1, BOOLS, binary, &op_or},
    {"Pow", 1, 2, 2, 1, NUMBERS | WIDENED, power, NULL},
    {"Reciprocal", 1, 1, 1, 1, FLOATS, reciprocal, NULL},
    {"Round", 11, 1, 1, 1, FLOATS, unary, &op_round},
    {"Sign", 9, 1, 1, 1, NUMBERS, sign, NULL},
    {"Sin", 7, 1, 1, 1, FLOATS, unary, &op_sin},
    {"Sinh", 9, 1, 1, 1, FLOATS, unary, &op_sinh},
    {"Sqrt", 1, 1, 1, 1, FLOATS, unary, &op_sqrt},
    {"Sub", 1, 2, 2, 1, NUMBERS, binary, &op_sub},
    {"Sum", 1, 1, MANY, 1, FLOATS | WIDENED, variadic, &op_add},
    {"Tan", 7, 1, 1, 1, FLOATS, unary, &op_tan},
    {"Where", 9, 3, 3, 1, BOOLS, where, NULL},
    {"Xor", 1, 2, 2, 1, BOOLS, binary, &op_xor},
};

const OperatorFamily onnx_arithmetic = {"", rows, COUNT_OF(rows)};
