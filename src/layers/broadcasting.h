/* Arithmetic with NumPy's broadcasting. The core wants equal ranks, and sizes that are equal or the constant 1; these
 * functions add the reshapes, broadcasts and guards that make them so. */
#ifndef TENON_LAYERS_BROADCASTING_H
#define TENON_LAYERS_BROADCASTING_H

#include "layers/checks.h"

Shape numpy_ones(Pool *pool, int rank);
/* begin, begin + 1, ... end - 1. */
Ints numpy_axes(int begin, int end);

/* `x` with axes of size 1 around its own, which then start at `axis` of `rank`. */
Value *numpy_place(Builder *builder, Value *x, int axis, int rank);
/* `x` with axes of size 1 in front. */
Value *numpy_with_rank(Builder *builder, Value *x, int rank);
/* `x`, which must have one element, with `rank` axes. */
Value *numpy_single(Builder *builder, Value *x, int rank, const char *what);

/* Makes the values fit to be the operands of one element-wise op. */
bool numpy_broadcast(Builder *builder, Value **values, int count);
/* Makes `x` fit to be an operand beside a tensor of `shape`, which does not stretch. */
Value *numpy_fit(Builder *builder, Value *x, const Shape *shape, const char *what);
/* numpy_fit, for a parameter whose axes line up with those of `shape` from `axis` on. */
Value *numpy_fit_at(Builder *builder, Value *x, const Shape *shape, int axis, const char *what);
/* The same for the shape of `like`, so that an error can say where that came from too. */
Value *numpy_fit_to(Builder *builder, Value *x, const Value *like, int axis, const char *what);
/* `x` stretched to the shape that its own and `shape` broadcast to. */
Value *numpy_expand(Builder *builder, Value *x, const Shape *shape);

Value *numpy_binary(Builder *builder, const OpDef *op, Value *a, Value *b);
Value *numpy_add(Builder *builder, Value *a, Value *b);
Value *numpy_sub(Builder *builder, Value *a, Value *b);
Value *numpy_mul(Builder *builder, Value *a, Value *b);
Value *numpy_div(Builder *builder, Value *a, Value *b);
Value *numpy_where(Builder *builder, Value *condition, Value *then, Value *otherwise);
/* op(x, number), with the number in x's type. */
Value *numpy_with_number(Builder *builder, const OpDef *op, Value *x, double number);
Value *numpy_reciprocal(Builder *builder, Value *x);
Value *numpy_clip(Builder *builder, Value *x, double low, double high);
Value *numpy_is_nan(Builder *builder, Value *x);
/* Zeros and NaN are their own signs. */
Value *numpy_sign(Builder *builder, Value *x);
/* An operand of rank 1 is a row on the left and a column on the right, and its axis is dropped from the result. */
Value *numpy_matmul(Builder *builder, Value *a, Value *b);

/* A size as a tensor of rank 0. */
Value *numpy_size(Builder *builder, Sym size, DType dtype);
/* A constant of rank 1, which borrows `data`. */
Value *numpy_list(Builder *builder, DType dtype, int64_t count, const void *data);
/* 0, 1, ... count - 1 as int64, along `axis` of `rank` axes. */
Value *numpy_arange(Builder *builder, Sym count, int axis, int rank);
/* A narrow float as float32; anything else as it is. */
Value *numpy_widen(Builder *builder, Value *x);

#endif
