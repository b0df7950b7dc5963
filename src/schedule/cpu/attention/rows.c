/* Attention for a few queries, which is bound by reading the keys and the values once:
 *
 *     in parallel, for each batch and query:
 *         take its dot product with each key, into the thread's scratch
 *         make each pass over that row
 *         add up the weighted values, apply the epilogue and store
 */
#include "loop/analysis.h"
#include "schedule/cpu/attention/attention.h"
#include "schedule/cpu/gemm/few_rows.h"
#include "schedule/cpu/map/map.h"

/* Computes the row of `value` in scratch, where it is read from then on. */
static const Buffer *add_pass(const Attention *a, Function *function, const Scope *scope, const Value *value) {
    Kernel *kernel = a->kernel;
    Index index = a->scores.result;
    Sym key = index.at[value->shape.rank - 1] = sym_variable("key", a->scores.sizes.columns);
    index.flat = NULL;
    Row pass = {key, kernel_read(kernel, value, &index), function_scratch(function, key->extent), key};
    bool is_dots = value->node == a->scores.node && !expr_is_all_vectors(pass.element, key);
    map_row(function, scope_nest(scope), &pass, is_dots ? 1 : kernel->target->lanes);
    kernel_hold(kernel, &(Held){.value = value, .buffer = pass.destination, .row = sym_const(kernel->pool, 0)});
    return pass.destination;
}

void attention_by_rows(const Attention *a) {
    Kernel *kernel = a->kernel;
    Pool *pool = kernel->pool;
    const Gemm *scores = &a->scores, *mixing = &a->mixing;
    Shape tasks = {2, {scores->sizes.batches, scores->sizes.rows}};
    Function *function = kernel_add_stage(kernel, shape_count(pool, &tasks),
                                          sym_add(gemm_flops(scores), gemm_flops(mixing)), "attention, by queries");
    Index task = index_unflatten(function->task, &tasks);
    Sym batch = loop_bind(function, "batch", task.at[0]), query = loop_bind(function, "query", task.at[1]);
    Scope *scope = scope_create(function, kernel->target->lanes);
    scope_bind(scope, scores->batch, batch);
    scope_bind(scope, mixing->batch, batch);
    scope_bind(scope, scores->row, query);

    const Buffer *weights = add_pass(a, function, scope, scores->node->results[0]);
    for (int i = 0; i < a->passes.count; i++)
        weights = a->passes.at[i]->node == scores->node ? weights : add_pass(a, function, scope, a->passes.at[i]);

    Sym zero = sym_const(pool, 0), one = sym_const(pool, 1), key = sym_variable("key", mixing->sizes.channels);
    Finish finish = finish_result(kernel, mixing);
    RowsPart part = {.finish = &finish,
                     .step = key,
                     .left = expr_load(weights, key),
                     .right = gemm_read_right(kernel, mixing, mixing->right_batch, zero, key, mixing->column),
                     .first_row = query,
                     .rows = one,
                     .first_column = zero,
                     .columns = mixing->sizes.columns,
                     .most_rows = one,
                     .most_columns = mixing->sizes.columns};
    few_rows_multiply(function, scope, &part, kernel->target->lanes);
}
