/* The normal form behind ir/sym.h, shared by the files that implement it. */
#ifndef TENON_IR_SYM_POLYNOMIAL_H
#define TENON_IR_SYM_POLYNOMIAL_H

#include "ir/sym.h"

/* Any Sym, seen as constant + terms. It is a view: `terms` may point at `single`, so it is never copied. */
typedef struct Polynomial {
    int64_t constant;
    const SymTerm *terms;
    int count;
    SymTerm single;
} Polynomial;

typedef struct Range {
    int64_t low, high;
} Range;

void polynomial_view(Sym a, Polynomial *view);
Sym polynomial_term(SymTerm term);
/* `term` / `divisor` if that is exact, else NULL. */
Sym polynomial_divide_term(SymTerm term, SymTerm divisor);
/* The greatest term of a Sym that is not constant, by degree and then by its atoms. */
SymTerm polynomial_leading_term(Sym a);

/* Interns an atom as it is. `right` is NULL for a condition. */
Sym sym_atom(SymKind kind, Sym left, Sym right, Range range);

#endif
