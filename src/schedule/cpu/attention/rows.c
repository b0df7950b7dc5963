/* Attention for a few queries, which is bound by reading the keys and the values once. The queries of all heads that
 * share those are rows of one matrix.
 *
 *     in parallel, for each batch and few rows:
 *         find the keys that the mask leaves
 *         for each vector of those keys, and each row: take their dot products, into the thread's scratch
 *         for each row: make each pass over its scores
 *         add up the weighted values, apply the epilogue and store
 */
#include "loop/analysis.h"
#include "schedule/cpu/attention/masks.h"
#include "schedule/cpu/gemm/few_rows.h"
#include "schedule/cpu/map/map.h"

enum { MAX_ROWS = 8, MAX_PLAIN_CHANNELS = 4096, TASK_FLOPS = 1 << 15, MAX_LANES = 16 };

typedef struct Rows {
    const Attention *attention;
    Function *function;
    Scope *scope; /* binds the batch */
    int lanes;
    Sym first, count;
    Sym stride; /* between the rows of `scores` */
    const Buffer *scores;
} Rows;

static Sym constant(const Rows *r, int64_t value) {
    return sym_const(r->function->pool, value);
}

static Expr zeros(const Rows *r) {
    return expr_splat(expr_number(r->function->pool, DTYPE_F32, 0), r->lanes);
}

/* Opens a loop. Returns a scope that binds the row, and where its scores start. */
static Scope *for_each_row(const Rows *r, Sym *offset) {
    const Contraction *scores = &r->attention->scores;
    Sym i = loop_for(r->function, "row", r->count), row = sym_variable("row", scores->rows);
    loop_bind_symbol(r->function, row, expr_index(sym_add(r->first, i)));
    Scope *scope = scope_nest(r->scope);
    scope_bind(scope, scores->row, row);
    *offset = sym_mul(i, r->stride);
    return scope;
}

static Expr has_nonzero(const Rows *r, Expr magnitudes) {
    Expr zero = expr_number(r->function->pool, DTYPE_F32, 0);
    return loop_define(r->function, expr_unary(EXPR_NOT, expr_binary(EXPR_EQ, expr_fold(EXPR_ADD, magnitudes), zero)));
}

/* The first of the vector of keys in which some row first sees one. A sliding window or left padding hides the rest. */
static Sym find_first_visible(const Rows *r) {
    Function *function = r->function;
    const Contraction *scores = &r->attention->scores;
    Expr hides = masking_hides(r->attention);
    if (!hides)
        return constant(r, 0);
    Expr found = loop_define(function, expr_index(constant(r, 0)));
    Sym first = sym_times(loop_for(function, "vector", sym_over(scores->columns, r->lanes)), r->lanes), offset;
    Expr seen = loop_define(function, zeros(r));
    loop_assign(function, found, expr_index(first));
    Scope *scope = for_each_row(r, &offset);
    scope_bind_lanes(scope, scores->column, first, NULL);
    Expr sees = lower(scope, expr_cast(expr_unary(EXPR_NOT, hides), DTYPE_F32));
    loop_assign(function, seen, expr_add(seen, expr_splat(sees, r->lanes)));
    loop_end(function);
    loop_break_if(function, has_nonzero(r, seen));
    loop_end(function);
    Sym key = sym_symbol(function->pool, "visible", 0, scores->columns->high);
    loop_bind_symbol(function, key, found);
    return key;
}

/* The factors of a term of a score. */
typedef struct Terms {
    Sym channel;
    Expr query, key;
} Terms;

static void add_channels(const Rows *r, const Terms *terms, const Scope *row, const Sym *keys, Expr *sums, Sym first,
                         Sym active) {
    Scope *lanes = scope_nest(row);
    scope_bind_lanes(lanes, terms->channel, first, active);
    Expr query = expr_splat(lower(lanes, terms->query), r->lanes);
    for (int i = 0; i < r->lanes; i++) {
        Scope *scope = scope_nest(lanes);
        scope_bind(scope, r->attention->scores.column, keys[i]);
        Expr sum = expr_fma(query, expr_splat(lower(scope, terms->key), r->lanes), sums[i]);
        loop_assign(r->function, sums[i], active ? expr_select(expr_prefix(active, r->lanes), sum, sums[i]) : sum);
    }
}

