/* Rounds weights to 4 or 8 bits, in blocks that each have a scale: a weight becomes `integer * scale`. */
#ifndef TENON_PASSES_QUANTIZED_BLOCKS_H
#define TENON_PASSES_QUANTIZED_BLOCKS_H

#include "ops/ops.h"

enum { WEIGHT_BLOCK = 32 };

/* A block's two halves are its alternate pairs. If each half of a block of int8 weights, and of one of activations, has
 * at most this Euclidean norm, their dot product fits an int16 (by Cauchy-Schwarz). x86 without VNNI sums those twice
 * as fast, and the bound costs about half a bit. Rounding adds at most 2 to a norm. */
enum { MAX_HALF_NORM = 181, UNROUNDED_HALF_NORM = MAX_HALF_NORM - 2 };

bool block_is_bounded(const int8_t integers[WEIGHT_BLOCK]);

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
