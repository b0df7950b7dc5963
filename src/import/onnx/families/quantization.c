/* ONNX's quantized operators. Each becomes dequantize, a float op and quantize, from which a pass can recover integer
 * arithmetic. ConvInteger and MatMulInteger stay in int32, since float32 cannot hold their sums. */
#include "import/onnx/families/nn/windows.h"
#include "layers/low_precision.h"

#include <inttypes.h>

/* Where the entries of a scale or a zero point apply. */
typedef struct Granularity {
    int64_t axis;  /* that a list of them runs along; it may be negative */
    int64_t block; /* how many elements along it share one; 0 unless they come in blocks */
} Granularity;

static Value *fit_parameter(Layer *layer, Value *parameter, const Value *x, Granularity granularity, const char *what) {
    Builder *builder = layer->builder;
    if (!parameter || !x)
        return NULL;
    if (shape_static_count(&parameter->shape) == 1 || (!x->shape.rank && parameter->shape.rank == 1))
        return broadcast_single(builder, parameter, x->shape.rank, what);
    if (parameter->shape.rank > 1)
        return broadcast_fit(builder, parameter, &x->shape, what);
    return broadcast_fit_at(builder, parameter, &x->shape,
                            attribute_check_axis(layer->builder, granularity.axis, x->shape.rank), what);
}

/* Quantizing to a low-precision float leaves no integer arithmetic to recover, so plain ops are used. The quantized
 * value stays in the wide type. */
static Value *apply(Builder *builder, const OpDef *op, Value *x, Value *scale, Value *zero) {
    if (builder->failed || !dtype_is_float(zero->dtype))
        return build_ternary(builder, op, x, scale, zero);
    if (op == &op_quantize)
        return broadcast_add(builder, build_cast(builder, build_binary(builder, &op_div, x, scale), DTYPE_F32),
                             low_precision_widen(builder, zero));
    Value *steps = broadcast_sub(builder, low_precision_widen(builder, x), low_precision_widen(builder, zero));
    return build_cast(builder, broadcast_mul(builder, steps, low_precision_widen(builder, scale)), scale->dtype);
}

/* Splits `axis` of `value` in two: the blocks, and the `block` elements of each. */
static Value *split_axis(Builder *builder, Value *value, int axis, Sym blocks, Sym block) {
    if (builder->failed || !ensure_rank_fits(builder, value->shape.rank + 1))
        return NULL;
    Shape shape = {.rank = value->shape.rank + 1};
    for (int i = 0; i < value->shape.rank; i++)
        shape.dims[i + (i > axis)] = value->shape.dims[i];
    shape.dims[axis] = blocks;
    shape.dims[axis + 1] = block;
    return build_reshape(builder, value, &shape);
}

/* `shape` has an entry for each block. */
static Value *fit_blocks(Builder *builder, Value *parameter, const Shape *shape, int axis, const char *what) {
    if (!parameter)
        return NULL;
    if (shape_static_count(&parameter->shape) == 1)
        return broadcast_single(builder, parameter, shape->rank + 1, what);
    if (!ensure_rank(builder, parameter, shape->rank, what) ||
        !ENSURE(builder, sym_eq(parameter->shape.dims[axis], shape->dims[axis]), "shape-mismatch",
                "%s is %s, but axis %d of the input has %s blocks", what, describe_type(builder, parameter), axis,
                sym_text(shape->dims[axis])))
        return NULL;
    return split_axis(builder, broadcast_fit(builder, parameter, shape, what), axis, shape->dims[axis],
                      sym_const(builder->pool, 1));
}

/* The blocks get their own axis, along which the parameters broadcast. Expanding them to the weight's size instead
 * would stop the weight from being a constant. */
static Value *convert_blocks(Layer *layer, const OpDef *op, Value *const operands[3], Granularity granularity) {
    Builder *builder = layer->builder;
    Shape shape = operands[0]->shape, padded = shape, coarse = shape;
    int axis = attribute_check_axis(layer->builder, granularity.axis, shape.rank);
    if (builder->failed)
        return NULL;
    Sym block = sym_const(builder->pool, granularity.block), none = sym_const(builder->pool, 0);
    coarse.dims[axis] = sym_ceil_div(shape.dims[axis], block);
    block = sym_is(coarse.dims[axis], 1) ? shape.dims[axis] : block;
    padded.dims[axis] = sym_mul(coarse.dims[axis], block);
    PadAttributes pad = {.before.rank = shape.rank, .after.rank = shape.rank};
    for (int i = 0; i < shape.rank; i++) {
        pad.before.dims[i] = none;
        pad.after.dims[i] = sym_sub(padded.dims[i], shape.dims[i]);
    }
    Value *x = build_pad(builder, operands[0], build_number(builder, operands[0], 0), &pad);
    x = split_axis(builder, x, axis, coarse.dims[axis], block);
    Value *scale = fit_blocks(builder, operands[1], &coarse, axis, "the scale");
    Value *result = apply(builder, op, x, scale, fit_blocks(builder, operands[2], &coarse, axis, "the zero point"));
    return build_slice_axis(builder, build_reshape(builder, result, &padded), axis, none, shape.dims[axis]);
}

