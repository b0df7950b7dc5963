/* The constant scales and shifts that passes of level 2 move about, and when it is safe to. */
#ifndef TENON_PASSES_COEFFICIENTS_H
#define TENON_PASSES_COEFFICIENTS_H

#include "passes/rewrite.h"

/* Whether `value` is a float32 or float64 constant that is finite, and small enough to be read to find that out. */
bool is_coefficient(const Builder *builder, const Value *value);
/* 1 / `divisor`, or NULL unless all of that is normal. */
Value *build_reciprocal(Builder *builder, Value *divisor);
/* For `node` = op(op(x, a), b), where op is add or mul and a and b are coefficients: op(x, op(a, b)). NULL for any
 * other node, or if that could change the result by much more than its rounding. */
Value *merge_coefficients(Builder *builder, const Node *node);

#endif
