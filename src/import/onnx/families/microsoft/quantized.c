/* The operators that ONNX Runtime's quantizers write. Like ONNX's own, each becomes dequantize, a float op and
 * quantize.
 */
#include "import/onnx/families/microsoft/quantized.h"

#include "layers/low_precision.h"
#include "layers/rearrange.h"
#include "layers/statistics.h"

static Value *fit_parameter(Builder *builder, Value *parameter, const Value *x, int axis, const char *what) {
    if (builder->failed)
        return NULL;
    if (shape_static_count(&parameter->shape) == 1)
        return broadcast_single(builder, parameter, x->shape.rank, what);
    if (parameter->shape.rank == 1)
        return broadcast_fit_at(builder, parameter, &x->shape, x->shape.rank + axis, what);
    return broadcast_fit(builder, parameter, &x->shape, what);
}

/* `op` on x, with the parameters of `place`. A zero point that is left out is a 0 of `dtype`. */
static Value *convert(Layer *layer, const OpDef *op, Value *x, QuantizedInput place, DType dtype) {
    Builder *builder = layer->builder;
    Value *scale = layer_input(layer, place.scale), *zero = layer_input(layer, place.zero);
    if (!scale)
        return refuse(builder, "invalid-model", "input %d cannot be left out", place.scale);
    zero = zero ? zero : build_scalar(builder, dtype, 0, (Scalar){0});
    scale = fit_parameter(builder, low_precision_widen(builder, scale), x, place.axis, "the scale");
    return build_ternary(builder, op, x, scale, fit_parameter(builder, zero, x, place.axis, "the zero point"));
}

Value *onnx_dequantize_input(Layer *layer, QuantizedInput input) {
    Value *x = layer_input(layer, input.values);
    if (!x)
        return refuse(layer->builder, "invalid-model", "input %d cannot be left out", input.values);
    return convert(layer, &op_dequantize, x, input, x->dtype);
}

/* An input that is followed by its scale and its zero point. */
static Value *dequantized(Layer *layer, int index) {
    return onnx_dequantize_input(layer, (QuantizedInput){index, index + 1, index + 2, -1});
}

/* Quantizes with the scale at input `index` and the zero point after it. With no zero point, the type is the first
 * input's. */
static Value *quantized(Layer *layer, Value *y, int index) {
    return convert(layer, &op_quantize, y, (QuantizedInput){0, index, index + 1, -1}, layer->inputs[0]->dtype);
}

/* For these, the row's detail names the float operator. */
static Value *standard(Layer *layer) {
    return layer_apply(layer, layer->detail, layer->inputs, layer->input_count)[0];
}

static Value *qlinear_unary(Layer *layer) {
    Value *x = dequantized(layer, 0);
    return quantized(layer, layer_apply(layer, layer->detail, &x, 1)[0], 3);
}

static Value *qlinear_binary(Layer *layer) {
    Value *a = dequantized(layer, 0), *b = dequantized(layer, 3);
    return quantized(layer, layer_apply(layer, layer->detail, (Value *[]){a, b}, 2)[0], 6);
}

static Value *qlinear_pool(Layer *layer) {
    Builder *builder = layer->builder;
    int last = layer->inputs[0]->shape.rank - 1;
    bool moves = attribute_flag(&layer->attributes, "channels_last", false) && last > 1;
    Value *x = dequantized(layer, 0);
    x = moves ? rearrange_move_axis(builder, x, last, 1) : x;
    Value *y = layer_apply(layer, layer->detail, &x, 1)[0];
    return quantized(layer, moves ? rearrange_move_axis(builder, y, 1, last) : y, 3);
}

static Value *qlinear_concat(Layer *layer) {
    int count = (layer->input_count - 2) / 3;
    if (layer->input_count != 2 + 3 * count)
        return refuse(layer->builder, "invalid-model", "each of its parts needs a scale and a zero point");
    Value **parts = ARENA_ARRAY(layer->builder->context->arena, Value *, count);
    for (int i = 0; i < count; i++)
        parts[i] = dequantized(layer, 2 + 3 * i);
    return quantized(layer, layer_apply(layer, "Concat", parts, count)[0], 0);
}

static Value *qlinear_where(Layer *layer) {
    Value *then = dequantized(layer, 1), *otherwise = dequantized(layer, 4);
    return quantized(layer, broadcast_where(layer->builder, layer->inputs[0], then, otherwise), 7);
}

