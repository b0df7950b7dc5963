/* The online softmax for any arithmetic. Each tile of keys takes two GEMMs of the block, and between them a group of
 * threads weighs each query's scores in shared memory. */
#include "schedule/gpu/attention/online.h"
#include "schedule/gpu/gemm/operands.h"
#include "schedule/gpu/thread_group.h"

#include <math.h>

enum { ROW_STRIDE = TILE_KEYS + ROW_PADDING };

typedef struct Weighing {
    const Online *online;
    const Buffer *weights, *decays; /* shared: a row and a number for each query */
    ThreadGroup group;              /* of a query */
    Expr peak, total, scale;
} Weighing;

/* Where key 0 of the contraction's row would lie, while the weights are those of tile number `keys`. */
static Sym row_start(const Online *o, const Contraction *contraction, Sym keys) {
    Sym row = sym_sub(contraction->row, sym_times(o->tile, o->block.shape->sizes[LEFT]));
    return sym_sub(sym_times(row, ROW_STRIDE), sym_times(keys, TILE_KEYS));
}

static void score(const Weighing *w, Sym keys) {
    const Online *o = w->online;
    const Contraction *scores = &o->attention->scores;
    Work work = {scores, o->batch, {o->tile, keys}, sym_const(keys->pool, 0), block_steps(&o->block, scores)};
    pipeline_accumulate(&o->block, &work);
    pipeline_store(
        &o->block, &work, o->block.sums,
        &(Destination){o->attention->masking, w->weights, sym_add(row_start(o, scores, keys), scores->column)});
    loop_barrier(o->function);
}

static void if_first_member(const ThreadGroup *group) {
    loop_if(group->function, expr_condition(sym_eq(group->member, sym_const(group->function->pool, 0))));
}

/* The rows past the last query hold whatever was there, and nothing reads what comes of them. */
static void weigh(Weighing *w, Sym keys) {
    ThreadGroup *group = &w->group;
    Function *function = group->function;
    Pool *pool = function->pool;
    group->scope = scope_create(function, 1);
    Sym key = sym_variable("key", sym_const(pool, TILE_KEYS)), part = sym_const(pool, 0);
    Sym offset = sym_add(sym_times(group->number, ROW_STRIDE), key);
    Sym exists = sym_lt(sym_add(sym_times(keys, TILE_KEYS), key), w->online->attention->scores.columns);
    Expr held = expr_load(w->weights, offset);
    Expr value = expr_select(expr_condition(exists), held, expr_number(pool, DTYPE_F32, -INFINITY));
    Expr highest = thread_group_reduce(group, expr_reduce(EXPR_MAX, key, value), part, 1);
    Expr peak = loop_define(function, expr_binary(EXPR_MAX, w->peak, highest));
    Expr decay = loop_define(function, expr_unary(EXPR_EXP, expr_sub(w->peak, peak)));
    Expr weight = expr_mul(expr_unary(EXPR_EXP, expr_sub(value, peak)), w->scale);
    Axes axes = axes_select(&(Shape){1, {key}}, (SymSet){0}, false, weight, offset);
    thread_group_store(group, &axes, w->weights, offset, weight);
    if_first_member(group);
    loop_store(function, w->decays, group->number, decay, NULL);
    loop_end(function);
    loop_barrier(function);
    Expr more = thread_group_reduce(group, expr_reduce(EXPR_ADD, key, held), part, 1);
    loop_assign(function, w->total, expr_fma(w->total, decay, more));
    loop_assign(function, w->peak, peak);
}

static void mix(const Weighing *w, Sym keys) {
    const Online *o = w->online;
    Function *function = o->function;
    const Block *block = &o->block;
    Contraction mixing = o->attention->mixing;
    operand_provide(&mixing, LEFT, &block->arithmetic,
                    expr_load(w->weights, sym_add(row_start(o, &mixing, keys), mixing.term)));
    for (int panel = 0; panel < o->panels; panel++) {
        Work work = online_mixing(o, &mixing, panel, keys);
        pipeline_accumulate(block, &work);
        Sym i = loop_unroll(function, "i", block_thread_sums(block)), places[SIDES];
        block->multiplier->locate_run(block, sym_over(i, block->multiplier->run_length(block->shape)), places);
        loop_store(
            function, o->outputs[panel], i,
            expr_fma(expr_load(o->outputs[panel], i), expr_load(w->decays, places[LEFT]), expr_load(block->sums, i)),
            NULL);
        loop_end(function);
    }
}

static void put_loop(Online *o) {
    Function *function = o->function;
    int height = o->block.shape->sizes[LEFT];
    pipeline_start(&o->block, o->attention->kernel, function);
    for (int panel = 0; panel < o->panels; panel++)
        block_clear(&o->block, o->outputs[panel] = loop_local(function, DTYPE_F32, block_thread_sums(&o->block)));
    Weighing w = {.online = o, .weights = loop_shared(function, DTYPE_F32, (int64_t)height * ROW_STRIDE)};
    w.decays = loop_shared(function, DTYPE_F32, height);
    w.group = thread_group_create(function, scope_create(function, 1), block_threads(&o->block) / height, false);
    w.peak = loop_define(function, online_first_peak(o));
    w.total = loop_define(function, expr_number(function->pool, DTYPE_F32, 0));
    w.scale = online_weight_scale(o);
    Sym keys = online_for_keys(o);
    score(&w, keys);
    weigh(&w, keys);
    mix(&w, keys);
    loop_end(function);
    if_first_member(&w.group);
    online_put_statistics(o, w.group.number, w.peak, w.total);
    loop_end(function);
}

void gpu_attention_in_shared_memory(const Attention *attention) {
    const Gpu *gpu = attention->kernel->target->gpu;
    OnlineForm form = {attention, "shared memory", .put_loop = put_loop};
    form.panels = attention->mixing.columns->low > TILE_KEYS ? MOST_PANELS : 1;
    for (Block block = block_first(&attention->arithmetic); block.shape->words; block.shape++) {
        if (!attention_suits(block.shape))
            continue;
        int64_t floats = block.shape->sizes[LEFT] * (ROW_STRIDE + 1) + 2 * block_threads(&block);
        Load others = {form.panels * block_thread_sums(&block) + WEIGHING_REGISTERS,
                       dtype_bytes(DTYPE_F32, floats) + online_shared_bytes(&block)};
        block.is_dynamic = contraction_is_dynamic(&attention->scores);
        block_fit(&block, gpu, block_steps(&block, &attention->scores), others);
        if (block_shared_bytes(&block) + others.shared_bytes <= gpu->shared_bytes)
            form.blocks[form.count++] = block;
    }
    online_schedule(&form);
}
