/* Recognises a tensor that is computed from 8-bit quantized values, in any of the forms that importers leave. */
#ifndef TENON_PASSES_QUANTIZED_MATCH_H
#define TENON_PASSES_QUANTIZED_MATCH_H

#include "ops/ops.h"

/* The tensor is (integers - zero) * scale. All three have its rank. */
typedef struct Quantized {
    Value *integers; /* uint8 or int8; NULL if the tensor does not match */
    Value *zero;     /* of the same type */
    Value *scale;    /* NULL if the tensor is int32 */
} Quantized;

Quantized quantized_parts(Builder *builder, Value *value);
/* Converts int8 to uint8 by adding 128, or the reverse. */
Value *shift_signedness(Builder *builder, Value *integers, DType dtype);
/* The same tensor, with integers of type `dtype`. */
Quantized quantized_as(Builder *builder, Quantized parts, DType dtype);

#endif
