/* Recognises a tensor that is 8-bit integers in disguise, in any of the forms that importers leave. */
#ifndef TENON_PASSES_QUANTIZED_MATCH_H
#define TENON_PASSES_QUANTIZED_MATCH_H

#include "ops/ops.h"

/* The tensor is (levels - zero) * scale. All three have its rank. */
typedef struct Quantized {
    Value *levels; /* uint8 or int8; NULL if the tensor is no such thing */
    Value *zero;   /* of the same type */
    Value *scale;  /* NULL if the tensor is int32 */
} Quantized;

Quantized quantized_parts(Builder *builder, Value *value);
/* int8s as uint8s, 128 higher, or the reverse. */
Value *shift_levels(Builder *builder, Value *levels, DType dtype);
/* The same tensor, with levels of type `dtype`. */
Quantized quantized_as(Builder *builder, Quantized parts, DType dtype);

#endif
