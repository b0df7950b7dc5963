/* Lowers a meaning for a strip of elements, with wide loads and stores. */
#include "schedule/gpu/strip.h"

#include "base/integer.h"
#include "schedule/gpu/thread_sums.h"

enum { MAX_UNROLLED_TERMS = 4, LEAST_ASYNC_BYTES = 4 };

Strip strip_create(Function *function, const Scope *outer, int width) {
    Pool *pool = function->pool;
    Sym lane = width > 1 ? sym_variable("lane", sym_const(pool, width)) : sym_const(pool, 0);
    return (Strip){function, scope_nest(outer), lane, width};
}

int strip_width(Sym extent, int most) {
    while (most > 1 && !sym_is(sym_mod(extent, sym_const(extent->pool, most)), 0))
        most /= 2;
    return most;
}

Sym strip_place(const Strip *strip, Sym number) {
    return sym_add(sym_times(number, strip->width), strip->lane);
}

static Strip nest(const Strip *strip) {
    Strip inner = *strip;
    inner.scope = scope_nest(strip->scope);
    return inner;
}

static bool differs_by_lane(const Strip *strip, Sym value) {
    return strip->width > 1 && sym_uses(scope_resolve(strip->scope, value), strip->lane);
}

static SymSet varying_symbols(const Strip *strip, Expr meaning) {
    SymSet varying = {0};
    for (int i = 0; i < meaning->symbols.count; i++)
        if (differs_by_lane(strip, meaning->symbols.at[i]))
            varying = symset_union(meaning->pool->nodes, varying, meaning->symbols.at[i]->symbols);
    return varying;
}

static int elements_per_move(const Strip *strip, DType dtype) {
    return (int)int_min(strip->width, MOVE_BYTES * 8 / dtype_bits(dtype));
}

/* The offset of lane 0, if the lanes of `place`, a load, are consecutive and aligned; else NULL. */
static Sym aligned_start(const Strip *strip, Expr place) {
    if (strip->width == 1 || place->op != EXPR_LOAD || dtype_is_packed(place->buffer->dtype))
        return NULL;
    Sym offset = scope_resolve(strip->scope, place->sym), stride = sym_stride(offset, strip->lane);
    Sym start = sym_sub(offset, strip->lane);
    int count = elements_per_move(strip, place->buffer->dtype);
    return stride && sym_is(stride, 1) && strip_width(start, count) == count ? start : NULL;
}

static bool is_wide_access(const Strip *strip, Expr place) {
    return aligned_start(strip, place) && place->buffer->space != SPACE_LOCAL;
}

static void move(const Strip *strip, Expr to, Expr from, void (*emit)(Function *, Expr, Expr, int)) {
    int count = elements_per_move(strip, to->buffer->dtype);
    for (int done = 0; done < strip->width; done += count)
        emit(strip->function, expr_load(to->buffer, sym_plus(aligned_start(strip, to), done)),
             expr_load(from->buffer, sym_plus(aligned_start(strip, from), done)), count);
}

void strip_accumulate(const Strip *strip, const Buffer *totals, ExprOp combine, Expr term) {
    Expr total = expr_load(totals, strip->lane);
    Expr next = combine == EXPR_ADD && term->op == EXPR_MUL ? expr_fma(term->args[0], term->args[1], total)
                                                            : expr_binary(combine, total, term);
    lower_store(strip_open(strip, term), totals, strip->lane, next);
    loop_end(strip->function);
}

static void reduce_into(const Strip *strip, const Buffer *totals, Expr reduction) {
    Function *function = strip->function;
    lower_invariants(strip->scope, reduction->args[0],
                     symset_union(function->pool->nodes, varying_symbols(strip, reduction), reduction->sym->symbols));
    strip_store(strip, totals, strip->lane, expr_identity(function->pool, reduction->combine, reduction->dtype));
    Sym extent = scope_resolve(strip->scope, reduction->sym->extent);
    bool is_short = sym_is_const(extent) && extent->value <= MAX_UNROLLED_TERMS;
    ThreadSums sum = {function, totals, strip->width, 1, NULL};
    thread_sums_start(&sum, reduction->combine, extent);
    Strip inner = nest(strip);
    Sym iteration = is_short ? loop_unroll(function, "r", extent->value) : loop_for(function, "r", extent);
    scope_bind(inner.scope, reduction->sym, iteration);
    strip_accumulate(&inner, totals, reduction->combine, reduction->args[0]);
    thread_sums_carry(&sum, iteration);
    loop_end(function);
    thread_sums_finish(&sum);
}

