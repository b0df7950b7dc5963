/* Relay's QNN dialect, other than its matmuls and convolutions. A scale is followed by its zero point. */
#include "import/relay/layer.h"
#include "layers/activation.h"
#include "layers/statistics.h"
#include "ops/constant.h"

/* A scale or a zero point of `x`: one number, one for each place along `axis`, or a tensor that broadcasts. */
static Value *fit(Builder *builder, Value *parameter, const Value *x, int64_t axis) {
    const char *what = "a scale or a zero point";
    if (builder->failed)
        return NULL;
    if (shape_static_count(&parameter->shape) == 1 || !x->shape.rank)
        return broadcast_single(builder, parameter, x->shape.rank, what);
    if (parameter->shape.rank > 1)
        return broadcast_fit(builder, parameter, &x->shape, what);
    return broadcast_fit_to(builder, parameter, x, attribute_check_axis(builder, axis, x->shape.rank), what);
}

Value *relay_factor(RelayLayer *layer, int index, int axis) {
    enum { QUANTIZED_OPERANDS = 6, ZERO_POINTS = 2 };
    Builder *builder = layer->builder;
    DType own = layer->operands->at[0]->tensor->dtype, wanted = relay_dtype(layer, "out_dtype", own);
    bool narrows = dtype_is_float(own) && (!dtype_is_float(wanted) || dtype_bits(wanted) < dtype_bits(own));
    bool is_quantized = layer->input_count == QUANTIZED_OPERANDS;
    DType dtype = narrows ? own : dtype_is_integer(wanted) && dtype_bits(wanted) < 32 ? DTYPE_I32 : wanted;
    Value *x = layer->inputs[index];
    if (x && dtype_is_float(x->dtype) != dtype_is_float(own))
        return refuse(builder, "type-mismatch", "the input is %s, but the weights are %s", dtype_name(own),
                      dtype_name(x->dtype));
    x = build_cast(builder, x, dtype);
    if (!is_quantized)
        return x;
    Value *zero = term_tensor(layer->evaluator, layer->operands->at[ZERO_POINTS + index]);
    return broadcast_sub(builder, x, build_cast(builder, fit(builder, zero, x, axis), dtype));
}

Value *relay_contraction_result(RelayLayer *layer, Value *y) {
    return build_demote(layer->builder, y, relay_dtype(layer, "out_dtype", layer->operands->at[0]->tensor->dtype));
}

Value *relay_for_sums(Builder *builder, Value *x) {
    return x && dtype_is_whole(x->dtype) && dtype_bits(x->dtype) < 32 ? build_cast(builder, x, DTYPE_I32) : x;
}

/* A tensor and its parameters, which have its rank. */
typedef struct Quantized {
    Value *x, *scale, *zero;
} Quantized;

static Quantized read_quantized(RelayLayer *layer, Value *x, int index, const char *axis_name) {
    Builder *builder = layer->builder;
    int64_t axis = attribute_int(&layer->attributes, axis_name, -1);
    return (Quantized){x, fit(builder, build_cast(builder, layer->inputs[index], DTYPE_F32), x, axis),
                       fit(builder, layer->inputs[index + 1], x, axis)};
}

/* Relay's zero points are int32, and the core's have the type of what is quantized. */
static bool zero_fits(Pool *pool, const Value *zero, DType dtype) {
    if (!zero || zero->dtype == dtype)
        return true;
    if (!zero->constant_depth || !dtype_is_signed(zero->dtype))
        return false;
    const void *data = constant_data(pool, zero);
    for (int64_t i = 0; i < shape_static_count(&zero->shape); i++) {
        Scalar each = scalar_load(zero->dtype, data, i);
        if (scalar_cast(each, zero->dtype, dtype).i != each.i)
            return false;
    }
    return true;
}

static Value *saturate(Builder *builder, Value *x, DType dtype) {
    if (!dtype_is_integer(dtype) || dtype_bits(dtype) > 32)
        return refuse(builder, "type-mismatch", "%s is not a quantized type", dtype_name(dtype));
    return build_cast(builder, relay_clip(builder, x, (double)dtype_lowest(dtype).i, (double)dtype_highest(dtype).i),
                      dtype);
}

/* round(x / scale) + zero, as float64. */
static Value *steps_of(Builder *builder, Quantized q) {
    Value *steps = build_unary(builder, &op_round, broadcast_div(builder, q.x, q.scale));
    return broadcast_add(builder, build_cast(builder, steps, DTYPE_F64), build_cast(builder, q.zero, DTYPE_F64));
}

static Value *quantized(Builder *builder, Quantized q, DType dtype) {
    q.x = build_cast(builder, q.x, DTYPE_F32);
    if (!builder->failed && dtype_bits(dtype) < 32 && zero_fits(builder->pool, q.zero, dtype))
        return build_ternary(builder, &op_quantize, q.x, q.scale, build_cast(builder, q.zero, dtype));
    return saturate(builder, steps_of(builder, q), dtype);
}

