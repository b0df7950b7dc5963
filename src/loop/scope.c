/* The bindings and the lowered values of a scope. */
#include "loop/scope.h"

Scope *scope_create(Function *function, int lanes) {
    Scope *scope = ARENA_NEW(function->pool->nodes, Scope);
    *scope = (Scope){.function = function, .width = lanes, .lowered = {.arena = function->pool->nodes}};
    return scope;
}

Scope *scope_nest(const Scope *parent) {
    Scope *scope = scope_create(parent->function, parent->width);
    scope->parent = parent;
    scope->lane = parent->lane;
    scope->active = parent->active;
    for (int i = 0; i < parent->from.count; i++)
        scope_bind(scope, parent->from.at[i], parent->to.at[i]);
    return scope;
}

void scope_bind(Scope *scope, Sym variable, Sym value) {
    if (sym_is_const(variable))
        return;
    LIST_PUSH(scope->lowered.arena, scope->from, variable);
    LIST_PUSH(scope->lowered.arena, scope->to, value);
}

void scope_bind_lanes(Scope *scope, Sym variable, Sym first, Sym active) {
    scope->lane = sym_variable("lane", sym_const(first->pool, scope->width));
    scope->active = active && !sym_is(active, scope->width) ? active : NULL;
    scope_bind(scope, variable, sym_add(first, scope->lane));
}

void scope_provide(Scope *scope, Expr meaning, Expr value) {
    map_put_pointer(&scope->lowered, meaning, value);
}

Sym scope_resolve(const Scope *scope, Sym value) {
    return sym_substitute(value, scope->from.at, scope->to.at, scope->from.count);
}

Sym lanes_below(Sym first, Sym end, int lanes) {
    return sym_max(sym_min(sym_sub(end, first), sym_const(first->pool, lanes)), sym_const(first->pool, 0));
}

Expr scope_find(const Scope *scope, Expr meaning) {
    for (Sym picked = NULL; scope; scope = scope->parent) {
        Expr value = map_get_pointer(&scope->lowered, meaning);
        if (value)
            return picked ? expr_lane(value, picked) : value;
        picked = scope->picked ? scope->picked : picked;
    }
    return NULL;
}

bool scope_varies(const Scope *scope, Expr meaning) {
    for (int i = 0; scope->lane && i < scope->from.count; i++)
        if (sym_uses(scope->to.at[i], scope->lane) && symset_has(meaning->symbols, scope->from.at[i]))
            return true;
    return false;
}
