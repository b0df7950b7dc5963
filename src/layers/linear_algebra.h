/* Factorisations and linear systems. Matrices are [batch..., rows, columns] of any float type, and batch axes
 * broadcast. Results are float64, and indices int64. A singular system gives infinities or NaNs. */
#ifndef TENON_LAYERS_LINEAR_ALGEBRA_H
#define TENON_LAYERS_LINEAR_ALGEBRA_H

#include "ops/routines/matrices.h"

bool ensure_square(Builder *builder, const Value *x);
Value *linalg_transpose(Builder *builder, Value *x);
Value *linalg_identity(Builder *builder, Sym rows, Sym columns);
/* [batch..., min(rows, columns)] */
Value *linalg_diagonal(Builder *builder, Value *x);
/* The first rows and columns. NULL stands for all. */
Value *linalg_corner(Builder *builder, Value *x, Sym rows, Sym columns);

/* As LAPACK packs them. `steps` has LU's pivots, counted from 0, or the factors tau of QR's reflectors. */
typedef struct Factors {
    Value *packed, *steps;
} Factors;

Factors linalg_lu(Builder *builder, Value *a);
/* The permutation matrix P of A = P L U. */
Value *linalg_permutation(Builder *builder, Value *pivots, Sym rows);
/* The X of A X = B, or of A' X = B. */
Value *linalg_lu_solve(Builder *builder, Factors lu, Value *b, bool transposed);
Value *linalg_inverse(Builder *builder, Value *a);
/* The X of A X = B. It reads only one triangle of A. */
Value *linalg_substitute(Builder *builder, Value *a, Value *b, SubstituteAttributes triangle);
/* The lower factor, from the lower triangle. Its diagonal is positive unless `a` is not positive definite. */
Value *linalg_cholesky(Builder *builder, Value *a);

Factors linalg_qr(Builder *builder, Value *a);
/* Q C, or Q' C, where Q is square. */
Value *linalg_times_q(Builder *builder, Factors qr, Value *c, bool transposed);

/* A = U diag(values) V'. Each pair of vectors may have either sign. */
typedef struct Spectrum {
    Value *u, *values, *v;
} Spectrum;

/* The values fall. With `is_full`, U and V are square. */
Spectrum linalg_svd(Builder *builder, Value *a, bool is_full);
/* Of the symmetric matrix that one triangle gives. The values rise, and U is V. */
Spectrum linalg_eigh(Builder *builder, Value *a, bool reads_upper);
Value *linalg_exponential(Builder *builder, Value *a);

#endif
