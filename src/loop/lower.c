/* Lowers meanings to statements, and vectorises them on the way. */
#include "loop/lower.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "loop/sum.h"
#include "loop/vector_forms.h"

enum {
    MAX_UNROLLED_TERMS = 3, /* a window this small is unrolled */
    MAX_UNROLLED_COST = 24,
    PARTIAL_SUMS = 4,  /* independent accumulators, to hide the latency of a long reduction */
    BLOCK_TERMS = 128, /* a long sum adds this many terms separately, and then adds that to its total */
};

static bool uses_lane(const Scope *scope, Sym resolved) {
    return scope->lane && sym_uses(resolved, scope->lane);
}

/* Opens a loop over the active lanes, and returns a scalar scope for its body. */
static Scope *for_each_lane(const Scope *scope) {
    Sym count = scope->active ? scope->active : scope->lane->extent;
    Sym picked = loop_for(scope->function, "lane", count);
    Scope *inner = scope_nest(scope);
    for (int i = 0; i < inner->to.count; i++)
        inner->to.at[i] = sym_substitute(inner->to.at[i], &scope->lane, &picked, 1);
    inner->lane = inner->active = NULL;
    inner->picked = picked;
    return inner;
}

static Expr define_zero(const Scope *scope, Expr like, int lanes) {
    return loop_define(scope->function, expr_splat(expr_number(like->pool, like->dtype, 0), lanes));
}

static Expr lower_by_lanes(Scope *scope, Expr meaning) {
    Expr result = define_zero(scope, meaning, scope->width);
    Scope *inner = for_each_lane(scope);
    /* With a constant lane, the vector stays in a register. */
    scope->function->current->owner->is_unrolled = meaning->op == EXPR_LOAD && !scope->active;
    loop_assign(scope->function, expr_lane(result, inner->picked), lower(inner, meaning));
    loop_end(scope->function);
    return result;
}

static Expr lower_load(Scope *scope, Expr meaning) {
    Sym offset = scope_resolve(scope, meaning->sym);
    if (!uses_lane(scope, offset))
        return loop_define(scope->function, expr_load(meaning->buffer, offset));
    return lower_by_lanes(scope, meaning);
}

/* Whether `condition` holds between any two lanes in which it holds. */
static bool is_convex(Sym condition, Sym lane) {
    if (condition->kind == SYM_MIN)
        return is_convex(condition->left, lane) && is_convex(condition->right, lane);
    return !sym_uses(condition, lane) || (condition->kind == SYM_NONNEGATIVE && sym_stride(condition->left, lane));
}

static Expr lower_if(Scope *scope, Expr meaning) {
    Function *function = scope->function;
    Sym condition = scope_resolve(scope, meaning->sym);
    if (sym_is_const(condition))
        return lower(scope, meaning->args[!condition->value]);
    bool splits_lanes = scope->lane && sym_uses(condition, scope->lane);
    if (splits_lanes && !is_convex(condition, scope->lane))
        return lower_by_lanes(scope, meaning);
    if (splits_lanes) { /* then only the vectors that cross an edge go lane by lane */
        Sym first = sym_const(function->pool, 0),
            last = sym_plus(scope->active ? scope->active : scope->lane->extent, -1);
        condition = sym_and(sym_substitute(condition, &scope->lane, &first, 1),
                            sym_substitute(condition, &scope->lane, &last, 1));
    }
    Expr result = define_zero(scope, meaning, scope_varies(scope, meaning) ? scope->width : 1);
    loop_if(function, expr_condition(condition));
    loop_assign(function, result, lower(scope_nest(scope), meaning->args[0]));
    loop_else(function);
    Scope *otherwise = scope_nest(scope);
    loop_assign(function, result,
                splits_lanes ? lower_by_lanes(otherwise, meaning) : lower(otherwise, meaning->args[1]));
    loop_end(function);
    return result;
}

