/* Permutations of axes, as a transpose has them: axis i of the result is axis at[i] of the operand. */
#ifndef TENON_PASSES_PERMUTATION_H
#define TENON_PASSES_PERMUTATION_H

#include "ir/graph.h"

Ints permutation_identity(int rank);
/* The one transpose that does `first` and then `second`. */
Ints permutation_compose(const Ints *first, const Ints *second);
/* Whether it keeps the first `count` axes in place. */
bool permutation_fixes(const Ints *permutation, int count);
/* Whether it moves only axes of size 1 in `shape`, and so leaves the elements in order. */
bool permutation_keeps_order(const Ints *permutation, const Shape *shape);
Shape shape_permuted(const Shape *shape, const Ints *permutation);
/* The permutation of the transpose that produces `value`, or NULL if none does. */
const Ints *value_permutation(const Value *value);

#endif
