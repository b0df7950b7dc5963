/* Lowers meanings to statements, and vectorises them on the way.
 *
 * A schedule builds a meaning once, over variables of its own, and lowers it wherever it needs the value, in a scope
 * that says what those variables are there. A variable that is bound to `base + lane` makes what depends on it a
 * vector. What has no vector form is computed lane by lane, so every meaning can be lowered in every scope. */
#ifndef TENON_LOOP_LOWER_H
#define TENON_LOOP_LOWER_H

#include "loop/function.h"

/* A scope belongs to the block that was current when it was made, and must not be used once that block has ended. */
typedef struct Scope Scope;

/* `lanes` is the width of the target's vectors, which reductions may use. */
Scope *scope_create(Function *function, int lanes);
/* A scope that sees the bindings and the lowered values of `parent`. */
Scope *scope_nest(const Scope *parent);
/* Does nothing if `variable` is the constant that index_variables gives an axis of size 1. */
void scope_bind(Scope *scope, Sym variable, Sym value);
/* Binds `variable` to a vector of consecutive values from `first` on. Only the first `active` are used; any number of
 * them from 0 to the vector's width may be. */
void scope_bind_lanes(Scope *scope, Sym variable, Sym first, Sym active);
/* Makes `meaning` lower to `value`. */
void scope_provide(Scope *scope, Expr meaning, Expr value);
Sym scope_resolve(const Scope *scope, Sym value);

/* Emits what `meaning` needs. The result is a scalar if it is the same in all lanes. */
Expr lower(Scope *scope, Expr meaning);
/* Emits now the reductions in `meaning` that use none of `pending`, the variables of loops still to be opened. */
void lower_invariants(Scope *scope, Expr meaning, SymSet pending);
void lower_store(Scope *scope, const Buffer *buffer, Sym offset, Expr meaning);
/* The same in several scopes that have the same lanes. Their operators are interleaved, so that independent
 * instructions hide each other's latency. */
void lower_stores(Scope *const *scopes, int count, const Buffer *buffer, Sym offset, Expr meaning);

/* How many of the `lanes` elements from `first` on lie below `end`. */
Sym lanes_below(Sym first, Sym end, int lanes);

#endif