/* A part of a meaning, and the load from a local array that now has its value. */
typedef struct Gathered {
    Expr part, element;
} Gathered;

typedef LIST(Gathered) GatheredList;

static bool branches_together(const Strip *strip, Expr meaning) {
    return strip->width > 1 && meaning->op == EXPR_IF && !differs_by_lane(strip, meaning->sym);
}

/* Computes for all lanes at once the parts that are sure to be needed, and that gain from it. */
static void gather(const Strip *strip, Expr part, Map *seen, GatheredList *list) {
    if (map_get_pointer(seen, part) || !varying_symbols(strip, part).count)
        return;
    map_put_pointer(seen, part, part);
    bool is_sum = part->op == EXPR_REDUCE && !differs_by_lane(strip, part->sym->extent);
    if (!is_sum && !branches_together(strip, part) && !is_wide_access(strip, part)) {
        bool has_own_scope = part->op == EXPR_IF || part->op == EXPR_LET || part->op == EXPR_REDUCE;
        for (int i = 0; i < part->arg_count && !has_own_scope; i++)
            gather(strip, part->args[i], seen, list);
        return;
    }
    const Buffer *array =
        loop_local(strip->function, part->op == EXPR_LOAD ? part->buffer->dtype : part->dtype, strip->width);
    if (is_sum)
        reduce_into(strip, array, part);
    else
        strip_store(strip, array, strip->lane, part);
    LIST_PUSH(seen->arena, *list, (Gathered){part, expr_load(array, strip->lane)});
}

Scope *strip_open(const Strip *strip, Expr meaning) {
    GatheredList list = {0};
    lower_invariants(strip->scope, meaning, varying_symbols(strip, meaning));
    gather(strip, meaning, &(Map){.arena = meaning->pool->nodes}, &list);
    loop_unroll_over(strip->function, strip->lane);
    Scope *scope = scope_nest(strip->scope);
    for (int i = 0; i < list.count; i++)
        scope_provide(scope, list.at[i].part, loop_define(strip->function, list.at[i].element));
    return scope;
}

typedef void Store(const Strip *strip, const Buffer *buffer, Sym offset, Expr meaning);

static void store_branches(const Strip *strip, const Buffer *buffer, Sym offset, Expr branch, Store *store) {
    Sym condition = scope_resolve(strip->scope, branch->sym);
    Strip then = nest(strip), otherwise = nest(strip);
    loop_if(strip->function, expr_condition(condition));
    if (!sym_is(condition, 0))
        store(&then, buffer, offset, branch->args[0]);
    loop_else(strip->function);
    if (!sym_is(condition, 1))
        store(&otherwise, buffer, offset, branch->args[1]);
    loop_end(strip->function);
}

void strip_store(const Strip *strip, const Buffer *buffer, Sym offset, Expr meaning) {
    Expr place = expr_load(buffer, offset);
    bool is_copy =
        aligned_start(strip, place) && aligned_start(strip, meaning) && meaning->buffer->dtype == buffer->dtype;
    if (is_copy && (is_wide_access(strip, place) || is_wide_access(strip, meaning))) {
        move(strip, place, meaning, loop_move);
    } else if (is_wide_access(strip, place)) {
        const Buffer *array = loop_local(strip->function, buffer->dtype, strip->width);
        strip_store(strip, array, strip->lane, meaning);
        move(strip, place, expr_load(array, strip->lane), loop_move);
    } else if (branches_together(strip, meaning)) {
        store_branches(strip, buffer, offset, meaning, strip_store);
    } else {
        lower_store(strip_open(strip, meaning), buffer, offset, meaning);
        loop_end(strip->function);
    }
}

bool strip_is_copy(const Strip *strip, DType dtype, Expr meaning) {
    if (branches_together(strip, meaning))
        return meaning->args[1]->op == EXPR_CONSTANT && strip_is_copy(strip, dtype, meaning->args[0]);
    return aligned_start(strip, meaning) && meaning->buffer->space == SPACE_GLOBAL && meaning->buffer->dtype == dtype &&
           dtype_bytes(dtype, strip->width) >= LEAST_ASYNC_BYTES;
}

void strip_store_async(const Strip *strip, const Buffer *buffer, Sym offset, Expr meaning) {
    Expr place = expr_load(buffer, offset);
    if (branches_together(strip, meaning))
        store_branches(strip, buffer, offset, meaning, strip_store_async);
    else if (aligned_start(strip, place) && strip_is_copy(strip, buffer->dtype, meaning))
        move(strip, place, meaning, loop_move_async);
    else
        strip_store(strip, buffer, offset, meaning);
}
