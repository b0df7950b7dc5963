/* Applies scales, biases and masks to a strip's scores, and finds the keys that a mask leaves. It does that from the
 * mask's values at run time, so causal masks, windows and padding are all alike, however the model computes them. */
#include "schedule/cpu/attention/masks.h"

#include "loop/analysis.h"

#include <float.h>

/* Either may be NULL, which is false. */
static Expr either(Expr a, Expr b) {
    return a && b ? expr_binary(EXPR_OR, a, b) : a ? a : b;
}

static Expr both(Expr a, Expr b) {
    return b ? expr_binary(EXPR_AND, a, b) : NULL;
}

/* Masks add or select minus infinity, or else the lowest float. */
static Expr find_hiding(Expr score, Expr sum) {
    const Expr *args = score->args;
    if (!expr_contains(score, sum)) {
        Expr is_lowest = expr_binary(EXPR_LE, score, expr_number(score->pool, DTYPE_F32, -FLT_MAX));
        return is_lowest->op == EXPR_CONSTANT && !is_lowest->value.i ? NULL : is_lowest;
    }
    if (score->op == EXPR_ADD)
        return either(find_hiding(args[0], sum), find_hiding(args[1], sum));
    if (score->op == EXPR_FMA)
        return find_hiding(args[2], sum);
    if (score->op != EXPR_SELECT || expr_contains(args[0], sum))
        return NULL;
    return either(both(args[0], find_hiding(args[1], sum)),
                  both(expr_unary(EXPR_NOT, args[0]), find_hiding(args[2], sum)));
}

static void gather_operands(Masking *masking, const Strips *s, Expr part, Sym most_keys, Map *seen) {
    const Contraction *scores = &s->attention->scores;
    if (map_get_pointer(seen, part) || expr_is_all_vectors(part, scores->row))
        return;
    map_put_pointer(seen, part, part);
    if (expr_contains(part, masking->epilogue.sum)) {
        for (int i = 0; i < part->arg_count && !part->sym; i++)
            gather_operands(masking, s, part->args[i], most_keys, seen);
        return;
    }
    if (part->dtype == DTYPE_F32 || part->dtype == DTYPE_BOOL)
        LIST_PUSH(seen->arena, masking->gathered,
                  (Gathered){part, function_scratch(s->function, strip_floats(s, most_keys))});
}

Expr masking_hides(const Attention *a) {
    Epilogue masked = kernel_epilogue(a->kernel, a->scores.node, a->passes.at[0], &a->scores.result, a->scores.column);
    return find_hiding(masked.element, masked.sum);
}

Masking masking_create(const Strips *s, Sym most_keys) {
    const Attention *a = s->attention;
    const Contraction *scores = &a->scores;
    Pool *pool = a->kernel->pool;
    Masking masking = {.epilogue =
                           kernel_epilogue(a->kernel, scores->node, a->passes.at[0], &scores->result, scores->column),
                       .first_query = sym_variable("first", scores->rows),
                       .first_key = sym_variable("first", scores->columns)};
    Expr *element = &masking.epilogue.element;
    masking.hides = find_hiding(*element, masking.epilogue.sum);
    gather_operands(&masking, s, *element, most_keys, &(Map){.arena = pool->arena});
    Sym place = sym_add(strip_offset(s, sym_sub(scores->column, masking.first_key), 0),
                        sym_sub(scores->row, masking.first_query));
    /* One may lie within a later one, so those go first. */
    for (int i = masking.gathered.count - 1; i >= 0; i--) {
        const Gathered *gathered = &masking.gathered.at[i];
        Expr load = expr_load(gathered->array, place);
        if (gathered->element->dtype == DTYPE_BOOL)
            load = expr_binary(EXPR_LT, expr_number(pool, DTYPE_F32, 0), load);
        *element = expr_replace(*element, gathered->element, load);
    }
    return masking;
}

void masking_apply(const Masking *masking, const Strips *s, Sym first_query, Keys keys, const Buffer *scores,
                   const Expr *peaks) {
    Function *function = s->function;
    Sym key = s->attention->scores.column;
    for (int i = 0; i < masking->gathered.count; i++)
        strip_gather(s, first_query, expr_cast(masking->gathered.at[i].element, DTYPE_F32), key, keys,
                     masking->gathered.at[i].array);
    Sym slot = loop_for(function, "key", keys.count);
    for (int vector = 0; vector < s->tile.vectors; vector++) {
        Scope *scope = strip_scope(s, sym_plus(first_query, (int64_t)vector * s->lanes));
        scope_bind(scope, key, sym_add(keys.first, slot));
        scope_bind(scope, masking->first_query, first_query);
        scope_bind(scope, masking->first_key, keys.first);
        scope_provide(scope, masking->epilogue.sum, strip_load(s, scores, slot, vector));
        Expr score = expr_splat(lower(scope, masking->epilogue.element), s->lanes);
        loop_store(function, scores, strip_offset(s, slot, vector), score, NULL);
        if (peaks)
            loop_assign(function, peaks[vector], expr_bound(EXPR_MAX, peaks[vector], score));
    }
    loop_end(function);
}

/* Whether any query of the strip sees any of a vector of keys. */
static Expr is_visible(const Masking *masking, const Strips *s, Sym first_query, Sym first_key) {
    Function *function = s->function;
    Pool *pool = function->pool;
    const Contraction *scores = &s->attention->scores;
    Expr zero = expr_number(pool, DTYPE_F32, 0), count = loop_define(function, expr_splat(zero, s->lanes));
    Sym active = lanes_below(first_key, scores->columns, s->lanes);
    Sym queries = symset_has(masking->hides->symbols, scores->row)
                      ? lanes_below(first_query, scores->rows, (int)s->width)
                      : sym_const(pool, 1);
    Sym query = sym_add(first_query, loop_for(function, "query", queries));
    Scope *scope = scope_nest(s->scope);
    scope_bind(scope, scores->row, query);
    scope_bind_lanes(scope, scores->column, first_key, active);
    Expr sees = lower(scope, expr_cast(expr_unary(EXPR_NOT, masking->hides), DTYPE_F32));
    loop_assign(function, count, expr_add(count, expr_splat(sees, s->lanes)));
    loop_end(function);
    count = expr_select(expr_prefix(active, s->lanes), count, expr_splat(zero, s->lanes));
    return loop_define(function, expr_binary(EXPR_LT, zero, expr_fold(EXPR_ADD, count)));
}

/* Searching from each end takes time only for the keys that it then saves. */
void masking_find_visible(const Masking *masking, const Strips *s, Sym first_query, const Buffer *range) {
    Function *function = s->function;
    Sym keys = s->attention->scores.columns, lanes = sym_const(keys->pool, s->lanes);
    Sym vectors = sym_ceil_div(keys, lanes);
    for (int end = 0; end < 2; end++) {
        Sym place = sym_const(keys->pool, end);
        loop_store(function, range, place, expr_index(end ? keys : place), NULL);
        if (!masking->hides)
            continue;
        Sym i = loop_for(function, "vector", vectors), vector = sym_variable("vector", vectors);
        loop_bind_symbol(function, vector, expr_index(end ? sym_sub(sym_plus(vectors, -1), i) : i));
        Sym first = sym_mul(vector, lanes);
        loop_store(function, range, place, expr_index(end ? sym_min(sym_add(first, lanes), keys) : first), NULL);
        loop_break_if(function, is_visible(masking, s, first_query, first));
        loop_end(function);
    }
}
