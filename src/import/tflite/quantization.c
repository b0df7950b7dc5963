/* TFLite's quantized tensors, as the core's quantize and dequantize. The passes then find the integer arithmetic. */
#include "import/tflite/layer.h"

/* A scale or a zero point, with the rank of `x`. */
static Value *build_parameter(Builder *builder, FlatVector list, DType dtype, const Value *x, int axis) {
    bool is_uniform = true;
    for (int i = 1; i < list.count; i++)
        is_uniform &= flat_at(list, i).u == flat_at(list, 0).u;
    if (is_uniform)
        return build_scalar(builder, dtype, x->shape.rank, list.count ? flat_at(list, 0) : (Scalar){0});
    void *data = arena_alloc(builder->context->arena, (size_t)dtype_bytes(dtype, list.count));
    for (int i = 0; i < list.count; i++)
        scalar_store(dtype, data, i, flat_at(list, i));
    if (!ensure_rank_at_least(builder, x, axis + 1, "a tensor that is quantized by channel"))
        return NULL;
    return broadcast_fit_to(builder, make_list(builder, dtype, list.count, data), x, axis, "the scales");
}

Value *tflite_dequantize(Builder *builder, Value *stored, const TfliteTensor *tensor) {
    const TfliteQuantization *quantization = &tensor->quantization;
    if (!stored || !quantization->scales.count)
        return stored;
    Value *scale = build_parameter(builder, quantization->scales, DTYPE_F32, stored, quantization->axis);
    Value *zero = build_parameter(builder, quantization->zeros, tensor->dtype, stored, quantization->axis);
    if (dtype_bits(tensor->dtype) < 32)
        return build_ternary(builder, &op_dequantize, stored, scale, zero);
    return broadcast_mul(builder, build_cast(builder, broadcast_sub(builder, stored, zero), DTYPE_F32), scale);
}

Value *tflite_quantize(Builder *builder, Value *real, const TfliteTensor *tensor) {
    const TfliteQuantization *quantization = &tensor->quantization;
    if (!real || !quantization->scales.count || !dtype_is_float(real->dtype))
        return real;
    return build_ternary(builder, &op_quantize, real,
                         build_parameter(builder, quantization->scales, DTYPE_F32, real, quantization->axis),
                         build_parameter(builder, quantization->zeros, tensor->dtype, real, quantization->axis));
}

static int64_t zero_point(const TfliteQuantization *quantization) {
    return quantization->zeros.count ? flat_at(quantization->zeros, 0).i : 0;
}

bool tflite_is_quantized_alike(const TfliteTensor *from, const TfliteTensor *to) {
    const TfliteQuantization *a = &from->quantization, *b = &to->quantization;
    if (from->dtype != to->dtype || a->scales.count != 1 || b->scales.count > 1)
        return false;
    return !b->scales.count || (flat_at(a->scales, 0).f == flat_at(b->scales, 0).f && zero_point(a) == zero_point(b));
}