static Scope *scope_of_let(Scope *scope, Expr meaning) {
    Sym symbol = sym_symbol(meaning->pool, "index", meaning->sym->low, meaning->sym->high);
    loop_bind_symbol(scope->function, symbol, lower(scope, meaning->args[0]));
    Scope *inner = scope_nest(scope);
    scope_bind(inner, meaning->sym, symbol);
    return inner;
}

static void emit_check(Scope *scope, Expr meaning) {
    loop_if(scope->function, expr_unary(EXPR_NOT, lower(scope, meaning->args[0])));
    loop_fail(scope->function, meaning->failure);
    loop_end(scope->function);
}

static Expr lower_let_or_check(Scope *scope, Expr meaning) {
    if (scope_varies(scope, meaning->args[0]))
        return lower_by_lanes(scope, meaning);
    if (meaning->op == EXPR_CHECK)
        emit_check(scope, meaning);
    return lower(meaning->op == EXPR_LET ? scope_of_let(scope, meaning) : scope, meaning->args[1]);
}

/* Reductions. */

/* Adds the scope's current term to `total`. If `active` is set, the lanes beyond it keep their totals. */
static void accumulate(Scope *scope, Expr reduction, Expr total, Sym active) {
    Expr term = reduction->args[0], next;
    int lanes = total->lanes;
    if (reduction->combine == EXPR_ADD && term->op == EXPR_MUL && dtype_is_float(term->dtype)) {
        Expr left = expr_splat(lower(scope, term->args[0]), lanes);
        next = expr_fma(left, expr_splat(lower(scope, term->args[1]), lanes), total);
    } else {
        next = expr_binary(reduction->combine, total, expr_splat(lower(scope, term), lanes));
    }
    loop_assign(scope->function, total, active ? expr_select(expr_prefix(active, lanes), next, total) : next);
}

typedef struct Reduction {
    Scope *scope;
    Expr meaning, identity;
    Sym extent;
    int step; /* terms in each accumulation: the vector's width if the lanes run along the reduced axis, else 1 */
} Reduction;

static void accumulate_at(const Reduction *reduction, Expr total, Sym position, Sym active) {
    Scope *inner = scope_nest(reduction->scope);
    if (reduction->step > 1)
        scope_bind_lanes(inner, reduction->meaning->sym, position, active);
    else
        scope_bind(inner, reduction->meaning->sym, position);
    accumulate(inner, reduction->meaning, total, active);
}

/* Accumulates `groups` groups of `count` steps from the step `begin`, one of each group into each total. */
static void accumulate_run(const Reduction *reduction, const Expr *totals, int count, Sym begin, Sym groups) {
    Sym first = sym_add(begin, sym_times(loop_for(reduction->scope->function, "r", groups), count));
    for (int i = 0; i < count; i++)
        accumulate_at(reduction, totals[i], sym_times(sym_plus(first, i), reduction->step), NULL);
    loop_end(reduction->scope->function);
}

/* Adds the first `groups` groups to `total` in blocks, each summed separately and then added with compensation. */
static void accumulate_blocks(const Reduction *reduction, Expr total, int count, Sym groups) {
    Function *function = reduction->scope->function;
    Expr sums[PARTIAL_SUMS] = {0};
    for (int i = 0; i < count; i++)
        sums[i] = loop_define(function, reduction->identity);
    Sym blocks = sym_over(sym_plus(groups, BLOCK_TERMS - 1), BLOCK_TERMS);
    Sym before = sym_times(loop_for(function, "block", blocks), BLOCK_TERMS);
    accumulate_run(reduction, sums, count, sym_times(before, count),
                   sym_min(sym_sub(groups, before), sym_const(function->pool, BLOCK_TERMS)));
    for (int i = 1; i < count; i++) {
        loop_assign(function, sums[0], expr_add(sums[0], sums[i]));
        loop_assign(function, sums[i], reduction->identity);
    }
    Sum sum = sum_add(loop_define(function, total), sums[0], DTYPE_F32);
    loop_assign(function, total, sum.total);
    loop_assign(function, sums[0], sum.rest);
    loop_end(function);
}

