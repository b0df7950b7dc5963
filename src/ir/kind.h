/* The kinds of value. Sequences and optionals are containers, which hold tensors of one element type.
 *
 * A container's Shape is a pattern: what is known of every tensor that it may hold. A size in which they may differ is
 * the constant ANY_SIZE, and the rank may be one of the two below. */
#ifndef TENON_IR_KIND_H
#define TENON_IR_KIND_H

#include "ir/dtype.h"
#include "ir/shape.h"

/* A bit for sequence and a bit for optional. Each kind is one less than its number in the public API. */
typedef enum { KIND_TENSOR, KIND_SEQUENCE, KIND_OPTIONAL, KIND_OPTIONAL_SEQUENCE } Kind;

enum {
    ANY_SIZE = -1,
    ANY_RANK = -1, /* nothing is known of their shapes */
    NO_RANK = -2,  /* it never holds a tensor */
};

/* The most specific pattern that matches both. */
Shape pattern_unite(const Shape *a, const Shape *b);
bool pattern_covers(const Shape *pattern, const Shape *shape);

const char *size_text(Sym size); /* "?" for ANY_SIZE */
/* Such as "float32[1, n]", "sequence float32[?, 3]" or "optional int64[...]". `style` may be NULL. */
void type_print(Text *text, Kind kind, DType dtype, const Shape *shape, const SymStyle *style);
/* For messages, with the shape as --shape takes it: "float32[1x3]" or "float32[n,3]". */
const char *type_text(Arena *arena, Kind kind, DType dtype, const Shape *shape);

#endif