/* Before opset 13, a softmax spans all axes from its own on. */
static Value *qlinear_softmax(Layer *layer) {
    Builder *builder = layer->builder;
    const Shape *shape = &layer->inputs[0]->shape;
    int axis = attribute_axis(&layer->attributes, "axis", -1, shape->rank);
    bool flattens = attribute_count(&layer->attributes, "opset", 0) < 13;
    Value *x = dequantized(layer, 0);
    Value *y = statistics_softmax(builder, flattens ? rearrange_flatten(builder, x, axis) : x, flattens ? 1 : axis);
    return quantized(layer, build_reshape(builder, y, shape), 3);
}

static Value *qgemm(Layer *layer) {
    enum { A_SCALE = 1, B = 3, B_SCALE, B_ZERO, C, Y_SCALE };
    Builder *builder = layer->builder;
    Value *a = dequantized(layer, 0), *c = layer_input(layer, C);
    Value *b = onnx_dequantize_input(
        layer, (QuantizedInput){B, B_SCALE, B_ZERO, attribute_flag(&layer->attributes, "transB", false) ? -2 : -1});
    /* The bias has the scale of the integer matmul's result, so alpha multiplies it too. */
    if (c && ensure_integer(builder, c, "C")) {
        Value *scale = broadcast_mul(builder, layer->inputs[A_SCALE], layer->inputs[B_SCALE]);
        scale = broadcast_with_number(builder, &op_mul, scale, attribute_float(&layer->attributes, "alpha", 1));
        c = broadcast_mul(builder, build_cast(builder, c, DTYPE_F32), scale);
    }
    Value *y = layer_apply(layer, "Gemm", (Value *[]){a, b, c}, 3)[0];
    return layer_input(layer, Y_SCALE) ? quantized(layer, y, Y_SCALE) : y;
}

Value *onnx_add_bias(Layer *layer, Value *y, int index, DType dtype) {
    Builder *builder = layer->builder;
    Value *bias = layer_input(layer, index);
    if (y && bias)
        y = broadcast_add(builder, y,
                          broadcast_fit(builder, low_precision_widen(builder, bias), &y->shape, "the bias"));
    return build_cast(builder, y, dtype);
}

static Value *matmul_integer_to_float(Layer *layer) {
    Value *a = onnx_dequantize_input(layer, (QuantizedInput){0, 2, 4, -2});
    Value *b = onnx_dequantize_input(layer, (QuantizedInput){1, 3, 5, -1});
    return onnx_add_bias(layer, broadcast_matmul(layer->builder, a, b), 6, layer->inputs[2]->dtype);
}

static Value *dynamic_quantize_matmul(Layer *layer) {
    Value **rounded = layer_apply(layer, "DynamicQuantizeLinear", layer->inputs, 1);
    Value *a = layer_apply(layer, "DequantizeLinear", rounded, 3)[0];
    return onnx_add_bias(layer, broadcast_matmul(layer->builder, a, dequantized(layer, 1)), 4, DTYPE_F32);
}

static const Operator rows[] = {
    {"DequantizeLinear", 1, 2, 3, 1, INTEGERS | SMALL, standard, "DequantizeLinear"},
    {"DynamicQuantizeMatMul", 1, 3, 5, 1, FLOATS, dynamic_quantize_matmul, NULL},
    {"MatMulIntegerToFloat", 1, 4, 7, 1, INTEGERS, matmul_integer_to_float, NULL},
    {"QGemm", 1, 6, 9, 1, INTEGERS, qgemm, NULL},
    {"QLinearAdd", 1, 2, 8, 1, INTEGERS, qlinear_binary, "Add"},
    {"QLinearAveragePool", 1, 2, 5, 1, INTEGERS, qlinear_pool, "AveragePool"},
    {"QLinearConcat", 1, 5, MANY, 1, FLOATS, qlinear_concat, NULL},
    {"QLinearGlobalAveragePool", 1, 5, 5, 1, INTEGERS, qlinear_pool, "GlobalAveragePool"},
    {"QLinearLeakyRelu", 1, 2, 5, 1, INTEGERS, qlinear_unary, "LeakyRelu"},
    {"QLinearMul", 1, 2, 8, 1, INTEGERS, qlinear_binary, "Mul"},
    {"QLinearSigmoid", 1, 2, 5, 1, INTEGERS, qlinear_unary, "Sigmoid"},
    {"QLinearSoftmax", 1, 2, 5, 1, INTEGERS, qlinear_softmax, NULL},
    {"QLinearWhere", 1, 9, 9, 1, BOOLS, qlinear_where, NULL},
    {"QuantizeLinear", 1, 2, 3, 1, FLOATS, standard, "QuantizeLinear"},
};

const OperatorFamily onnx_microsoft_quantized = {"com.microsoft", rows, COUNT_OF(rows)};