/* Accumulates steps [done, steps) in groups of `count`, one into each total, and returns the new `done`. */
static Sym accumulate_groups(const Reduction *reduction, const Expr *totals, int count, Sym done, Sym steps) {
    Sym groups = sym_over(sym_sub(steps, done), count);
    if (sym_is(groups, 0))
        return done;
    if (reduction->meaning->combine == EXPR_ADD && reduction->meaning->dtype == DTYPE_F32 && sym_is(done, 0) &&
        groups->high > INT64_C(2) * BLOCK_TERMS)
        accumulate_blocks(reduction, totals[0], count, groups);
    else
        accumulate_run(reduction, totals, count, done, groups);
    return sym_add(done, sym_times(groups, count));
}

static void accumulate_all(const Reduction *reduction, Expr total) {
    Function *function = reduction->scope->function;
    Expr meaning = reduction->meaning;
    Sym extent = reduction->extent;
    Sym steps = sym_over(extent, reduction->step), done = sym_const(meaning->pool, 0);
    bool is_light = expr_cost(meaning->args[0], meaning->sym) <= MAX_UNROLLED_COST;
    Expr totals[PARTIAL_SUMS] = {total, total, total, total};
    if (is_light && sym_is_const(steps) && steps->value && steps->value <= MAX_UNROLLED_TERMS) {
        done = accumulate_groups(reduction, totals, (int)steps->value, done, steps);
    } else if (is_light && total->lanes > 1 && steps->high >= INT64_C(2) * PARTIAL_SUMS) {
        for (int i = 1; i < PARTIAL_SUMS; i++)
            totals[i] = loop_define(function, reduction->identity);
        done = accumulate_groups(reduction, totals, PARTIAL_SUMS, done, steps);
        for (int i = 1; i < PARTIAL_SUMS; i++)
            loop_assign(function, total, expr_binary(meaning->combine, total, totals[i]));
    }
    accumulate_groups(reduction, totals, 1, done, steps);
    Sym rest = sym_mod(extent, sym_const(meaning->pool, reduction->step));
    if (!sym_is(rest, 0)) {
        loop_if(function, expr_condition(sym_lt(sym_const(meaning->pool, 0), rest)));
        accumulate_at(reduction, total, sym_times(steps, reduction->step), rest);
        loop_end(function);
    }
}

/* Narrows [*begin, *end) to the values of `variable` for which `condition` holds. Returns false if that is not all that
 * it says. */
static bool solve(Sym condition, Sym variable, Sym *begin, Sym *end) {
    if (condition->kind == SYM_MIN)
        return solve(condition->left, variable, begin, end) && solve(condition->right, variable, begin, end);
    Sym stride = condition->kind == SYM_NONNEGATIVE ? sym_stride(condition->left, variable) : NULL;
    if (!stride || !sym_is_const(stride) || !stride->value)
        return false;
    Sym rest = sym_sub(condition->left, sym_mul(stride, variable));
    if (stride->value > 0)
        *begin = sym_max(*begin, sym_ceil_div(sym_times(rest, -1), stride));
    else
        *end = sym_min(*end, sym_plus(sym_over(rest, -stride->value), 1));
    return true;
}

/* A window that tests for padding runs over only the taps that pass. Returns NULL for any other reduction. */
static Expr lower_window(Scope *scope, Expr meaning) {
    Function *function = scope->function;
    Expr term = meaning->args[0], identity = expr_identity(meaning->pool, meaning->combine, meaning->dtype);
    Sym begin = sym_const(meaning->pool, 0), end = meaning->sym->extent;
    if (term->op != EXPR_IF || term->args[1] != identity || end->high <= MAX_UNROLLED_TERMS ||
        end->high > BLOCK_TERMS || !scope_varies(scope, meaning) || scope_varies(scope, expr_condition(term->sym)) ||
        !solve(term->sym, meaning->sym, &begin, &end))
        return NULL;
    Expr total = loop_define(function, expr_splat(identity, scope->width));
    begin = loop_bind(function, "first", scope_resolve(scope, begin));
    Sym tap = loop_range(function, "tap", begin, loop_bind(function, "end", scope_resolve(scope, end)));
    Scope *inner = scope_nest(scope);
    scope_bind(inner, meaning->sym, tap);
    accumulate(inner, expr_reduce(meaning->combine, meaning->sym, term->args[0]), total, NULL);
    loop_end(function);
    return total;
}

