/* Reductions by a group of threads: each sums its share of the terms, and they combine those through shared memory. The
 * order is fixed, so every run gives the same bits. */
#include "schedule/gpu/thread_group.h"

#include "schedule/gpu/thread_sums.h"
#include "target/gpu.h"

enum { STRIP_WIDTH = 4, LONG_STRIP_WIDTH = 8, FAN_IN = 16 };

ThreadGroup thread_group_create(Function *function, const Scope *outer, int size, bool is_column) {
    int spacing = is_column ? (int)function->thread->extent->value / size : 1;
    Sym divisor = sym_const(function->pool, is_column ? spacing : size);
    Sym low = sym_mod(function->thread, divisor), high = sym_div(function->thread, divisor);
    return (ThreadGroup){function, scope_nest(outer), size, spacing, is_column ? low : high, is_column ? high : low,
                         {0}};
}

static bool shares_symbols(SymSet a, SymSet b) {
    for (int i = 0; i < a.count; i++)
        if (symset_has(b, a.at[i]))
            return true;
    return false;
}

Axes thread_group_reduced_axes(Expr reduction, Expr *term) {
    Shape variables = {1, {reduction->sym}};
    SymSet chain = reduction->sym->symbols;
    *term = reduction->args[0];
    while ((*term)->op == EXPR_REDUCE && (*term)->combine == reduction->combine && variables.rank < MAX_RANK &&
           !shares_symbols((*term)->sym->extent->symbols, chain)) {
        variables.dims[variables.rank++] = (*term)->sym;
        chain = symset_union(reduction->pool->nodes, chain, (*term)->sym->symbols);
        *term = (*term)->args[0];
    }
    return axes_select(&variables, chain, true, *term, sym_const(reduction->pool, 0));
}

typedef struct Search {
    Map seen;
    ExprList found;
    int64_t least;
} Search;

/* `pending` holds the symbols that the expressions around `expr` bind. */
static void find(Search *search, Expr expr, SymSet pending) {
    if (!expr->reduces || expr->op == EXPR_IF || map_get_pointer(&search->seen, expr))
        return;
    map_put_pointer(&search->seen, expr, expr);
    bool binds = expr->op == EXPR_REDUCE || expr->op == EXPR_LET;
    for (int i = 0; i < expr->arg_count; i++)
        find(search, expr->args[i], binds ? symset_union(search->seen.arena, pending, expr->sym->symbols) : pending);
    if (expr->op != EXPR_REDUCE || shares_symbols(expr->symbols, pending))
        return;
    Expr term;
    Axes axes = thread_group_reduced_axes(expr, &term);
    if (sym_typical(shape_count(expr->pool, &axes.shape)) >= search->least)
        LIST_PUSH(search->seen.arena, search->found, expr);
}

ExprList thread_group_find_reductions(Expr meaning, int64_t least) {
    Search search = {.seen = {.arena = meaning->pool->nodes}, .least = least};
    find(&search, meaning, (SymSet){0});
    return search.found;
}

static Sym count_iterations(const ThreadGroup *group, const Axes *axes, int width, int64_t workers) {
    Pool *pool = group->function->pool;
    return sym_ceil_div(axes_strip_count(axes, pool, width), sym_const(pool, workers));
}

/* Opens a branch, in which the thread computes strip `number`. */
static Strip open_strip(const ThreadGroup *group, const Axes *axes, int width, Sym number) {
    Function *function = group->function;
    Sym strips = axes_strip_count(axes, function->pool, width);
    loop_if(function, expr_condition(sym_lt(number, strips)));
    Strip strip = strip_create(function, group->scope, width);
    axes_bind(axes, &strip, number);
    return strip;
}

/* A long strip is 16 bytes of float16s, or a word of 4-bit weights. */
static int choose_width(const ThreadGroup *group, const Axes *axes) {
    bool is_long = shape_count(group->function->pool, &axes->shape)->low >= 2 * LONG_STRIP_WIDTH * group->size;
    return group->spacing == 1 ? axes_width(axes, is_long ? LONG_STRIP_WIDTH : STRIP_WIDTH) : 1;
}

/* Combines `count` elements, `step` apart. */
static Expr combine_elements(Function *function, ExprOp combine, const Buffer *buffer, Sym first, int count, int step) {
    Expr total = loop_define(function, expr_load(buffer, first));
    Sym i = loop_unroll(function, "i", count - 1);
    loop_assign(function, total,
                expr_binary(combine, total, expr_load(buffer, sym_add(first, sym_times(sym_plus(i, 1), step)))));
    loop_end(function);
    return total;
}

/* In each round, the members that differ in one digit of their number all add up each other's values. */
static Expr combine_members(ThreadGroup *group, ExprOp combine, Expr value) {
    Function *function = group->function;
    for (int joined = 1; joined < group->size;) {
        int left = group->size / joined, fan = left <= WARP_THREADS ? left : FAN_IN, step = joined * group->spacing;
        const Buffer *values = group->exchanges[0];
        if (!values || values->dtype != value->dtype)
            values = loop_shared(function, value->dtype, function->thread->extent->value);
        group->exchanges[0] = group->exchanges[1];
        group->exchanges[1] = values;
        loop_store(function, values, function->thread, value, NULL);
        loop_barrier(function);
        Sym digit = sym_mod(sym_over(group->member, joined), sym_const(function->pool, fan));
        value =
            combine_elements(function, combine, values, sym_sub(function->thread, sym_times(digit, step)), fan, step);
        joined *= fan;
    }
    return value;
}

Expr thread_group_reduce(ThreadGroup *group, Expr reduction, Sym part, int64_t parts) {
    Function *function = group->function;
    Expr term;
    Axes axes = thread_group_reduced_axes(reduction, &term);
    int width = choose_width(group, &axes);
    const Buffer *totals = loop_local(function, reduction->dtype, width);
    loop_store(function, totals, loop_unroll(function, "lane", width),
               expr_identity(function->pool, reduction->combine, reduction->dtype), NULL);
    loop_end(function);
    int64_t workers = parts * group->size;
    Sym iterations = count_iterations(group, &axes, width, workers),
        worker = sym_add(sym_times(part, group->size), group->member);
    ThreadSums sum = {function, totals, width, 1, NULL};
    thread_sums_start(&sum, reduction->combine, iterations);
    Sym iteration = loop_for(function, "turn", iterations);
    Strip strip = open_strip(group, &axes, width, sym_add(sym_times(iteration, workers), worker));
    strip_accumulate(&strip, totals, reduction->combine, term);
    loop_end(function);
    thread_sums_carry(&sum, iteration);
    loop_end(function);
    thread_sums_finish(&sum);
    Expr own = combine_elements(function, reduction->combine, totals, sym_const(function->pool, 0), width, 1);
    return combine_members(group, reduction->combine, own);
}

Expr thread_group_reduce_all(ThreadGroup *group, Expr meaning, int64_t least) {
    for (ExprList found; (found = thread_group_find_reductions(meaning, least)).count;)
        meaning =
            expr_replace(meaning, found.at[0], thread_group_reduce(group, found.at[0], sym_const(meaning->pool, 0), 1));
    return meaning;
}

void thread_group_store(const ThreadGroup *group, const Axes *axes, const Buffer *destination, Sym offset,
                        Expr meaning) {
    int width = choose_width(group, axes);
    Sym iteration = loop_for(group->function, "turn", count_iterations(group, axes, width, group->size));
    Strip strip = open_strip(group, axes, width, sym_add(sym_times(iteration, group->size), group->member));
    strip_store(&strip, destination, offset, meaning);
    loop_end(group->function);
    loop_end(group->function);
}
