/* Makes small shapes, lists of axes, and tensors that hold sizes or indices. */
#ifndef TENON_LAYERS_MAKE_H
#define TENON_LAYERS_MAKE_H

#include "layers/checks.h"

Shape make_ones_shape(Pool *pool, int rank);
/* begin, begin + 1, ... end - 1. */
Ints make_axes(int begin, int end);

/* A size as a tensor of rank 0. */
Value *make_size(Builder *builder, Sym size, DType dtype);
/* A constant of rank 1, which borrows `data`. */
Value *make_list(Builder *builder, DType dtype, int64_t count, const void *data);
/* 0, 1, ... count - 1 as int64, along `axis` of `rank` axes. */
Value *make_arange(Builder *builder, Sym count, int axis, int rank);

#endif
