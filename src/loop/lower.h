/* Lowers meanings to statements, and vectorises them on the way.
 *
 * A schedule builds a meaning once, over variables of its own, and lowers it wherever it needs the value, in a scope
 * that says what those variables are there. A variable that is bound to `base + lane` makes what depends on it a
 * vector. What has no vector form is computed lane by lane, so every meaning can be lowered in every scope. */
#ifndef TENON_LOOP_LOWER_H
#define TENON_LOOP_LOWER_H

#include "loop/scope.h"

/* Emits what `meaning` needs. The result is a scalar if it is the same in all lanes. */
Expr lower(Scope *scope, Expr meaning);
/* Emits now the reductions in `meaning` that use none of `pending`, the variables of loops still to be opened. */
void lower_invariants(Scope *scope, Expr meaning, SymSet pending);
/* Before the innermost loop, over `variable`: emits all else that does not use it, too. The C compiler cannot move a
 * load past the loop's stores. */
void lower_row_invariants(Scope *scope, Expr meaning, Sym variable);
void lower_store(Scope *scope, const Buffer *buffer, Sym offset, Expr meaning);
/* The same in several scopes that have the same lanes. Their operators are interleaved, so that independent
 * instructions hide each other's latency. */
void lower_stores(Scope *const *scopes, int count, const Buffer *buffer, Sym offset, Expr meaning);

/* Emits a loop over a variable, which stores `meaning`. */
typedef void (*RowWriter)(const void *user, Scope *scope, Expr meaning);
/* Emits the checks, bindings and tests around `meaning` that do not use `variable`, as a gather or a pad has them.
 * Inside those it calls `write` with what remains. */
void lower_outward(Scope *scope, Expr meaning, Sym variable, RowWriter write, const void *user);

#endif
