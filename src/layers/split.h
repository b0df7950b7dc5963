/* Splits a tensor into a sequence of parts. */
#ifndef TENON_LAYERS_SPLIT_H
#define TENON_LAYERS_SPLIT_H

#include "layers/checks.h"

/* Parts of `size` along `axis`, of which the last may be shorter. With `drops_axis`, the size is 1. */
Value *sequence_split_evenly(Builder *builder, Value *x, int axis, Sym size, bool drops_axis);
/* Parts with the sizes in a list of integers. */
Value *sequence_split(Builder *builder, Value *x, int axis, Value *sizes);

#endif
