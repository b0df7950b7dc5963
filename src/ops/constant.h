/* Reading constants, lazy ones included (constant_depth > 0). None of these can fail. */
#ifndef TENON_OPS_CONSTANT_H
#define TENON_OPS_CONSTANT_H

#include "loop/evaluate.h"

/* An element, as an expression that loads only from buffers with data. */
Expr constant_read(Pool *pool, const Value *value, const Index *index);
/* The whole of it, for `tabulate`. */
Tabulation constant_tabulation(Pool *pool, const Value *value);
/* All elements; those of a lazy constant are evaluated into the arena on each call. */
const void *constant_data(Pool *pool, const Value *value);
/* Whether `value` is a constant, or a broadcast of one, that has elements and whose elements are all `*element`. */
bool constant_is_uniform(const Value *value, Scalar *element);
/* The stored constant that a lazy one is mostly made from. */
const Value *constant_main_source(const Value *value);
/* Whether that has a narrower type, as quantized or 16-bit weights have. */
bool constant_is_widened(const Value *value);

#endif
