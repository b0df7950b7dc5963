/* Attention for many queries. A softmax is computed online. Any other function of a row needs all the row's scores:
 *
 *     in parallel, for each batch and strip of queries:
 *         score every key, into the thread's scratch
 *         make each pass over those scores
 *         multiply by the values, apply the epilogue and store
 */
#include "schedule/cpu/attention/masks.h"
#include "schedule/cpu/attention/online.h"

enum { TASK_FLOPS = 1 << 18, TASKS_PER_THREAD = 8 };

static void hold(const Strips *s, const Masking *masking, const Value *value, const Buffer *array) {
    Sym lane = sym_sub(s->attention->scores.row, masking->first_query);
    kernel_hold(s->attention->kernel, &(Held){.value = value, .buffer = array, .row = lane, .step = s->width});
}

static const Buffer *add_pass(const Strips *s, const Masking *masking, Sym first_query, const Value *value) {
    Function *function = s->function;
    const Contraction *scores = &s->attention->scores;
    Index index = scores->result;
    Sym key = index.at[value->shape.rank - 1] = sym_variable("key", scores->columns);
    index.flat = NULL;
    Expr element = kernel_read(s->attention->kernel, value, &index);
    const Buffer *array = function_scratch(function, strip_floats(s, key->extent));

    Sym lane = sym_times(loop_for(function, "vector", sym_const(function->pool, s->tile.vectors)), s->lanes);
    Scope *scope = strip_scope(s, sym_add(first_query, lane));
    scope_bind(scope, masking->first_query, first_query);
    lower_invariants(scope, element, key->symbols);
    Sym slot = loop_for(function, "key", key->extent);
    scope = scope_nest(scope);
    scope_bind(scope, key, slot);
    loop_store(function, array, sym_add(strip_offset(s, slot, 0), lane), expr_splat(lower(scope, element), s->lanes),
               NULL);
    loop_end(function);
    loop_end(function);
    hold(s, masking, value, array);
    return array;
}

static void take_whole_rows(const Strips *s, Sym first_query) {
    const Attention *a = s->attention;
    Function *function = s->function;
    Sym zero = sym_const(function->pool, 0), channel = a->scores.term;
    Keys all = {zero, a->scores.columns};
    Masking masking = masking_create(s, all.count);
    const Buffer *queries = function_scratch(function, strip_floats(s, channel->extent));
    const Buffer *outputs = function_scratch(function, strip_floats(s, a->mixing.columns));
    const Buffer *weights = function_scratch(function, strip_floats(s, all.count));
    strip_gather(s, first_query, contraction_read(a->kernel, &a->scores, LEFT), channel, (Keys){zero, channel->extent},
                 queries);
    strip_score(s, queries, all, weights);
    masking_apply(&masking, s, first_query, all, weights, NULL);
    hold(s, &masking, a->passes.at[0], weights);
    for (int i = 1; i < a->passes.count; i++)
        weights = add_pass(s, &masking, first_query, a->passes.at[i]);
    strip_mix(s, weights, all, NULL, outputs);
    strip_finish(s, first_query, outputs, NULL);
}

void attention_by_strips(const Attention *a) {
    Kernel *kernel = a->kernel;
    Pool *pool = kernel->pool;
    Strips s = strips_create(a);
    bool is_online = attention_is_softmax(a);
    Sym batches = a->scores.batches, flops = sym_add(contraction_flops(&a->scores), contraction_flops(&a->mixing));
    Sym strips = sym_ceil_div(a->scores.rows, sym_const(pool, s.width)), parts = strips;
    if (is_online)
        parts = kernel_split(kernel, (Split){.least = sym_ceil_div(strips, sym_const(pool, MAX_ONLINE_STRIPS)),
                                             .most = strips,
                                             .others = batches,
                                             .worth = sym_over(flops, TASK_FLOPS),
                                             .per_thread = TASKS_PER_THREAD});
    Shape tasks = {2, {batches, parts}};
    const char *algorithm =
        arena_format(pool->arena, "attention%s, tile %dx%d", is_online ? ", online" : "", s.tile.rows, (int)s.width);
    Function *function = s.function = kernel_add_stage(kernel, shape_count(pool, &tasks), flops, algorithm);
    Index task = index_unflatten(function->task, &tasks);
    Sym batch = loop_bind(function, "batch", task.at[0]), part = loop_bind(function, "part", task.at[1]);
    s.scope = scope_create(function, s.lanes);
    scope_bind(s.scope, a->scores.batch, batch);
    scope_bind(s.scope, a->mixing.batch, batch);
    if (!is_online) {
        take_whole_rows(&s, sym_times(part, s.width));
        return;
    }
    Sym first = loop_bind(function, "first", sym_div(sym_mul(part, strips), parts));
    Sym end = sym_div(sym_mul(sym_plus(part, 1), strips), parts);
    online_softmax(&s, first, loop_bind(function, "strips", sym_sub(end, first)));
}
