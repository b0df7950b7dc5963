/* Arithmetic with NumPy's broadcasting. The core wants equal ranks, and sizes that are equal or the constant 1; these
 * functions add the reshapes, broadcasts and guards that make them so. */
#ifndef TENON_LAYERS_BROADCASTING_H
#define TENON_LAYERS_BROADCASTING_H

#include "layers/make.h"

/* `x` with axes of size 1 around its own, which then start at `axis` of `rank`. */
Value *broadcast_place(Builder *builder, Value *x, int axis, int rank);
/* `x` with axes of size 1 in front. */
Value *broadcast_with_rank(Builder *builder, Value *x, int rank);
/* `x`, which must have one element, with `rank` axes. */
Value *broadcast_single(Builder *builder, Value *x, int rank, const char *what);

/* Broadcasts the values against each other, as the operands of one element-wise op. */
bool broadcast_operands(Builder *builder, Value **values, int count);
/* Broadcasts `x` one way, as an operand beside a tensor whose `shape` must not change. */
Value *broadcast_fit(Builder *builder, Value *x, const Shape *shape, const char *what);
/* broadcast_fit, for a parameter whose axes line up with those of `shape` from `axis` on. */
Value *broadcast_fit_at(Builder *builder, Value *x, const Shape *shape, int axis, const char *what);
/* The same for the shape of `like`, so that an error can say where that came from too. */
Value *broadcast_fit_to(Builder *builder, Value *x, const Value *like, int axis, const char *what);
/* `x` expanded to the shape that its own and `shape` broadcast to. */
Value *broadcast_expand(Builder *builder, Value *x, const Shape *shape);

Value *broadcast_binary(Builder *builder, const OpDef *op, Value *a, Value *b);
Value *broadcast_add(Builder *builder, Value *a, Value *b);
Value *broadcast_sub(Builder *builder, Value *a, Value *b);
Value *broadcast_mul(Builder *builder, Value *a, Value *b);
Value *broadcast_div(Builder *builder, Value *a, Value *b);
Value *broadcast_where(Builder *builder, Value *condition, Value *then, Value *otherwise);
/* op(x, number), with the number in x's type. */
Value *broadcast_with_number(Builder *builder, const OpDef *op, Value *x, double number);
Value *broadcast_reciprocal(Builder *builder, Value *x);
Value *broadcast_clip(Builder *builder, Value *x, double low, double high);
Value *broadcast_is_nan(Builder *builder, Value *x);
/* A zero or a NaN is returned unchanged. */
Value *broadcast_sign(Builder *builder, Value *x);
/* An operand of rank 1 is a row on the left and a column on the right, and its axis is dropped from the result. */
Value *broadcast_matmul(Builder *builder, Value *a, Value *b);
Value *broadcast_matmul_with(Builder *builder, Value *a, Value *b, MatmulAttributes attributes);

#endif
