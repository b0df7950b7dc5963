/* Opens and closes scratch pools, and copies out the nodes that must outlive them. */
#include "loop/scratch_pool.h"

ScratchPool scratch_pool_open(Pool *pool, Arena *arena) {
    ScratchPool scratch = {pool, pool->next_id, pool->exprs, {.arena = arena}};
    pool->nodes = arena;
    pool->lasting_syms = pool->syms;
    pool->syms = pool->exprs = (Map){.arena = arena};
    return scratch;
}

void scratch_pool_close(ScratchPool *scratch) {
    Pool *pool = scratch->pool;
    pool->nodes = pool->arena;
    pool->syms = pool->lasting_syms;
    pool->lasting_syms = (Map){0};
    pool->exprs = scratch->exprs;
}

static SymSet keep_set(ScratchPool *scratch, SymSet set) {
    Sym *at = ARENA_ARRAY(scratch->pool->arena, Sym, set.count);
    for (int i = 0; i < set.count; i++)
        at[i] = scratch_pool_keep_sym(scratch, set.at[i]);
    return (SymSet){at, set.count};
}

Sym scratch_pool_keep_sym(ScratchPool *scratch, Sym sym) {
    if (!sym || sym->id < scratch->first_id)
        return sym;
    if (sym_is_const(sym))
        return sym_const(scratch->pool, sym->value);
    SymNode *copy = map_get_pointer(&scratch->kept, sym);
    if (copy)
        return copy;
    copy = arena_copy(scratch->pool->arena, sym, sizeof *sym);
    map_put_pointer(&scratch->kept, sym, copy);
    SymTerm *terms = ARENA_ARRAY(scratch->pool->arena, SymTerm, sym->term_count);
    for (int i = 0; i < sym->term_count; i++)
        terms[i] = (SymTerm){sym->terms[i].coefficient, scratch_pool_keep_sym(scratch, sym->terms[i].factor)};
    copy->terms = terms;
    copy->left = scratch_pool_keep_sym(scratch, sym->left);
    copy->right = scratch_pool_keep_sym(scratch, sym->right);
    copy->extent = scratch_pool_keep_sym(scratch, sym->extent);
    copy->symbols = keep_set(scratch, sym->symbols);
    return copy;
}

static Expr keep_expr(ScratchPool *scratch, Expr expr) {
    if (!expr || expr->id < scratch->first_id)
        return expr;
    ExprNode *copy = map_get_pointer(&scratch->kept, expr);
    if (copy)
        return copy;
    copy = arena_copy(scratch->pool->arena, expr, sizeof *expr);
    map_put_pointer(&scratch->kept, expr, copy);
    for (int i = 0; i < expr->arg_count; i++)
        copy->args[i] = keep_expr(scratch, expr->args[i]);
    copy->sym = scratch_pool_keep_sym(scratch, expr->sym);
    copy->active = scratch_pool_keep_sym(scratch, expr->active);
    copy->symbols = keep_set(scratch, expr->symbols);
    return copy;
}

void scratch_pool_keep_table(ScratchPool *scratch, Tabulation *table) {
    for (int axis = 0; axis < table->shape.rank; axis++) {
        table->shape.dims[axis] = scratch_pool_keep_sym(scratch, table->shape.dims[axis]);
        table->index.at[axis] = scratch_pool_keep_sym(scratch, table->index.at[axis]);
    }
    table->index.flat = scratch_pool_keep_sym(scratch, table->index.flat);
    table->element = keep_expr(scratch, table->element);
}
