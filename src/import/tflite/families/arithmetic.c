/* TFLite's element-wise operators. */
#include "import/tflite/layer.h"
#include "layers/activation.h"

static Value *identity(TfliteLayer *layer) {
    return layer->inputs[0];
}

static Value *cast(TfliteLayer *layer) {
    return build_cast(layer->builder, layer->inputs[0], tflite_output_type(layer, 0));
}

/* What is left for it to do is to widen a float16. */
static Value *dequantize(TfliteLayer *layer) {
    Value *x = layer->inputs[0];
    return dtype_is_float(x->dtype) ? cast(layer) : refuse(layer->builder, "type-mismatch", "its input has no scale");
}

static Value *unary(TfliteLayer *layer) {
    return build_unary(layer->builder, layer->detail, layer->inputs[0]);
}

static Value *binary(TfliteLayer *layer) {
    return broadcast_binary(layer->builder, layer->detail, layer->inputs[0], layer->inputs[1]);
}

static Value *activated(TfliteLayer *layer) {
    return tflite_activate(layer->builder, binary(layer), tflite_flag(layer, 0));
}

static Value *swapped(TfliteLayer *layer) {
    return broadcast_binary(layer->builder, layer->detail, layer->inputs[1], layer->inputs[0]);
}

static Value *negated(TfliteLayer *layer) {
    return build_unary(layer->builder, &op_not, binary(layer));
}

static Value *sum(TfliteLayer *layer) {
    Value *total = layer->inputs[0];
    for (int i = 1; i < layer->input_count; i++)
        total = broadcast_add(layer->builder, total, layer->inputs[i]);
    return total;
}

static Value *floor_divide(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    Value *a = layer->inputs[0], *b = layer->inputs[1];
    if (dtype_is_float(a->dtype))
        return build_unary(builder, &op_floor, broadcast_div(builder, a, b));
    Value *remainder = broadcast_binary(builder, &op_rem, a, b), *modulus = broadcast_binary(builder, &op_mod, a, b);
    Value *is_too_high = build_unary(builder, &op_not, broadcast_binary(builder, &op_eq, remainder, modulus));
    return broadcast_sub(builder, broadcast_div(builder, a, b), build_cast(builder, is_too_high, a->dtype));
}

static Value *square(TfliteLayer *layer) {
    Value *x =
        layer->input_count > 1 ? broadcast_sub(layer->builder, layer->inputs[0], layer->inputs[1]) : layer->inputs[0];
    return broadcast_mul(layer->builder, x, x);
}

static Value *reciprocal_root(TfliteLayer *layer) {
    return broadcast_reciprocal(layer->builder, build_unary(layer->builder, &op_sqrt, layer->inputs[0]));
}

static Value *sign(TfliteLayer *layer) {
    return broadcast_sign(layer->builder, layer->inputs[0]);
}

static Value *angle(TfliteLayer *layer) {
    return activation_atan2(layer->builder, layer->inputs[0], layer->inputs[1]);
}

static Value *relu(TfliteLayer *layer) {
    return activation_relu(layer->builder, layer->inputs[0]);
}

static Value *clip(TfliteLayer *layer) {
    const double *bounds = layer->detail;
    return broadcast_clip(layer->builder, layer->inputs[0], bounds[0], bounds[1]);
}

static Value *prelu(TfliteLayer *layer) {
    Value *x = layer->inputs[0];
    Value *slope = layer->input_count > 1 ? layer->inputs[1] : build_number(layer->builder, x, tflite_float(layer, 0));
    return activation_prelu(layer->builder, x, slope);
}

static Value *elu(TfliteLayer *layer) {
    return activation_elu(layer->builder, layer->inputs[0], 1, 1);
}

static Value *gelu(TfliteLayer *layer) {
    return activation_gelu(layer->builder, layer->inputs[0], tflite_flag(layer, 0));
}

static Value *hard_swish(TfliteLayer *layer) {
    Value *x = layer->inputs[0];
    return broadcast_mul(layer->builder, x, activation_hard_sigmoid(layer->builder, x, 1.0 / 6, 0.5));
}

static Value *select_elements(TfliteLayer *layer) {
    return broadcast_where(layer->builder, layer->inputs[0], layer->inputs[1], layer->inputs[2]);
}

