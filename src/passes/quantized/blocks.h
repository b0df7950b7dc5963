/* Rounds weights to 4 or 8 bits, in blocks that each have a scale: a weight becomes `integer * scale`. */
#ifndef TENON_PASSES_QUANTIZED_BLOCKS_H
#define TENON_PASSES_QUANTIZED_BLOCKS_H

#include "ops/ops.h"

enum { WEIGHT_BLOCK = 32 };

/* Rounds one block of finite weights to signed integers, and returns its scale, which `scale_type` can hold. */
float block_round(const float weights[WEIGHT_BLOCK], int bits, DType scale_type, int8_t integers[WEIGHT_BLOCK]);

typedef struct RoundedRows {
    int bits;
    DType scale_type; /* float16, unless the weights are too large or too small for that */
    const void *integers, *scales;
} RoundedRows;

/* Rounds a float constant along its last axis, which is whole blocks. Returns NULL if a weight is not finite. */
const RoundedRows *rows_round(Context *context, const Value *rows, int bits);
/* The rounded weights, as a lazy float32 constant of the given shape. */
Value *rows_build(Builder *builder, const RoundedRows *rounded, const Shape *shape);

#endif