static Value *convert(Layer *layer, const OpDef *op, Value *const operands[3], Granularity granularity) {
    if (!layer->builder->failed && granularity.block && shape_static_count(&operands[1]->shape) != 1)
        return convert_blocks(layer, op, operands, granularity);
    Value *scale = fit_parameter(layer, operands[1], operands[0], granularity, "the scale");
    Value *zero = fit_parameter(layer, operands[2], operands[0], granularity, "the zero point");
    return apply(layer->builder, op, operands[0], scale, zero);
}

static Value *zero_of(Builder *builder, DType dtype) {
    return builder->failed ? NULL : build_scalar(builder, dtype, 0, (Scalar){0});
}

static bool ensure_quantized(Builder *builder, DType dtype, const Value *zero) {
    if (builder->failed)
        return false;
    if (dtype_is_float(dtype) && (dtype_bits(dtype) > 8 || dtype == DTYPE_F8E8M0))
        refuse(builder, "type-mismatch", "%s is not a quantized type", dtype_name(dtype));
    else if (zero && zero->dtype != dtype)
        refuse(builder, "type-mismatch", "the zero point is %s, but the quantized type is %s", dtype_name(zero->dtype),
               dtype_name(dtype));
    return !builder->failed;
}

/* The result type that a scale's type implies. */
static DType scale_precision(const Value *scale) {
    return dtype_is_float(scale->dtype) && dtype_bits(scale->dtype) > 8 ? scale->dtype : DTYPE_F32;
}

static Granularity read_granularity(Layer *layer) {
    Granularity granularity = {attribute_int(&layer->attributes, "axis", 1),
                               attribute_int(&layer->attributes, "block_size", 0)};
    if (granularity.block < 0 || granularity.block > SYM_MAX_SIZE)
        refuse(layer->builder, "invalid-attribute", "the block size cannot be %" PRId64, granularity.block);
    return granularity;
}

static Value *quantize_linear(Layer *layer) {
    Builder *builder = layer->builder;
    Value *scale = layer->inputs[1], *zero = layer_input(layer, 2);
    DType dtype = layer_dtype(layer, "output_dtype", zero ? zero->dtype : DTYPE_U8);
    DType precision = layer_dtype(layer, "precision", scale_precision(scale));
    bool saturates = attribute_flag(&layer->attributes, "saturate", true);
    if (!ensure_quantized(builder, dtype, zero))
        return NULL;
    Value *x = build_cast(builder, layer->inputs[0], precision);
    scale = build_cast(builder, scale, precision);
    Value *operands[] = {x, scale, zero ? zero : zero_of(builder, dtype)};
    return low_precision_cast(builder, convert(layer, &op_quantize, operands, read_granularity(layer)), dtype,
                              saturates);
}

static Value *dequantize_linear(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *zero = layer_input(layer, 2);
    DType dtype = layer_dtype(layer, "output_dtype", scale_precision(layer->inputs[1]));
    if (!ensure_quantized(builder, x->dtype, zero))
        return NULL;
    Value *scale = dtype == layer->inputs[1]->dtype ? layer->inputs[1] : low_precision_widen(builder, layer->inputs[1]);
    Value *operands[] = {x, scale, zero ? zero : zero_of(builder, x->dtype)};
    return build_cast(builder, convert(layer, &op_dequantize, operands, read_granularity(layer)), dtype);
}

static Value *dynamic_quantize_linear(Layer *layer) {
    Builder *builder = layer->builder;
    DynamicQuantized parts = low_precision_quantize(builder, layer->inputs[0]);
    layer_set_output(layer, 1, build_reshape(builder, parts.scale, &(Shape){0}));
    layer_set_output(layer, 2, build_reshape(builder, parts.zero, &(Shape){0}));
    return parts.integers;
}

/* The float32 value of input `index`, whose scale and zero point follow it. */
static Value *dequantized_input(Layer *layer, int index, int64_t axis) {
    Value *operands[] = {layer->inputs[index], low_precision_widen(layer->builder, layer->inputs[index + 1]),
                         layer->inputs[index + 2]};
    return convert(layer, &op_dequantize, operands, (Granularity){axis, 0});
}

