/* Applies an operator to scalars at compile time. */
#ifndef TENON_LOOP_APPLY_H
#define TENON_LOOP_APPLY_H

#include "ir/dtype.h"
#include "loop/operators.h"

/* A unary, binary or comparing operator on scalars of type `dtype`; `b` is ignored by unary ones. */
Scalar scalar_apply(ExprOp op, DType dtype, Scalar a, Scalar b);

#endif