/* Nested reductions over one run of memory become a single one, which has no short rows. */
static Expr lower_reduce(Scope *scope, Expr meaning) {
    Expr term = meaning->args[0];
    Sym variable = meaning->sym, extent = sym_max(scope_resolve(scope, variable->extent), sym_const(meaning->pool, 0));
    while (term->op == EXPR_REDUCE && term->combine == meaning->combine && term->sym->extent->low >= 0 &&
           expr_merges_loops(term->args[0], variable, term->sym)) {
        scope = scope_nest(scope);
        scope_bind(scope, variable, sym_const(meaning->pool, 0));
        variable = term->sym;
        extent = sym_mul(extent, variable->extent);
        term = term->args[0];
    }
    lower_invariants(scope, term, variable->symbols);
    bool across = scope_varies(scope, meaning);
    bool along = !across && dtype_has_arithmetic(meaning->dtype) &&
                 extent->high > int_max(MAX_UNROLLED_TERMS, scope->width / 4 + 2) &&
                 expr_gains_from_vectors(term, variable);
    Expr identity = expr_identity(meaning->pool, meaning->combine, meaning->dtype);
    Reduction reduction = {scope, expr_reduce(meaning->combine, variable, term),
                           expr_splat(identity, across || along ? scope->width : 1), extent, along ? scope->width : 1};
    Expr total = loop_define(scope->function, reduction.identity);
    accumulate_all(&reduction, total);
    return along ? loop_define(scope->function, expr_fold(meaning->combine, total)) : total;
}

static void hoist(Scope *scope, Expr meaning, SymSet pending, Map *seen) {
    if (!meaning->reduces || map_get_pointer(seen, meaning))
        return;
    map_put_pointer(seen, meaning, meaning);
    bool ready = !scope_varies(scope, meaning) || dtype_has_arithmetic(meaning->dtype);
    for (int i = 0; i < pending.count; i++)
        ready &= !symset_has(meaning->symbols, pending.at[i]);
    if (ready) {
        lower(scope, meaning);
        return;
    }
    if (meaning->op == EXPR_REDUCE || meaning->op == EXPR_LET)
        pending = symset_union(seen->arena, pending, meaning->sym->symbols);
    for (int i = 0; i < meaning->arg_count && meaning->op != EXPR_IF; i++)
        hoist(scope, meaning->args[i], pending, seen);
}

void lower_invariants(Scope *scope, Expr meaning, SymSet pending) {
    Map seen = {.arena = meaning->pool->nodes};
    hoist(scope, meaning, pending, &seen);
}

/* Only what is evaluated unconditionally may move. */
static void hoist_scalars(Scope *scope, Expr meaning, Sym variable, Map *seen) {
    if (map_get_pointer(seen, meaning))
        return;
    map_put_pointer(seen, meaning, meaning);
    if (!symset_has(meaning->symbols, variable)) {
        lower(scope, meaning);
        return;
    }
    int count = meaning->op == EXPR_IF || meaning->op == EXPR_REDUCE ? 0
                : meaning->op == EXPR_LET                            ? 1
                                                                     : meaning->arg_count;
    for (int i = 0; i < count; i++)
        hoist_scalars(scope, meaning->args[i], variable, seen);
}

void lower_row_invariants(Scope *scope, Expr meaning, Sym variable) {
    Map seen = {.arena = meaning->pool->nodes};
    lower_invariants(scope, meaning, variable->symbols);
    hoist_scalars(scope, meaning, variable, &seen);
}