/* A list of conditions chooses along the first axis. */
static Value *select_rows(TfliteLayer *layer) {
    if (layer->inputs[0]->shape.rank == 1 && layer->inputs[1]->shape.rank > 1)
        layer->inputs[0] = broadcast_place(layer->builder, layer->inputs[0], 0, layer->inputs[1]->shape.rank);
    return select_elements(layer);
}

static const double up_to_six[] = {0, 6}, up_to_one[] = {0, 1}, within_one[] = {-1, 1};

static const TfliteRow rows[] = {
    {"ABS", 1, 1, 0, unary, &op_abs},
    {"ADD", 2, 2, 0, activated, &op_add},
    {"ADD_N", 1, ANY_COUNT, 0, sum, NULL},
    {"ATAN2", 2, 2, 0, angle, NULL},
    {"BITWISE_XOR", 2, 2, TFLITE_RAW, binary, &op_xor},
    {"CAST", 1, 1, TFLITE_RAW, cast, NULL},
    {"CEIL", 1, 1, 0, unary, &op_ceil},
    {"COS", 1, 1, 0, unary, &op_cos},
    {"DENSIFY", 1, 1, TFLITE_RAW, identity, NULL},
    {"DEQUANTIZE", 1, 1, 0, dequantize, NULL},
    {"DIV", 2, 2, 0, activated, &op_div},
    {"ELU", 1, 1, 0, elu, NULL},
    {"EQUAL", 2, 2, 0, binary, &op_eq},
    {"EXP", 1, 1, 0, unary, &op_exp},
    {"FLOOR", 1, 1, 0, unary, &op_floor},
    {"FLOOR_DIV", 2, 2, 0, floor_divide, NULL},
    {"FLOOR_MOD", 2, 2, 0, binary, &op_mod},
    {"GELU", 1, 1, 0, gelu, NULL},
    {"GREATER", 2, 2, 0, swapped, &op_lt},
    {"GREATER_EQUAL", 2, 2, 0, swapped, &op_le},
    {"HARD_SWISH", 1, 1, 0, hard_swish, NULL},
    {"LEAKY_RELU", 1, 1, 0, prelu, NULL},
    {"LESS", 2, 2, 0, binary, &op_lt},
    {"LESS_EQUAL", 2, 2, 0, binary, &op_le},
    {"LOG", 1, 1, 0, unary, &op_log},
    {"LOGICAL_AND", 2, 2, 0, binary, &op_and},
    {"LOGICAL_NOT", 1, 1, 0, unary, &op_not},
    {"LOGICAL_OR", 2, 2, 0, binary, &op_or},
    {"LOGISTIC", 1, 1, 0, unary, &op_sigmoid},
    {"MAXIMUM", 2, 2, 0, binary, &op_max},
    {"MINIMUM", 2, 2, 0, binary, &op_min},
    {"MUL", 2, 2, 0, activated, &op_mul},
    {"NEG", 1, 1, 0, unary, &op_neg},
    {"NOT_EQUAL", 2, 2, 0, negated, &op_eq},
    {"POW", 2, 2, 0, binary, &op_pow},
    {"PRELU", 2, 2, 0, prelu, NULL},
    {"QUANTIZE", 1, 1, 0, identity, NULL},
    {"RELU", 1, 1, 0, relu, NULL},
    {"RELU6", 1, 1, 0, clip, up_to_six},
    {"RELU_0_TO_1", 1, 1, 0, clip, up_to_one},
    {"RELU_N1_TO_1", 1, 1, 0, clip, within_one},
    {"ROUND", 1, 1, 0, unary, &op_round},
    {"RSQRT", 1, 1, 0, reciprocal_root, NULL},
    {"SELECT", 3, 3, TFLITE_MOVES, select_rows, NULL},
    {"SELECT_V2", 3, 3, TFLITE_MOVES, select_elements, NULL},
    {"SIGN", 1, 1, 0, sign, NULL},
    {"SIN", 1, 1, 0, unary, &op_sin},
    {"SQRT", 1, 1, 0, unary, &op_sqrt},
    {"SQUARE", 1, 1, 0, square, NULL},
    {"SQUARED_DIFFERENCE", 2, 2, 0, square, NULL},
    {"SUB", 2, 2, 0, activated, &op_sub},
    {"TANH", 1, 1, 0, unary, &op_tanh},
};

const TfliteFamily tflite_arithmetic = {rows, COUNT_OF(rows)};
