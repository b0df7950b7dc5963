/* Layers on strings and labels, of any shape. */
#ifndef TENON_LAYERS_STRINGS_H
#define TENON_LAYERS_STRINGS_H

#include "layers/broadcasting.h"

/* Strings exist only at run time, so this builds a call that decodes them from a constant. NULL is the empty
 * string. */
Value *strings_from_texts(Builder *builder, const Shape *shape, const char *const *texts);
/* Calls a routine that has a result for each element of `x`. `other` is its second operand, if it has one. */
Value *strings_map(Builder *builder, const OpDef *op, Value *x, Value *other, const void *attributes);
/* `x` as a list. */
Value *strings_flatten(Builder *builder, Value *x);

Value *strings_from_numbers(Builder *builder, Value *x);
/* Gives the widest type of the same kind as `dtype`. */
Value *strings_to_numbers(Builder *builder, Value *x, DType dtype);
/* The index of each element of `x` in the list `keys`, or -1. Both are strings, or else numbers of one type. */
Value *strings_look_up(Builder *builder, Value *x, Value *keys);

#endif
