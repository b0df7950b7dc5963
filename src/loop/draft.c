/* Opens and closes drafts, and copies out of them what has to last. */
#include "loop/draft.h"

Draft draft_open(Pool *pool, Arena *scratch) {
    Draft draft = {pool, pool->next_id, pool->exprs, {.arena = scratch}};
    pool->nodes = scratch;
    pool->lasting_syms = pool->syms;
    pool->syms = pool->exprs = (Map){.arena = scratch};
    return draft;
}

void draft_close(Draft *draft) {
    Pool *pool = draft->pool;
    pool->nodes = pool->arena;
    pool->syms = pool->lasting_syms;
    pool->lasting_syms = (Map){0};
    pool->exprs = draft->exprs;
}

static SymSet keep_set(Draft *draft, SymSet set) {
    Sym *at = ARENA_ARRAY(draft->pool->arena, Sym, set.count);
    for (int i = 0; i < set.count; i++)
        at[i] = draft_keep_sym(draft, set.at[i]);
    return (SymSet){at, set.count};
}

Sym draft_keep_sym(Draft *draft, Sym sym) {
    if (!sym || sym->id < draft->first_id)
        return sym;
    if (sym_is_const(sym))
        return sym_const(draft->pool, sym->value);
    SymNode *copy = map_get_pointer(&draft->kept, sym);
    if (copy)
        return copy;
    copy = arena_copy(draft->pool->arena, sym, sizeof *sym);
    map_put_pointer(&draft->kept, sym, copy);
    SymTerm *terms = ARENA_ARRAY(draft->pool->arena, SymTerm, sym->term_count);
    for (int i = 0; i < sym->term_count; i++)
        terms[i] = (SymTerm){sym->terms[i].coefficient, draft_keep_sym(draft, sym->terms[i].factor)};
    copy->terms = terms;
    copy->left = draft_keep_sym(draft, sym->left);
    copy->right = draft_keep_sym(draft, sym->right);
    copy->extent = draft_keep_sym(draft, sym->extent);
    copy->symbols = keep_set(draft, sym->symbols);
    return copy;
}

static Expr keep_expr(Draft *draft, Expr expr) {
    if (!expr || expr->id < draft->first_id)
        return expr;
    ExprNode *copy = map_get_pointer(&draft->kept, expr);
    if (copy)
        return copy;
    copy = arena_copy(draft->pool->arena, expr, sizeof *expr);
    map_put_pointer(&draft->kept, expr, copy);
    for (int i = 0; i < expr->arg_count; i++)
        copy->args[i] = keep_expr(draft, expr->args[i]);
    copy->sym = draft_keep_sym(draft, expr->sym);
    copy->active = draft_keep_sym(draft, expr->active);
    copy->symbols = keep_set(draft, expr->symbols);
    return copy;
}

void draft_keep_table(Draft *draft, Tabulation *table) {
    for (int axis = 0; axis < table->shape.rank; axis++) {
        table->shape.dims[axis] = draft_keep_sym(draft, table->shape.dims[axis]);
        table->index.at[axis] = draft_keep_sym(draft, table->index.at[axis]);
    }
    table->index.flat = draft_keep_sym(draft, table->index.flat);
    table->element = keep_expr(draft, table->element);
}
