/* Sequences and optionals. If the contents are known while importing, reading an element gives the value that was
 * put in, with no node. The container is built at run time only if something else reads it. */
#ifndef TENON_LAYERS_CONTAINERS_H
#define TENON_LAYERS_CONTAINERS_H

#include "layers/broadcasting.h"
#include "ops/core/containers.h"

/* Each edit of a known sequence copies its list of values, so a longer one is left to run time. */
enum { MAX_KNOWN_LENGTH = 1024 };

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

Value *optional_create(Builder *builder, Value *value);
Value *optional_absent(Builder *builder, DType dtype, bool of_sequence);
/* In these two, a value that is not an optional is present. */
Sym optional_has(Builder *builder, Value *optional);
Value *optional_get(Builder *builder, Value *optional);

#endif
