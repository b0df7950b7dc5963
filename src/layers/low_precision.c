/* Casts to and from low-precision floats, with the saturation and rounding modes that the core's cast lacks. */
#include "layers/low_precision.h"

#include "layers/broadcasting.h"
#include "layers/statistics.h"

#include <math.h>

Value *low_precision_cast(Builder *builder, Value *x, DType dtype, bool saturates) {
    if (x && x->dtype != dtype && saturates && dtype_is_float(dtype) && dtype_bits(dtype) == 8) {
        x = broadcast_with_number(builder, &op_min, build_cast(builder, x, DTYPE_F32), dtype_largest(dtype));
        x = broadcast_with_number(builder, &op_max, x, -dtype_largest(dtype));
    }
    return build_cast(builder, x, dtype);
}

/* The cast rounds to the nearest power of two; the rounding mode may need its neighbour instead. */
static Value *round_to_power(Builder *builder, Value *x, Rounding rounding) {
    Value *nearest = build_cast(builder, build_cast(builder, x, DTYPE_F8E8M0), DTYPE_F32);
    if (rounding == ROUND_NEAREST)
        return nearest;
    bool up = rounding == ROUND_UP;
    Value *misses = build_binary(builder, &op_lt, up ? nearest : x, up ? x : nearest);
    return broadcast_where(builder, misses, broadcast_with_number(builder, &op_mul, nearest, up ? 2 : 0.5), nearest);
}

Value *low_precision_power_of_two(Builder *builder, Value *x, Rounding rounding, bool saturates) {
    if (!x || x->dtype == DTYPE_F8E8M0)
        return x;
    double largest = dtype_largest(DTYPE_F8E8M0);
    x = build_unary(builder, &op_abs, build_cast(builder, x, DTYPE_F32));
    Value *power = round_to_power(builder, broadcast_with_number(builder, &op_min, x, largest), rounding);
    if (!saturates) {
        /* The smallest power is a subnormal in float32, so the lower limit is tested against zero. */
        Value *inside = build_binary(builder, &op_and, build_binary(builder, &op_lt, build_number(builder, x, 0), x),
                                     broadcast_with_number(builder, &op_le, x, largest));
        power = broadcast_where(builder, inside, power, build_number(builder, x, NAN));
    }
    return build_cast(builder, power, DTYPE_F8E8M0);
}

Value *low_precision_widen(Builder *builder, Value *x) {
    if (builder->failed)
        return NULL;
    return dtype_compute(x->dtype) == x->dtype ? x : build_cast(builder, x, dtype_compute(x->dtype));
}

DynamicQuantized low_precision_quantize(Builder *builder, Value *x) {
    if (builder->failed)
        return (DynamicQuantized){0};
    Ints axes = make_axes(0, x->shape.rank);
    Value *low = broadcast_with_number(builder, &op_min, statistics_reduce(builder, x, REDUCE_MIN, &axes), 0);
    Value *high = broadcast_with_number(builder, &op_max, statistics_reduce(builder, x, REDUCE_MAX, &axes), 0);
    Value *scale = broadcast_with_number(builder, &op_div, broadcast_sub(builder, high, low), UINT8_MAX);
    Value *all_zero = broadcast_with_number(builder, &op_eq, scale, 0);
    scale = broadcast_where(builder, all_zero, build_number(builder, scale, 1), scale);
    Value *origin = build_scalar(builder, DTYPE_U8, x->shape.rank, (Scalar){0});
    Value *zero = build_ternary(builder, &op_quantize, build_unary(builder, &op_neg, low), scale, origin);
    return (DynamicQuantized){build_ternary(builder, &op_quantize, x, scale, zero), scale, zero};
}

Value *low_precision_round(Builder *builder, Value *x) {
    DynamicQuantized parts = low_precision_quantize(builder, x);
    return build_ternary(builder, &op_dequantize, parts.integers, parts.scale, parts.zero);
}