static Expr lower_operator(Scope *scope, Expr meaning) {
    Expr args[3] = {0};
    int lanes = 1;
    for (int i = 0; i < meaning->arg_count; i++) {
        args[i] = lower(scope, meaning->args[i]);
        lanes = args[i]->lanes > lanes ? args[i]->lanes : lanes;
    }
    for (int i = 0; i < meaning->arg_count; i++)
        args[i] = expr_splat(args[i], lanes);
    Expr value = expr_with_args(meaning, args);
    return value->op == EXPR_CONSTANT ? value : loop_define(scope->function, value);
}

/* 8-bit quantized values. Vectors hold them as floats, but rounding gives integers, and stores and tables take
 * those. */

/* If `meaning` is a quantization or a table lookup that has a vector form, returns its input; else NULL. */
static Expr source_of_quantized(const Scope *scope, Expr meaning) {
    int zero;
    Expr source = expr_table(meaning) ? meaning->args[0] : expr_saturated(meaning, &zero);
    return source && scope_varies(scope, source) ? source : NULL;
}

static Expr lower_low_bytes(Scope *scope, Expr meaning);

static Expr lower_quantized(Scope *scope, Expr meaning, DType dtype) {
    int zero;
    Expr scaled = expr_saturated(meaning, &zero);
    return loop_define(scope->function,
                       scaled ? expr_saturate(expr_splat(lower(scope, scaled), scope->width), zero, dtype)
                              : expr_look_up(expr_table(meaning), lower_low_bytes(scope, meaning->args[0]), dtype));
}

/* A vector of int32s whose low bytes are `meaning`. */
static Expr lower_low_bytes(Scope *scope, Expr meaning) {
    Expr key = expr_bitcast(meaning, DTYPE_I32), value = scope_find(scope, key);
    if (value)
        return value;
    value = source_of_quantized(scope, meaning)
                ? lower_quantized(scope, meaning, DTYPE_I32)
                : loop_define(scope->function, expr_cast(expr_splat(lower(scope, meaning), scope->width), DTYPE_I32));
    scope_provide(scope, key, value);
    return value;
}

static Expr lower_anew(Scope *scope, Expr meaning) {
    if (meaning->op == EXPR_CONSTANT || meaning->op == EXPR_VARIABLE)
        return meaning;
    if (source_of_quantized(scope, meaning))
        return lower_quantized(scope, meaning, meaning->dtype);
    if (scope_varies(scope, meaning)) {
        Expr vector = lower_leaf_as_vector(scope, meaning);
        if (vector)
            return loop_define(scope->function, vector);
        if (!expr_has_vector_form(meaning) || (meaning->op == EXPR_CAST && meaning->args[0]->dtype == DTYPE_I64))
            return lower_by_lanes(scope, meaning);
    }
    switch (meaning->op) {
    case EXPR_INDEX: {
        Sym value = scope_resolve(scope, meaning->sym);
        return meaning->dtype == DTYPE_BOOL ? expr_condition(value) : expr_index(value);
    }
    case EXPR_LOAD:
        return lower_load(scope, meaning);
    case EXPR_IF:
        return lower_if(scope, meaning);
    case EXPR_LET:
    case EXPR_CHECK:
        return lower_let_or_check(scope, meaning);
    case EXPR_REDUCE: {
        Expr window = lower_window(scope, meaning);
        return window ? window : lower_reduce(scope, meaning);
    }
    default:
        return lower_operator(scope, meaning);
    }
}

Expr lower(Scope *scope, Expr meaning) {
    Expr value = scope_find(scope, meaning);
    if (!value) {
        value = lower_anew(scope, meaning);
        scope_provide(scope, meaning, value);
    }
    return value;
}

