/* Arithmetic on tensors of indices. All are int64.
 *
 * An index that is out of range becomes one that is just past the end, so the gather or scatter that takes it fails. */
#ifndef TENON_LAYERS_ADDRESSING_H
#define TENON_LAYERS_ADDRESSING_H

#include "layers/broadcasting.h"

/* `x` with its first `count` axes as one. */
Value *address_merge_leading(Builder *builder, Value *x, int count);
/* Whether 0 <= index < size. */
Value *address_within(Builder *builder, Value *index, Sym size);
/* A negative index counts from the end. */
Value *address_wrap(Builder *builder, Value *index, Sym size);
/* `index`, or `size` where it is negative. */
Value *address_natural(Builder *builder, Value *index, Sym size);
/* The row-major offset of `coordinates`, which broadcast together, among the first `count` axes of `shape`. */
Value *address_offset(Builder *builder, Value *const *coordinates, const Shape *shape, int count);
/* The same for each element of `indices`: its value is the coordinate along `axis`, and its position gives the
 * others. */
Value *address_along(Builder *builder, Value *indices, int axis, const Shape *shape);
/* address_along for a scatter's `indices`, which it checks, and which may be negative. Where they repeat along whole
 * last axes, the offsets lack those axes and address rows. */
Value *address_elements(Builder *builder, Value *indices, int axis, const Shape *shape);
/* The coordinate along `axis` of row-major offsets. */
Value *address_coordinate(Builder *builder, Value *offsets, const Shape *shape, int axis);
/* For each element of x[rows, m], how many entries of the sorted table[rows, n] are not greater. A binary search; n
 * is at least 1. */
Value *address_search(Builder *builder, Value *table, Value *x);

#endif
