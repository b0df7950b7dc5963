/* Weight-only quantization, on any processor: finds from their meaning that a matmul's weights are 4-bit or 8-bit
 * integers with a scale for each block of channels, and gives the parts that a schedule lays out.
 *
 * The weights are a constant of [batches..., channels, columns], and `batch` counts over all its first axes. */
#ifndef TENON_SCHEDULE_QUANTIZED_WEIGHTS_H
#define TENON_SCHEDULE_QUANTIZED_WEIGHTS_H

#include "ir/graph.h"
#include "loop/expr.h"

enum { WORD_BITS = 32 };

typedef struct WeightOnly {
    int bits;      /* 0 if the weights are not quantized */
    int64_t block; /* channels that share a scale */
    Expr zero;     /* the zero point, if all weights share it; else NULL */
    DType scale;   /* float16 if that holds every scale, else float32 */
} WeightOnly;

WeightOnly weight_only_find(const Value *weights);

/* A weight is (quantized - zero) * scale, where `quantized` is a load of `stored` integers, or else NULL. */
typedef struct QuantizedWeight {
    Expr quantized, zero, scale;
    DType stored;
} QuantizedWeight;

QuantizedWeight quantized_weight(const Value *weights, Sym batch, Sym channel, Sym column);

typedef enum { PART_WORDS = 1, PART_SCALES, PART_ZEROS } QuantizedPart;

/* The uint32 that holds the unsigned values from `channel` on, or their scale, or their zero point. */
Expr quantized_part(const Value *weights, WeightOnly format, QuantizedPart part, Sym batch, Sym channel, Sym column);
/* The bit at which a word holds its value number `i`. The low 4 or 8 bits of its bytes are the first four, and any high
 * nibbles the next four. */
Sym quantized_shift(Sym i);

#endif