static bool is_operator(Expr meaning) {
    return meaning->op != EXPR_IF && meaning->op != EXPR_LET && meaning->op != EXPR_CHECK &&
           meaning->op != EXPR_REDUCE && expr_has_vector_form(meaning) && !is_converted_leaf(meaning);
}

static void lower_interleaved(Scope *const *scopes, int count, Expr meaning, bool as_low_bytes) {
    Expr source = source_of_quantized(scopes[0], meaning);
    if (scope_find(scopes[0], meaning) && !as_low_bytes)
        return;
    if (source)
        lower_interleaved(scopes, count, source, expr_table(meaning) != NULL);
    for (int i = 0; !source && i < meaning->arg_count && is_operator(meaning); i++)
        lower_interleaved(scopes, count, meaning->args[i], false);
    for (int i = 0; i < count; i++)
        (as_low_bytes ? lower_low_bytes : lower)(scopes[i], meaning);
}

static bool stores_low_bytes(const Scope *scope, const Buffer *buffer, Expr meaning) {
    return dtype_is_bytes(buffer->dtype) && source_of_quantized(scope, meaning);
}

static void store_vector(Scope *scope, const Buffer *buffer, Sym offset, Expr meaning) {
    Function *function = scope->function;
    Sym first = consecutive_from(scope, offset);
    if (first && dtype_has_lanes(buffer->dtype)) {
        Expr value = (stores_low_bytes(scope, buffer, meaning) ? lower_low_bytes : lower)(scope, meaning);
        loop_store(function, buffer, first, expr_splat(value, scope->width), scope->active);
        return;
    }
    Expr narrow = expr_before_widening(meaning);
    if (dtype_has_arithmetic(narrow->dtype))
        lower(scope, narrow);
    lower_store(for_each_lane(scope), buffer, offset, meaning);
    loop_end(function);
}

void lower_stores(Scope *const *scopes, int count, const Buffer *buffer, Sym offset, Expr meaning) {
    Function *function = scopes[0]->function;
    /* A vector with no active lane may lie past the end, where even its scalar loads would be out of range. */
    Sym active = scopes[0]->active;
    loop_if(function,
            expr_condition(active ? sym_lt(sym_const(function->pool, 0), active) : sym_const(function->pool, 1)));
    Scope **inner = ARENA_ARRAY(function->pool->nodes, Scope *, count);
    for (int i = 0; i < count; i++)
        inner[i] = scope_nest(scopes[i]);
    if (count > 1 && dtype_has_vectors(buffer->dtype))
        lower_interleaved(inner, count, meaning, stores_low_bytes(inner[0], buffer, meaning));
    for (int i = 0; i < count; i++)
        store_vector(inner[i], buffer, offset, meaning);
    loop_end(function);
}

void lower_store(Scope *scope, const Buffer *buffer, Sym offset, Expr meaning) {
    if (scope->lane)
        lower_stores(&scope, 1, buffer, offset, meaning);
    else
        loop_store(scope->function, buffer, scope_resolve(scope, offset), lower(scope, meaning), NULL);
}

void lower_outward(Scope *scope, Expr meaning, Sym variable, RowWriter write, const void *user) {
    bool is_binding = meaning->op == EXPR_LET || meaning->op == EXPR_CHECK;
    if (is_binding && !symset_has(meaning->args[0]->symbols, variable)) {
        if (meaning->op == EXPR_CHECK)
            emit_check(scope, meaning);
        lower_outward(meaning->op == EXPR_LET ? scope_of_let(scope, meaning) : scope, meaning->args[1], variable, write,
                      user);
    } else if (meaning->op == EXPR_IF && !sym_uses(meaning->sym, variable) && meaning->args[1]->op == EXPR_CONSTANT) {
        loop_if(scope->function, expr_condition(scope_resolve(scope, meaning->sym)));
        lower_outward(scope_nest(scope), meaning->args[0], variable, write, user);
        loop_else(scope->function);
        write(user, scope_nest(scope), meaning->args[1]);
        loop_end(scope->function);
    } else {
        write(user, scope, meaning);
    }
}