static Value *centered(Builder *builder, Quantized q) {
    return broadcast_sub(builder, build_cast(builder, q.x, DTYPE_F64), build_cast(builder, q.zero, DTYPE_F64));
}

static Value *dequantized(Builder *builder, Quantized q) {
    if (!ensure_integer(builder, q.x, "a quantized tensor"))
        return NULL;
    if (zero_fits(builder->pool, q.zero, q.x->dtype))
        return build_ternary(builder, &op_dequantize, q.x, q.scale, build_cast(builder, q.zero, q.x->dtype));
    return broadcast_mul(builder, build_cast(builder, centered(builder, q), DTYPE_F32), q.scale);
}

static Value *quantize(RelayLayer *layer) {
    return quantized(layer->builder, read_quantized(layer, layer->inputs[0], 1, "axis"),
                     relay_dtype(layer, "out_dtype", DTYPE_I8));
}

static Value *dequantize(RelayLayer *layer) {
    Value *y = dequantized(layer->builder, read_quantized(layer, layer->inputs[0], 1, "axis"));
    return build_cast(layer->builder, y, relay_dtype(layer, "out_dtype", DTYPE_F32));
}

/* `x` in whole steps of another scale, with no zero point. Relay multiplies by a 31-bit fraction, which float64
 * matches. Ties go up, or away from zero. */
static Value *rescaled(RelayLayer *layer, Value *x, Value *from, Value *to) {
    Builder *builder = layer->builder;
    x = broadcast_mul(builder, x,
                      broadcast_div(builder, build_cast(builder, from, DTYPE_F64), build_cast(builder, to, DTYPE_F64)));
    if (attribute_choice(&layer->attributes, "rounding", CHOICES("UPWARD", "TONEAREST", "None")) == 1)
        return relay_round(builder, x);
    return build_unary(builder, &op_floor, broadcast_with_number(builder, &op_add, x, 0.5));
}

static Value *in_steps_of(RelayLayer *layer, Quantized q, Value *scale) {
    return ensure_integer(layer->builder, q.x, "a quantized tensor")
               ? rescaled(layer, centered(layer->builder, q), q.scale, scale)
               : NULL;
}

/* Adds the zero point that is the last operand. */
static Value *finish(RelayLayer *layer, Value *steps, DType dtype) {
    return saturate(layer->builder,
                    broadcast_add(layer->builder, steps, relay_scalar(layer, layer->input_count - 1, DTYPE_F64)),
                    dtype);
}

static Value *output_scale(RelayLayer *layer) {
    return relay_scalar(layer, layer->input_count - 2, DTYPE_F32);
}

static Value *requantize(RelayLayer *layer) {
    Value *steps = in_steps_of(layer, read_quantized(layer, layer->inputs[0], 1, "axis"), output_scale(layer));
    return finish(layer, steps, relay_dtype(layer, "out_dtype", DTYPE_I8));
}

static Value *binary(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Quantized a = read_quantized(layer, layer->inputs[0], 2, "lhs_axis"),
              b = read_quantized(layer, layer->inputs[1], 4, "rhs_axis");
    Value *scale = output_scale(layer), *steps;
    if (layer->detail == &op_mul)
        steps = rescaled(layer, broadcast_mul(builder, centered(builder, a), centered(builder, b)),
                         broadcast_mul(builder, a.scale, b.scale), scale);
    else
        steps = broadcast_binary(builder, layer->detail, in_steps_of(layer, a, scale), in_steps_of(layer, b, scale));
    return finish(layer, steps, layer->inputs[0]->dtype);
}

/* The operands are the tensors, their scales, their zero points, and the result's two. */
static Value *concatenate(RelayLayer *layer) {
    int count = (layer->input_count - 2) / 3;
    if (!count || 3 * count + 2 != layer->input_count)
        return refuse(layer->builder, "invalid-relay", "each tensor needs one scale and one zero point");
    Value **parts = ARENA_ARRAY(layer->builder->context->arena, Value *, count);
    for (int i = 0; i < count; i++) {
        Quantized q = {layer->inputs[i], relay_scalar(layer, count + i, DTYPE_F32),
                       relay_scalar(layer, 2 * count + i, DTYPE_I32)};
        parts[i] = finish(layer, in_steps_of(layer, q, output_scale(layer)), layer->inputs[0]->dtype);
    }
    return build_concat(layer->builder, parts, count, relay_axis(layer, "axis"));
}

/* Functions of one tensor are computed in floats, of which a pass makes a table. */
static Value *real_input(RelayLayer *layer) {
    return dequantized(layer->builder, read_quantized(layer, layer->inputs[0], 1, "input_axis"));
}

