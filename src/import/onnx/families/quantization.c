/* ONNX's quantized operators. Each becomes dequantize, a float op and quantize, from which a pass can recover integer
 * arithmetic. ConvInteger and MatMulInteger stay in int32, since float32 cannot hold their sums. */
#include "import/onnx/families/windows.h"
#include "import/rearrange.h"
#include "import/statistics.h"

#include <inttypes.h>

/* Where the entries of a scale or a zero point apply. */
typedef struct Granularity {
    int64_t axis;  /* that a list of them runs along; it may be negative */
    int64_t block; /* how many elements along it share one; 0 unless they come in blocks */
} Granularity;

/* One scale for each block of `axis`, stretched to one for each element. */
static Value *fit_blocks(Layer *layer, Value *parameter, const Shape *shape, Granularity granularity,
                         const char *what) {
    Builder *builder = layer->builder;
    int axis = layer_check_axis(layer, granularity.axis, shape->rank);
    Sym block = sym_const(builder->pool, granularity.block);
    if (!ensure_rank(builder, parameter, shape->rank, what) ||
        !ENSURE(builder, sym_eq(parameter->shape.dims[axis], sym_ceil_div(shape->dims[axis], block)), "shape-mismatch",
                "%s is %s, which does not cover axis %d of %s in blocks of %" PRId64, what,
                describe_type(builder, parameter), axis, describe_shape(builder, shape), granularity.block))
        return NULL;
    parameter = rearrange_repeat(builder, parameter, axis, block);
    parameter = build_slice_axis(builder, parameter, axis, sym_const(builder->pool, 0), shape->dims[axis]);
    return numpy_fit(builder, parameter, shape, what);
}

static Value *fit_parameter(Layer *layer, Value *parameter, const Value *x, Granularity granularity, const char *what) {
    Builder *builder = layer->builder;
    if (builder->failed)
        return NULL;
    if (shape_static_count(&parameter->shape) == 1 || (!x->shape.rank && parameter->shape.rank == 1))
        return numpy_single(builder, parameter, x->shape.rank, what);
    if (granularity.block)
        return fit_blocks(layer, parameter, &x->shape, granularity, what);
    if (parameter->shape.rank > 1)
        return numpy_fit(builder, parameter, &x->shape, what);
    return numpy_fit_at(builder, parameter, &x->shape, layer_check_axis(layer, granularity.axis, x->shape.rank), what);
}

static Value *convert(Layer *layer, const OpDef *op, Value *const operands[3], Granularity granularity) {
    Value *scale = fit_parameter(layer, operands[1], operands[0], granularity, "the scale");
    Value *zero = fit_parameter(layer, operands[2], operands[0], granularity, "the zero point");
    return build_ternary(layer->builder, op, operands[0], scale, zero);
}

static Value *zero_of(Builder *builder, DType dtype) {
    return builder->failed ? NULL : build_scalar(builder, dtype, 0, (Scalar){0});
}

static Granularity read_granularity(Layer *layer) {
    Granularity granularity = {layer_int(layer, "axis", 1), layer_int(layer, "block_size", 0)};
    if (granularity.block < 0 || granularity.block > SYM_MAX_SIZE)
        refuse(layer->builder, "invalid-attribute", "the block size cannot be %" PRId64, granularity.block);
    return granularity;
}

static Value *quantize_linear(Layer *layer) {
    Builder *builder = layer->builder;
    Value *scale = layer->inputs[1], *zero = layer_input(layer, 2);
    DType dtype = layer_dtype(layer, "output_dtype", zero ? zero->dtype : DTYPE_U8);
    DType precision = layer_dtype(layer, "precision", dtype_is_float(scale->dtype) ? scale->dtype : DTYPE_F32);
    layer_flag(layer, "saturate", true); /* it matters only to the 8-bit floats */
    if (!builder->failed && zero && zero->dtype != dtype)
        return refuse(builder, "type-mismatch", "the zero point is %s, but 'output_dtype' is %s",
                      dtype_name(zero->dtype), dtype_name(dtype));
    Value *x = build_cast(builder, layer->inputs[0], precision);
    scale = build_cast(builder, scale, precision);
    return convert(layer, &op_quantize, (Value *[]){x, scale, zero ? zero : zero_of(builder, dtype)},
                   read_granularity(layer));
}

