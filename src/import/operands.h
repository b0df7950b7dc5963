/* Steps that importers share before and after they translate a node. */
#ifndef TENON_IMPORT_OPERANDS_H
#define TENON_IMPORT_OPERANDS_H

#include "ir/builder.h"

/* Fails unless a node has from `least` to `most` of `noun`, which is "input" or "output". */
MUST_CHECK Status check_operand_count(Builder *builder, const char *noun, int count, int least, int most);

/* An operator that is built from several ops computes low-precision floats in float32, so that it rounds only once.
 * The first function casts each such operand, skipping NULLs, and returns the type that operands[0] had. The second
 * rounds a result back to that type. */
DType promote_operands(Builder *builder, Value **operands, int count);
Value *demote_result(Builder *builder, Value *result, DType dtype);

#endif
