/* A scope says what the variables of a meaning are where it is lowered, and remembers what has been lowered there. */
#ifndef TENON_LOOP_SCOPE_H
#define TENON_LOOP_SCOPE_H

#include "loop/function.h"

/* A scope belongs to the block that was current when it was made, and must not be used once that block has ended. */
typedef struct Scope {
    const struct Scope *parent;
    Function *function;
    int width;
    LIST(Sym) from, to; /* its own bindings and those of its ancestors */
    Sym lane;           /* the variable that counts lanes; NULL in scalar code */
    Sym active;         /* NULL if all lanes are */
    Sym picked;         /* in a loop over the lanes of an outer scope: the current lane */
    Map lowered;
} Scope;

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

/* What `meaning` has been lowered to, or NULL. */
Expr scope_find(const Scope *scope, Expr meaning);
/* Whether `meaning` may differ from lane to lane. */
bool scope_varies(const Scope *scope, Expr meaning);

/* How many of the `lanes` elements from `first` on lie below `end`. */
Sym lanes_below(Sym first, Sym end, int lanes);

#endif
