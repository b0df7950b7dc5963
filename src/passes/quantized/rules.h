/* Rewrites that keep activations in 8 bits between one integer matmul or convolution and the next. */
#ifndef TENON_PASSES_QUANTIZED_RULES_H
#define TENON_PASSES_QUANTIZED_RULES_H

#include "passes/rewrite.h"

/* Whether `node` quantizes or dequantizes 8-bit values by one ordinary positive scale. */
bool has_plain_scale(const Node *node, Scalar *scale, Scalar *zero);

extern const Rule unsigned_rules[], requantize_rules[], lookup_table_rules[];

#endif
