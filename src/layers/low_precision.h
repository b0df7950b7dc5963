/* Casts to and from low-precision types, with the saturation, rounding and scaling that the core's cast lacks. */
#ifndef TENON_LAYERS_LOW_PRECISION_H
#define TENON_LAYERS_LOW_PRECISION_H

#include "ops/ops.h"

typedef enum { ROUND_UP, ROUND_DOWN, ROUND_NEAREST } Rounding;

/* A cast to any type. With `saturates`, an 8-bit float takes its largest value for any that is larger. */
Value *low_precision_cast(Builder *builder, Value *x, DType dtype, bool saturates);
/* A cast to float8e8m0. Without `saturates`, what is out of range on either side becomes a NaN. */
Value *low_precision_power_of_two(Builder *builder, Value *x, Rounding rounding, bool saturates);
/* Casts a float of less than 32 bits to float32, and leaves any other value as it is. */
Value *low_precision_widen(Builder *builder, Value *x);

/* A float32 tensor as uint8s over its own range, which includes 0. The scale and the zero point have its rank. */
typedef struct DynamicQuantized {
    Value *integers, *scale, *zero;
} DynamicQuantized;

DynamicQuantized low_precision_quantize(Builder *builder, Value *x);
/* The same, dequantized again. */
Value *low_precision_round(Builder *builder, Value *x);

#endif
