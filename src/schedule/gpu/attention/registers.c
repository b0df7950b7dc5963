/* The online softmax on tensor cores, for 16-bit operands. Each warp has 16 queries, and its scores never leave its
 * registers: those that two mmas give a thread are the ones that the next needs from it as weights.
 *
 * Shared memory holds the queries, one tile of keys and one of values. The values are copied while the keys are
 * multiplied, and the next keys while the values are. */
#include "base/integer.h"
#include "schedule/gpu/attention/online.h"

#include <math.h>

enum {
    WARP_ROWS = 16,
    MOST_WARPS = 4,
    MOST_CHANNELS = 128,
    ROW_THREADS = 4,      /* that share a query. Each has two queries, whose sums alternate in pairs. */
    OTHER_REGISTERS = 56, /* for weights, fragments and statistics */
};

typedef struct Flash {
    const Online *online;
    Block scoring;
    const Buffer *peaks, *totals; /* of the thread's two queries; the totals are of its own keys only */
    Expr scale;
} Flash;

/* One step takes all of `terms`. */
static Block make_block(const Attention *a, const Contraction *contraction, int warps, int64_t columns, int64_t terms) {
    BlockShape shape = {{warps * WARP_ROWS, (int)int_round_up(columns, WARP_ROWS)},
                        (int)int_round_up(terms, WARP_ROWS) / 2,
                        {warps, 1}};
    Block block = block_first(&a->arithmetic);
    block.shape = arena_copy(a->kernel->pool->nodes, &shape, sizeof shape);
    block.kernel = a->kernel;
    block.is_dynamic = contraction_is_dynamic(contraction);
    block.stages = 2; /* as the cost model counts them */
    pipeline_survey(&block, a->kernel->target->gpu, contraction);
    return block;
}

static Block scoring_block(const Attention *a, int warps) {
    return make_block(a, &a->scores, warps, TILE_KEYS, a->scores.terms->high);
}

static Work scoring_work(const Online *o, Sym keys) {
    return (Work){&o->attention->scores, o->batch, {o->tile, keys}, sym_const(keys->pool, 0), sym_const(keys->pool, 1)};
}

static void start_block(Block *block, Function *function, Side first_tile) {
    block->function = function;
    for (Side side = first_tile; side < SIDES; side++)
        block->tiles[side] = loop_shared(function, block_tile_dtype(block, side), block_tile_elements(block, side));
    block->sums = loop_local(function, DTYPE_F32, block_thread_sums(block));
}

static void copy_keys(const Flash *f, Sym keys) {
    Work work = scoring_work(f->online, keys);
    loop_if(f->scoring.function, expr_condition(sym_lt(keys, f->online->end_keys)));
    pipeline_copy(&f->scoring, &work, RIGHT);
    loop_end(f->scoring.function);
}

static void await_copies(Function *function) {
    loop_commit(function);
    loop_wait(function, 0);
    loop_barrier(function);
}

/* Opens the loop over the thread's sums of one query, and returns the place of each. */
static Sym for_query_sums(const Block *block, Sym query) {
    Sym i = loop_unroll(block->function, "i", block_thread_sums(block) / 2);
    return sym_add(sym_add(sym_times(sym_over(i, 2), 4), sym_times(query, 2)), sym_mod(i, sym_const(i->pool, 2)));
}

/* Combines a variable with those of the query's other threads. */
static void combine_row(Function *function, ExprOp combine, Expr variable) {
    for (int bit = 1; bit < ROW_THREADS; bit *= 2) {
        Expr other =
            expr_primitive("tn_shuffle", DTYPE_F32, 1, variable, expr_number(function->pool, DTYPE_I32, bit), NULL);
        loop_assign(function, variable, expr_binary(combine, variable, loop_define(function, other)));
    }
}

static Expr rough_exp(Expr a) {
    return expr_primitive("tn_rough_exp", DTYPE_F32, 1, a, NULL, NULL);
}

/* Turns the scores into weights, in place, and lets the outputs decay. */
static void weigh(const Flash *f) {
    Function *function = f->online->function;
    const Buffer *scores = f->scoring.sums, *outputs = f->online->block.sums;
    Sym query = loop_unroll(function, "query", 2);
    Expr peak = loop_define(function, expr_load(f->peaks, query));
    loop_assign(function, peak, expr_binary(EXPR_MAX, peak, expr_load(scores, for_query_sums(&f->scoring, query))));
    loop_end(function);
    combine_row(function, EXPR_MAX, peak);
    Expr decay = loop_define(function, rough_exp(expr_sub(expr_load(f->peaks, query), peak)));
    Expr total = loop_define(function, expr_mul(expr_load(f->totals, query), decay));

    Sym at = for_query_sums(&f->scoring, query);
    loop_store(function, scores, at, expr_mul(rough_exp(expr_sub(expr_load(scores, at), peak)), f->scale), NULL);
    loop_assign(function, total, expr_add(total, expr_load(scores, at)));
    loop_end(function);
    at = for_query_sums(&f->online->block, query);
    loop_store(function, outputs, at, expr_mul(expr_load(outputs, at), decay), NULL);
    loop_end(function);
    loop_store(function, f->peaks, query, peak, NULL);
    loop_store(function, f->totals, query, total, NULL);
    loop_end(function);
}