/* Quantizes by the scale at input `index` and the zero point after it. */
static Value *quantized_output(Layer *layer, Value *result, int index, int64_t axis) {
    Value *operands[] = {result, low_precision_widen(layer->builder, layer->inputs[index]), layer->inputs[index + 1]};
    result = convert(layer, &op_quantize, operands, (Granularity){axis, 0});
    return low_precision_cast(layer->builder, result, operands[2]->dtype, true);
}

/* Input `index` less its zero point, as float32. */
static Value *steps_of_input(Layer *layer, int index, int64_t axis) {
    Value *one = build_scalar(layer->builder, DTYPE_F32, 0, (Scalar){.f = 1});
    return convert(layer, &op_dequantize, (Value *[]){layer->inputs[index], one, layer->inputs[index + 2]},
                   (Granularity){axis, 0});
}

/* The scales are applied last, so the sums are of integers. Below 2^24 those are exact in any order, and a result
 * near a rounding tie rounds as it does in integer arithmetic. A weight's scales run along its output channels,
 * whatever the number of groups. */
static Value *qlinear_conv(Layer *layer) {
    Builder *builder = layer->builder;
    Value **in = layer->inputs, *bias = layer_input(layer, 8);
    Value *x = steps_of_input(layer, 0, 1), *weights = steps_of_input(layer, 3, 0);
    if (bias && ensure_integer(builder, bias, "the bias"))
        bias = build_cast(builder, bias, DTYPE_F32);
    Convolution conv = onnx_read_convolution(layer, weights, bias);
    Value *sums = sliding_conv(builder, x, &conv);
    Value *unit = broadcast_mul(builder, broadcast_single(builder, in[1], 0, "the input's scale"), in[4]);
    Value *step = broadcast_div(builder, in[6], unit);
    return convert(layer, &op_quantize, (Value *[]){sums, low_precision_widen(builder, step), in[7]},
                   (Granularity){1, 0});
}

/* Lists of parameters run along the rows of the left operand and the columns of the right. */
enum { ROWS = -2, COLUMNS = -1 };

static Value *qlinear_matmul(Layer *layer) {
    Value *a = dequantized_input(layer, 0, ROWS), *b = dequantized_input(layer, 3, COLUMNS);
    return quantized_output(layer, broadcast_matmul(layer->builder, a, b), 6, ROWS);
}

/* Input `index` as int32, less its zero point. */
static Value *centered_input(Layer *layer, int index, int64_t axis) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[index], *zero = layer_input(layer, index + 2);
    if (zero && zero->dtype != x->dtype)
        return refuse(builder, "type-mismatch", "an operand is %s, but its zero point is %s", dtype_name(x->dtype),
                      dtype_name(zero->dtype));
    Value *wide = ensure_integer(builder, x, "each operand") ? build_cast(builder, x, DTYPE_I32) : NULL;
    if (!zero)
        return wide;
    zero = fit_parameter(layer, zero, x, (Granularity){axis, 0}, "the zero point");
    return build_binary(builder, &op_sub, wide, build_cast(builder, zero, DTYPE_I32));
}

static Value *conv_integer(Layer *layer) {
    Value *x = centered_input(layer, 0, 1);
    Convolution conv = onnx_read_convolution(layer, centered_input(layer, 1, 0), NULL);
    return sliding_conv(layer->builder, x, &conv);
}

static Value *matmul_integer(Layer *layer) {
    Value *a = centered_input(layer, 0, ROWS);
    return broadcast_matmul(layer->builder, a, centered_input(layer, 1, COLUMNS));
}

static const Operator rows[] = {
    {"ConvInteger", 10, 2, 4, 1, INTEGERS, conv_integer, NULL},
    {"DequantizeLinear", 10, 2, 3, 1, NUMBERS | SMALL, dequantize_linear, NULL},
    {"DynamicQuantizeLinear", 11, 1, 1, 3, FLOATS, dynamic_quantize_linear, NULL},
    {"MatMulInteger", 10, 2, 4, 1, INTEGERS, matmul_integer, NULL},
    {"QLinearConv", 10, 8, 9, 1, INTEGERS, qlinear_conv, NULL},
    {"QLinearMatMul", 10, 8, 8, 1, NUMBERS | SMALL, qlinear_matmul, NULL},
    {"QuantizeLinear", 10, 2, 3, 1, NUMBERS, quantize_linear, NULL},
};

const OperatorFamily onnx_quantization = {"", rows, COUNT_OF(rows)};