/* Each key has a vector of partial sums, and a transposition adds up all of those at once. */
static Expr score_vector(const Rows *r, const Terms *terms, const Scope *row, const Sym *keys) {
    Function *function = r->function;
    Sym channels = terms->channel->extent, whole = sym_over(channels, r->lanes);
    Sym rest = sym_mod(channels, constant(r, r->lanes));
    Expr sums[MAX_LANES] = {0}, total = NULL;
    for (int i = 0; i < r->lanes; i++)
        sums[i] = loop_define(function, zeros(r));
    add_channels(r, terms, row, keys, sums, sym_times(loop_for(function, "vector", whole), r->lanes), NULL);
    loop_end(function);
    if (!sym_is(rest, 0)) {
        loop_if(function, expr_condition(sym_lt(constant(r, 0), rest)));
        add_channels(r, terms, row, keys, sums, sym_times(whole, r->lanes), rest);
        loop_end(function);
    }
    const Buffer *square = loop_local(function, DTYPE_F32, (int64_t)r->lanes * r->lanes);
    for (int i = 0; i < r->lanes; i++)
        loop_store(function, square, constant(r, (int64_t)i * r->lanes), sums[i], NULL);
    loop_transpose(function, square);
    for (int i = 0; i < r->lanes; i++) {
        Expr part = expr_load_vector(square, constant(r, (int64_t)i * r->lanes), r->lanes, NULL);
        total = loop_define(function, total ? expr_add(total, part) : part);
    }
    return total;
}

/* The lanes beyond the last key repeat it. */
static void score_by_vectors(const Rows *r, const Terms *terms, Sym visible) {
    Function *function = r->function;
    const Contraction *scores = &r->attention->scores;
    Sym all = scores->columns, keys[MAX_LANES] = {0}, offset;
    Sym vectors = sym_ceil_div(sym_sub(all, visible), constant(r, r->lanes));
    Sym first = sym_add(visible, sym_times(loop_for(function, "keys", vectors), r->lanes));
    for (int i = 0; i < r->lanes; i++) {
        keys[i] = sym_variable("key", all);
        loop_bind_symbol(function, keys[i], expr_index(sym_min(sym_plus(first, i), sym_plus(all, -1))));
    }
    few_rows_prefetch(r->scope, terms->key, (MatrixRows){scores->column, terms->channel, first, r->lanes});
    const Scope *row = for_each_row(r, &offset);
    loop_store(function, r->scores, sym_add(offset, first), score_vector(r, terms, row, keys), NULL);
    loop_end(function);
    loop_end(function);
}

/* Stores the row of `value` at `offset`. */
static void compute_row(const Rows *r, const Scope *scope, const Value *value, const Buffer *array, Sym offset) {
    Kernel *kernel = r->attention->kernel;
    const Contraction *scores = &r->attention->scores;
    Index index = scores->result;
    Sym key = index.at[value->shape.rank - 1] = sym_variable("key", scores->columns);
    index.flat = NULL;
    Row pass = {key, kernel_read(kernel, value, &index), array, sym_add(offset, key)};
    bool is_dots = value->node == scores->node && !expr_is_all_vectors(pass.element, key);
    map_row(r->function, scope_nest(scope), &pass, is_dots ? 1 : r->lanes);
}

/* Returns the first key that it scores. The earlier ones get 0, which their mask hides as it would any score. */
static Sym score(const Rows *r) {
    Kernel *kernel = r->attention->kernel;
    const Contraction *scores = &r->attention->scores;
    Terms terms = {scores->term, contraction_read(kernel, scores, LEFT), contraction_read(kernel, scores, RIGHT)};
    Sym offset, visible = constant(r, 0);
    if (scores->channels->high <= MAX_PLAIN_CHANNELS && !expr_is_all_vectors(terms.key, scores->column) &&
        expr_is_all_vectors(expr_mul(terms.query, terms.key), terms.channel)) {
        visible = find_first_visible(r);
        for_each_row(r, &offset);
        Sym hidden = sym_times(loop_for(r->function, "vector", sym_over(visible, r->lanes)), r->lanes);
        loop_store(r->function, r->scores, sym_add(offset, hidden), zeros(r), NULL);
        loop_end(r->function);
        loop_end(r->function);
        score_by_vectors(r, &terms, visible);
    } else {
        const Scope *scope = for_each_row(r, &offset);
        compute_row(r, scope, scores->node->results[0], r->scores, offset);
        loop_end(r->function);
    }
    return visible;
}

