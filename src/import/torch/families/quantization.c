/* PyTorch's quantize and dequantize operators, from which a pass recovers integer arithmetic. */
#include "import/torch/call.h"
#include "layers/statistics.h"

/* A scale or a zero point: one for the tensor, or a list along the argument "axis". */
static Value *read_parameter(Call *call, const char *one, const char *list, DType dtype) {
    Builder *builder = call->builder;
    const char *name = call_either(call, one, list);
    int rank = call->self->shape.rank;
    if (!call_has(call, name))
        return build_scalar(builder, dtype, rank, (Scalar){0});
    Value *parameter = build_cast(builder, call_value(call, name), dtype);
    if (!call_has(call, "axis"))
        return broadcast_single(builder, parameter, rank, name);
    return broadcast_fit_to(builder, parameter, call->self, attribute_axis(&call->attributes, "axis", 0, rank), name);
}

static Value *read_scale(Call *call) {
    return read_parameter(call, "scale", "scales", DTYPE_F32);
}

static Value *read_zero(Call *call, DType dtype) {
    return read_parameter(call, "zero_point", "zero_points", dtype);
}

/* quant_min and quant_max may be tighter than the type's own limits. */
static Value *quantize_clamped(Call *call, Value *scale, Value *zero) {
    Builder *builder = call->builder;
    int64_t low = attribute_int(&call->attributes, "quant_min", 0),
            high = attribute_int(&call->attributes, "quant_max", 0);
    Value *quantized = build_ternary(builder, &op_quantize, build_cast(builder, call->self, DTYPE_F32), scale, zero);
    if (quantized && low > dtype_lowest(quantized->dtype).i)
        quantized = broadcast_with_number(builder, &op_max, quantized, (double)low);
    if (quantized && high < dtype_highest(quantized->dtype).i)
        quantized = broadcast_with_number(builder, &op_min, quantized, (double)high);
    return quantized;
}

static Value *quantize(Call *call) {
    Value *scale = read_scale(call);
    return quantize_clamped(call, scale, read_zero(call, call->result_type));
}

static Value *dequantize(Call *call) {
    call_ignore(call, "quant_min");
    call_ignore(call, "quant_max");
    Value *scale = read_scale(call);
    return build_ternary(call->builder, &op_dequantize, call->self, scale, read_zero(call, call->self->dtype));
}

/* The scale and the zero point whose quantized range covers the input and 0. */
static Value *choose_parameters(Call *call) {
    Builder *builder = call->builder;
    double low = attribute_float(&call->attributes, "quant_min", 0),
           high = attribute_float(&call->attributes, "quant_max", 0);
    Ints axes = make_axes(0, call->self->shape.rank);
    Value *least =
        broadcast_with_number(builder, &op_min, statistics_reduce(builder, call->self, REDUCE_MIN, &axes), 0);
    Value *most = broadcast_with_number(builder, &op_max, statistics_reduce(builder, call->self, REDUCE_MAX, &axes), 0);
    Value *scale = broadcast_with_number(builder, &op_div, broadcast_sub(builder, most, least), high - low);
    scale = broadcast_with_number(builder, &op_max, scale, attribute_float(&call->attributes, "eps", 0));
    Value *steps = build_unary(builder, &op_round, broadcast_div(builder, least, scale));
    Value *zero = broadcast_clip(builder, broadcast_sub(builder, build_number(builder, steps, low), steps), low, high);
    call_yield_value(call, broadcast_single(builder, scale, 1, "the scale"));
    return broadcast_single(builder, zero, 1, "the zero point");
}

static const TorchOperator rows[] = {
    {"choose_qparams", AS_GIVEN, choose_parameters, NULL}, {"dequantize_per_channel", AS_GIVEN, dequantize, NULL},
    {"dequantize_per_tensor", AS_GIVEN, dequantize, NULL}, {"quantize_per_channel", AS_GIVEN, quantize, NULL},
    {"quantize_per_tensor", AS_GIVEN, quantize, NULL},
};

const TorchFamily torch_quantization = {"quantized_decomposed.", rows, COUNT_OF(rows)};

static Value *round_trip(Call *call) {
    int64_t low = attribute_int(&call->attributes, "quant_min", 0),
            high = attribute_int(&call->attributes, "quant_max", 0);
    DType dtype = low >= 0 && high <= UINT8_MAX ? DTYPE_U8 : low >= INT8_MIN && high <= INT8_MAX ? DTYPE_I8 : DTYPE_I32;
    Value *scale = read_scale(call), *zero = read_zero(call, dtype);
    return build_ternary(call->builder, &op_dequantize, quantize_clamped(call, scale, zero), scale, zero);
}

static const TorchOperator training_rows[] = {
    {"fake_quantize_per_channel_affine", AS_GIVEN, round_trip, NULL},
    {"fake_quantize_per_tensor_affine", AS_GIVEN, round_trip, NULL},
};

const TorchFamily torch_fake_quantization = {"aten.", training_rows, COUNT_OF(training_rows)};
