/* Composes the meanings of ops into one expression. Fused kernels and constant folding both come from here. */
#ifndef TENON_OPS_MEANING_H
#define TENON_OPS_MEANING_H

#include "loop/evaluate.h"

struct Meaning {
    Pool *pool;
    /* An element of a value that the caller holds, or NULL to have it computed by the value's producer. */
    Expr (*leaf)(Meaning *meaning, const Value *value, const Index *index);
    void *user;
    Map memo;     /* equal reads give equal expressions, reductions included */
    bool unrolls; /* `reduce` is written out term by term; its operand must be small and static */
};

Meaning meaning_create(Pool *pool, Expr (*leaf)(Meaning *, const Value *, const Index *), void *user);
Expr meaning_read(Meaning *meaning, const Value *value, const Index *index);

/* For the definitions of ops. */

Expr meaning_zero(const Meaning *meaning, const Value *like);
/* The operand of an element-wise node, at the result's `index`. */
Expr meaning_operand(Meaning *meaning, const Node *node, int operand, const Index *index);
/* `value`, which fails the run at `node` unless `condition` holds. */
Expr meaning_check(const Node *node, Expr condition, Expr value, const char *code, const char *message);
/* The variable of a reduction, and the reduction over it. An extent of 0 or 1 needs neither. */
Sym reduction_variable(const char *name, Sym extent);
Expr reduction_over(ExprOp combine, Sym variable, Sym extent, Expr body);

#endif