/* Returns the first key that has any weight: `visible`, unless a finite mask hides all from a row. */
static Sym weigh(const Rows *r, Sym visible, const Buffer *weights) {
    const Attention *a = r->attention;
    Function *function = r->function;
    Expr early = loop_define(function, zeros(r));
    Sym offset;
    const Scope *scope = for_each_row(r, &offset);
    kernel_hold(a->kernel, &(Held){.value = a->scores.node->results[0], .buffer = r->scores, .row = offset});
    for (int i = 0; i < a->passes.count; i++) {
        bool is_last = i == a->passes.count - 1;
        if (a->passes.at[i]->node == a->scores.node)
            continue;
        Held held = {.value = a->passes.at[i], .row = is_last ? offset : constant(r, 0)};
        held.buffer = is_last ? weights : function_scratch(function, r->stride);
        compute_row(r, scope, held.value, held.buffer, held.row);
        kernel_hold(a->kernel, &held);
    }
    Sym hidden = sym_times(loop_for(function, "vector", sym_over(visible, r->lanes)), r->lanes);
    Expr weight = expr_load_vector(weights, sym_add(offset, hidden), r->lanes, NULL);
    loop_assign(function, early, expr_add(early, expr_unary(EXPR_ABS, weight)));
    loop_end(function);
    loop_end(function);
    if (sym_is(visible, 0))
        return visible;
    Sym first = sym_symbol(function->pool, "weighed", 0, visible->high);
    loop_bind_symbol(function, first,
                     expr_select(has_nonzero(r, early), expr_index(constant(r, 0)), expr_index(visible)));
    return first;
}

void attention_by_rows(const Attention *a) {
    Kernel *kernel = a->kernel;
    Pool *pool = kernel->pool;
    const Contraction *scores = &a->scores, *mixing = &a->mixing;
    Sym rows = scores->rows, keys = scores->columns, most = sym_min(rows, sym_const(pool, MAX_ROWS));
    Sym flops = sym_add(contraction_flops(scores), contraction_flops(mixing));
    Sym parts = kernel_split(kernel, (Split){.least = sym_ceil_div(rows, sym_const(pool, MAX_ROWS)),
                                             .most = rows,
                                             .others = scores->batches,
                                             .worth = sym_over(flops, TASK_FLOPS),
                                             .per_thread = 1});
    Shape tasks = {2, {scores->batches, parts}};
    Sym count = sym_mul(shape_count(pool, &tasks), sym_lt(sym_const(pool, 0), rows));
    Rows r = {.attention = a, .lanes = kernel->target->lanes};
    Function *function = r.function = kernel_add_stage(kernel, count, flops, "attention, by queries");
    Index task = index_unflatten(function->task, &tasks);
    Sym batch = loop_bind(function, "batch", task.at[0]);
    r.first = loop_bind(function, "first", sym_div(sym_mul(task.at[1], rows), parts));
    r.count = loop_bind(function, "rows", sym_sub(sym_div(sym_mul(sym_plus(task.at[1], 1), rows), parts), r.first));
    r.scope = scope_create(function, r.lanes);
    scope_bind(r.scope, scores->batch, batch);
    scope_bind(r.scope, mixing->batch, batch);
    r.stride = sym_times(sym_ceil_div(keys, sym_const(pool, r.lanes)), r.lanes);
    r.scores = function_scratch(function, sym_mul(most, r.stride));
    const Buffer *weights = function_scratch(function, sym_mul(most, r.stride));

    Sym first_key = weigh(&r, score(&r), weights);
    Sym key = mixing->term;
    Finish finish = finish_result(kernel, mixing);
    RowsPart part = {.finish = &finish,
                     .step = key,
                     .first_step = first_key,
                     .left = expr_load(weights, sym_add(sym_mul(sym_sub(mixing->row, r.first), r.stride), key)),
                     .right = contraction_read(kernel, mixing, RIGHT),
                     .first_row = r.first,
                     .rows = r.count,
                     .first_column = sym_const(pool, 0),
                     .columns = mixing->columns,
                     .most_rows = most,
                     .most_columns = mixing->columns,
                     .prefetches = true};
    few_rows_multiply(function, r.scope, &part, r.lanes);
}