static const Buffer *round_weights(const Block *scoring) {
    Function *function = scoring->function;
    int count = block_thread_sums(scoring) / 2;
    const Buffer *fragments = loop_local(function, DTYPE_U32, count);
    const char *pair = scoring->arithmetic.formats[LEFT] == DTYPE_F16 ? "tn_pair_float16" : "tn_pair_bfloat16";
    Sym word = loop_unroll(function, "word", count), low = sym_times(word, 2);
    loop_store(function, fragments, word,
               expr_primitive(pair, DTYPE_U32, 1, expr_load(scoring->sums, low),
                              expr_load(scoring->sums, sym_plus(low, 1)), NULL),
               NULL);
    loop_end(function);
    return fragments;
}

static void add_keys(const Flash *f, Sym keys) {
    const Online *o = f->online;
    Function *function = o->function;
    Sym start = sym_const(function->pool, 0);
    Work scoring = scoring_work(o, keys), mixing = online_mixing(o, &o->attention->mixing, 0, keys);
    await_copies(function);
    pipeline_copy(&o->block, &mixing, RIGHT);
    block_clear(&f->scoring, f->scoring.sums);
    f->scoring.multiplier->multiply(&f->scoring, (Sym[]){start, start});
    pipeline_apply(&f->scoring, &scoring, &o->attention->masking, expr_number(function->pool, DTYPE_F32, -INFINITY));
    weigh(f);
    await_copies(function);
    copy_keys(f, sym_plus(keys, 1));
    warp_multiply_held(&o->block, round_weights(&f->scoring));
}

static void put_statistics(const Flash *f) {
    const Online *o = f->online;
    Function *function = o->function;
    Sym query = loop_unroll(function, "query", 2), places[SIDES];
    Expr total = loop_define(function, expr_load(f->totals, query));
    combine_row(function, EXPR_ADD, total);
    o->block.multiplier->locate_run(&o->block, query, places);
    loop_if(function, expr_condition(sym_eq(places[RIGHT], sym_const(function->pool, 0))));
    online_put_statistics(o, places[LEFT], expr_load(f->peaks, query), total);
    loop_end(function);
    loop_end(function);
}

static void put_loop(Online *o) {
    Function *function = o->function;
    function->residents = o->block.residents;
    Flash f = {o, scoring_block(o->attention, o->block.shape->workers[LEFT]), .scale = online_weight_scale(o)};
    start_block(&f.scoring, function, LEFT);
    start_block(&o->block, function, RIGHT);
    block_clear(&o->block, o->outputs[0] = o->block.sums);
    f.peaks = loop_local(function, DTYPE_F32, 2);
    f.totals = loop_local(function, DTYPE_F32, 2);
    Sym query = loop_unroll(function, "query", 2);
    loop_store(function, f.peaks, query, online_first_peak(o), NULL);
    loop_store(function, f.totals, query, expr_number(function->pool, DTYPE_F32, 0), NULL);
    loop_end(function);

    Work first = scoring_work(o, o->first_keys);
    loop_if(function, expr_condition(sym_lt(o->first_keys, o->end_keys)));
    pipeline_copy(&f.scoring, &first, LEFT);
    pipeline_copy(&f.scoring, &first, RIGHT);
    loop_end(function);
    add_keys(&f, online_for_keys(o));
    loop_end(function);
    put_statistics(&f);
}

static bool is_short(Sym channels) {
    return channels->low > 0 && channels->high <= MOST_CHANNELS;
}

bool gpu_attention_in_registers(const Attention *attention) {
    DType format = attention->arithmetic.formats[LEFT];
    Sym columns = attention->mixing.columns;
    if (!attention->arithmetic.uses_mma || !dtype_is_half(format) || !is_short(attention->scores.terms) ||
        !is_short(columns))
        return false;
    /* The weights are not read, so any element stands for them. */
    Contraction mixing = attention->mixing;
    mixing.elements[LEFT] = expr_number(columns->pool, DTYPE_F32, 0);
    OnlineForm form = {attention, "registers", .panels = 1, .put_loop = put_loop};
    for (int warps = MOST_WARPS; warps; warps /= 2) {
        Block scoring = scoring_block(attention, warps),
              block = make_block(attention, &mixing, warps, columns->high, TILE_KEYS);
        int elements = block_tile_elements(&scoring, LEFT) + block_tile_elements(&scoring, RIGHT) +
                       block_tile_elements(&block, RIGHT);
        Load load = {block_thread_sums(&scoring) + block_thread_sums(&block) + OTHER_REGISTERS,
                     dtype_bytes(format, elements) + online_shared_bytes(&block)};
        block.residents = block_residents(&block, attention->kernel->target->gpu, load);
        form.blocks[form.count++] = block;
    }
    online_schedule(&form);
    return true;
}
