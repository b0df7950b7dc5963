/* The constant scales and shifts ("coefficients") that -O2 passes move and merge, and the tests of when that is
 * safe. */
#ifndef TENON_PASSES_COEFFICIENTS_H
#define TENON_PASSES_COEFFICIENTS_H

#include "passes/rewrite.h"

/* A scale between this and its reciprocal takes no ordinary number out of float32's normal range. */
#define MODERATE_SCALE 0x1p24

/* Of the elements of a constant. The greatest is NaN if any is. */
typedef struct Magnitudes {
    double least, least_nonzero, greatest;
} Magnitudes;

/* Returns false unless `value` is a float constant that is small enough to be read. */
bool find_magnitudes(Pool *pool, const Value *value, Magnitudes *found);
/* Whether `value` is such a constant of float32 or float64, and is finite. */
bool is_coefficient(const Builder *builder, const Value *value);
/* Whether `node`, a matmul or a convolution, has weights whose sums are rounded on any ordinary input, as trained
 * weights are. A filter of ones, or of other short binary fractions, may be used for counting, and must stay exact. */
bool has_inexact_weights(Pool *pool, const Node *node);
/* Whether one of its weights, which are float32 constants, could overflow when multiplied by `scale`. */
bool weights_overflow(Pool *pool, const Node *node, double scale);
/* 1 / `divisor`, or NULL unless all of that is normal. */
Value *build_reciprocal(Builder *builder, Value *divisor);
/* op(first, second), for an add or a mul of coefficients. NULL for other operands, or if applying it to some x could
 * differ from applying the two in turn by much more than the rounding of x. */
Value *build_merged(Builder *builder, const OpDef *op, Value *first, Value *second);
/* For `node` = op(op(x, a), b): op(x, op(a, b)), or NULL if a and b do not merge. */
Value *merge_coefficients(Builder *builder, const Node *node);

#endif