static Value *real_output(RelayLayer *layer, Value *y) {
    return quantized(layer->builder, read_quantized(layer, y, 3, "output_axis"), layer->inputs[0]->dtype);
}

static Value *unary(RelayLayer *layer) {
    return real_output(layer, build_unary(layer->builder, layer->detail, real_input(layer)));
}

static Value *inverse_root(RelayLayer *layer) {
    return real_output(layer,
                       broadcast_reciprocal(layer->builder, build_unary(layer->builder, &op_sqrt, real_input(layer))));
}

static Value *hard_swish(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = real_input(layer), *gate = relay_clip(builder, broadcast_with_number(builder, &op_add, x, 3), 0, 6);
    return real_output(layer, broadcast_with_number(builder, &op_div, broadcast_mul(builder, x, gate), 6));
}

static Value *leaky_relu(RelayLayer *layer) {
    Value *x = real_input(layer),
          *slope = build_number(layer->builder, x, attribute_float(&layer->attributes, "alpha", 0));
    return real_output(layer, activation_prelu(layer->builder, x, slope));
}

static Value *softmax(RelayLayer *layer) {
    return real_output(layer, statistics_softmax(layer->builder, real_input(layer), relay_axis(layer, "axis")));
}

/* Quantizing or, with a detail, dequantizing in floats. The second operand is a code for the type; 0 does nothing. */
static Value *simulate(RelayLayer *layer) {
    static const DType coded[] = {DTYPE_I8, DTYPE_U8, DTYPE_I32};
    Builder *builder = layer->builder;
    Value *y = layer->inputs[0], *code = relay_scalar(layer, 1, DTYPE_I32);
    Quantized q = read_quantized(layer, build_cast(builder, y, DTYPE_F32), 2, "axis");
    for (int i = 0; i < COUNT_OF(coded); i++) {
        Value *result = layer->detail
                            ? broadcast_mul(builder, build_cast(builder, centered(builder, q), DTYPE_F32), q.scale)
                            : saturate(builder, steps_of(builder, q), coded[i]);
        y = broadcast_where(builder, broadcast_with_number(builder, &op_eq, code, 1 + i),
                            build_cast(builder, result, layer->inputs[0]->dtype), y);
    }
    return y;
}

#define OUTPUT "%output_scale, %output_zero_point"
#define ONE "%x, %scale, %zero_point, " OUTPUT
#define TWO "%lhs, %rhs, %lhs_scale, %lhs_zero_point, %rhs_scale, %rhs_zero_point, " OUTPUT ", lhs_axis=-1, rhs_axis=-1"

static const RelayOperator rows[] = {
    {"qnn.abs", ONE, 0, unary, &op_abs},
    {"qnn.add", TWO, 0, binary, &op_add},
    {"qnn.concatenate", "%data, %input_scales, %input_zero_points, " OUTPUT ", axis=0", RELAY_TUPLES, concatenate,
     NULL},
    {"qnn.dequantize", "%data, %input_scale, %input_zero_point, axis=-1, out_dtype=\"float32\"", 0, dequantize, NULL},
    {"qnn.erf", ONE, 0, unary, &op_erf},
    {"qnn.exp", ONE, 0, unary, &op_exp},
    {"qnn.hardswish", ONE, 0, hard_swish, NULL},
    {"qnn.leaky_relu", "%x, alpha, %input_scale, %input_zero_point, " OUTPUT, 0, leaky_relu, NULL},
    {"qnn.log", ONE, 0, unary, &op_log},
    {"qnn.mul", TWO, 0, binary, &op_mul},
    {"qnn.quantize", "%data, " OUTPUT ", axis=-1, out_dtype=\"int8\"", RELAY_FLOATS, quantize, NULL},
    {"qnn.requantize",
     "%data, %input_scale, %input_zero_point, " OUTPUT
     ", axis=-1, rounding=\"None\", compute_dtype=\"None\", out_dtype=\"int8\"",
     0, requantize, NULL},
    {"qnn.rsqrt", ONE, 0, inverse_root, NULL},
    {"qnn.sigmoid", ONE, 0, unary, &op_sigmoid},
    {"qnn.simulated_dequantize", "%data, %in_dtype, %input_scale, %input_zero_point, axis=-1", 0, simulate,
     &op_dequantize},
    {"qnn.simulated_quantize", "%data, %out_dtype, " OUTPUT ", axis=-1", RELAY_FLOATS, simulate, NULL},
    {"qnn.softmax", ONE ", axis=-1", 0, softmax, NULL},
    {"qnn.sqrt", ONE, 0, unary, &op_sqrt},
    {"qnn.subtract", TWO, 0, binary, &op_sub},
    {"qnn.tanh", ONE, 0, unary, &op_tanh},
};

const RelayFamily relay_quantized = {rows, COUNT_OF(rows)};