static Value *dequantize_linear(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *zero = layer_input(layer, 2);
    DType dtype = layer_dtype(layer, "output_dtype", layer->inputs[1]->dtype);
    Value *scale = dtype == layer->inputs[1]->dtype ? layer->inputs[1] : numpy_widen(builder, layer->inputs[1]);
    Value *operands[] = {x, scale, zero ? zero : zero_of(builder, x->dtype)};
    return build_cast(builder, convert(layer, &op_dequantize, operands, read_granularity(layer)), dtype);
}

static Value *dynamic_quantize_linear(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    Ints axes = numpy_axes(0, x->shape.rank);
    Value *low = numpy_with_number(builder, &op_min, statistics_reduce(builder, x, REDUCE_MIN, &axes), 0);
    Value *high = numpy_with_number(builder, &op_max, statistics_reduce(builder, x, REDUCE_MAX, &axes), 0);
    Value *scale = numpy_with_number(builder, &op_div, numpy_sub(builder, high, low), UINT8_MAX);
    Value *all_zero = numpy_with_number(builder, &op_eq, scale, 0);
    scale = numpy_where(builder, all_zero, build_number(builder, scale, 1), scale);
    Value *origin = build_scalar(builder, DTYPE_U8, x->shape.rank, (Scalar){0});
    Value *zero = build_ternary(builder, &op_quantize, build_unary(builder, &op_neg, low), scale, origin);
    layer_set_output(layer, 1, build_reshape(builder, scale, &(Shape){0}));
    layer_set_output(layer, 2, build_reshape(builder, zero, &(Shape){0}));
    return build_ternary(builder, &op_quantize, x, scale, zero);
}

/* The float32 value of input `index`, whose scale and zero point follow it. */
static Value *dequantized_input(Layer *layer, int index, int64_t axis) {
    Value *operands[] = {layer->inputs[index], numpy_widen(layer->builder, layer->inputs[index + 1]),
                         layer->inputs[index + 2]};
    return convert(layer, &op_dequantize, operands, (Granularity){axis, 0});
}

/* Quantizes by the scale at input `index` and the zero point after it. */
static Value *quantized_output(Layer *layer, Value *result, int index, int64_t axis) {
    Value *operands[] = {result, numpy_widen(layer->builder, layer->inputs[index]), layer->inputs[index + 1]};
    return convert(layer, &op_quantize, operands, (Granularity){axis, 0});
}

/* A weight's scales run along its output channels, whatever the number of groups. */
static Value *qlinear_conv(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = dequantized_input(layer, 0, 1), *weights = dequantized_input(layer, 3, 0), *bias = layer_input(layer, 8);
    if (bias && ensure_integer(builder, bias, "the bias")) {
        Value *scale =
            numpy_mul(builder, numpy_single(builder, layer->inputs[1], 0, "the input's scale"), layer->inputs[4]);
        bias = convert(layer, &op_dequantize, (Value *[]){bias, scale, zero_of(builder, bias->dtype)},
                       (Granularity){0, 0});
    }
    Convolution conv = onnx_read_convolution(layer, weights, bias);
    return quantized_output(layer, sliding_conv(builder, x, &conv), 6, 1);
}

/* Lists of parameters run along the rows of the left operand and the columns of the right. */
enum { ROWS = -2, COLUMNS = -1 };

static Value *qlinear_matmul(Layer *layer) {
    Value *a = dequantized_input(layer, 0, ROWS), *b = dequantized_input(layer, 3, COLUMNS);
    return quantized_output(layer, numpy_matmul(layer->builder, a, b), 6, ROWS);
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
    return numpy_matmul(layer->builder, a, centered_input(layer, 1, COLUMNS));
}

static const Operator rows[] = {
    {"ConvInteger", 10, 2, 4, 1, INTEGERS, conv_integer, NULL},
    {"DequantizeLinear", 10, 2, 3, 1, INTEGERS, dequantize_linear, NULL},
    {"DynamicQuantizeLinear", 11, 1, 1, 3, FLOATS, dynamic_quantize_linear, NULL},
    {"MatMulInteger", 10, 2, 4, 1, INTEGERS, matmul_integer, NULL},
    {"QLinearConv", 10, 8, 9, 1, INTEGERS, qlinear_conv, NULL},
    {"QLinearMatMul", 10, 8, 8, 1, INTEGERS, qlinear_matmul, NULL},
    {"QuantizeLinear", 10, 2, 3, 1, NUMBERS, quantize_linear, NULL},
};

const OperatorFamily onnx_quantization = {"", rows, COUNT_OF(rows)};
