/* Systems of linear equations. */
#ifndef TENON_LAYERS_SOLVE_H
#define TENON_LAYERS_SOLVE_H

#include "layers/broadcasting.h"

/* The inverse of each matrix in x[batch..., n, n]. That of a singular one has infinities or NaNs. */
Value *solve_inverse(Builder *builder, Value *x);

#endif
