/* Sequences and optionals. One whose contents are known while importing dissolves: what is taken out of it is the very
 * value that was put in, and it is made at run time only if something else reads it. */
#ifndef TENON_LAYERS_CONTAINERS_H
#define TENON_LAYERS_CONTAINERS_H

#include "layers/broadcasting.h"
#include "ops/core/containers.h"

/* The node whose operands are the tensors of `sequence`, if they are known. */
const Node *sequence_contents(const Value *sequence);

Value *sequence_create(Builder *builder, DType dtype, Value *const *tensors, int count);
/* A NULL position is the end. */
Value *sequence_insert(Builder *builder, Value *sequence, Value *tensor, Sym position);
Value *sequence_erase(Builder *builder, Value *sequence, Sym position);
Value *sequence_at(Builder *builder, Value *sequence, Sym position);
Sym sequence_length(Builder *builder, Value *sequence);
/* Concatenates the tensors, or with `stacks` stacks them along a new axis. */
Value *sequence_join(Builder *builder, Value *sequence, int axis, bool stacks);
/* Parts of `size` along `axis`, of which the last may be shorter. With `drops_axis`, the size is 1. */
Value *sequence_split_evenly(Builder *builder, Value *x, int axis, Sym size, bool drops_axis);
/* Parts with the sizes in a list of integers. */
Value *sequence_split(Builder *builder, Value *x, int axis, Value *sizes);

Value *optional_create(Builder *builder, Value *value);
Value *optional_absent(Builder *builder, DType dtype, bool of_sequence);
/* In these two, a value that is not an optional is present. */
Sym optional_has(Builder *builder, Value *optional);
Value *optional_get(Builder *builder, Value *optional);

#endif
