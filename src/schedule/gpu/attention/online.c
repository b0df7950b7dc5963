/* Attention with an online softmax:
 *
 *     each block, for one batch, one tile of queries and one part of the keys:
 *         for each tile of those keys:
 *             multiply the queries by them, into a tile of scores in shared memory
 *             raise each query's peak, and turn its scores into weights
 *             add the weights to its total and the weighted values to its outputs, after both decay to the new peak
 *         divide the outputs by the totals
 *
 * The keys are cut into several parts if the queries alone would leave the device idle, as they do in decoding, or if
 * there are so many that rounding errors would add up. A second stage then merges the parts in the same way. */
#include "base/integer.h"
#include "schedule/gpu/attention/attention.h"
#include "schedule/gpu/gemm/operands.h"
#include "schedule/gpu/gemm/variants.h"
#include "schedule/gpu/stage.h"
#include "schedule/gpu/thread_group.h"

#include <float.h>
#include <math.h>

enum {
    ROW_STRIDE = TILE_KEYS + ROW_PADDING,
    MOST_PANELS = 2, /* tiles of the values' columns that share one pass over the keys */
    FEWEST_PART_TILES = 4,
    MOST_PART_TILES = 512,
    MOST_SPARE_PARTS = 64,
    WEIGHING_REGISTERS = 32,
    MOST_BLOCKS = 8,
};

/* The blocks that it could use. */
typedef struct Blocks {
    const Attention *attention;
    Block at[MOST_BLOCKS];
    int count, panels;
} Blocks;

typedef struct Online {
    const Attention *attention;
    Block block;
    Function *function;
    int height, panels;
    Sym parts, part, batch, tile, first_panel;
    const Buffer *weights, *factors; /* shared: a row and a number for each query */
    const Buffer *outputs[MOST_PANELS];
    ThreadGroup group; /* of a query */
    Expr peak, total;
} Online;

static Blocks list_blocks(const Attention *attention) {
    const Gpu *gpu = attention->kernel->target->gpu;
    Blocks blocks = {attention, .panels = attention->mixing.sizes[RIGHT]->low > TILE_KEYS ? MOST_PANELS : 1};
    for (Block block = block_first(&attention->arithmetic); block.shape->words; block.shape++) {
        if (!attention_suits(block.shape))
            continue;
        Load others = {blocks.panels * block_thread_sums(&block) + WEIGHING_REGISTERS,
                       dtype_bytes(DTYPE_F32, block.shape->sizes[LEFT] * (ROW_STRIDE + 1) + 2 * block_threads(&block))};
        block_fit(&block, gpu, block_steps(&block, &attention->scores), others);
        if (block_shared_bytes(&block) + others.shared_bytes <= gpu->shared_bytes)
            blocks.at[blocks.count++] = block;
    }
    return blocks;
}

static double block_cost(const void *user, int number, const Extents *scores) {
    const Blocks *blocks = user;
    const Block *block = &blocks->at[number];
    double depth = block_depth(block);
    double steps = ceil(scores->terms / depth) + 1 + blocks->panels * (TILE_KEYS / depth + 1);
    return block_cycles(block, blocks->attention->kernel->target->gpu,
                        scores->batches * ceil(scores->sizes[LEFT] / block->shape->sizes[LEFT]),
                        steps * ceil(scores->sizes[RIGHT] / TILE_KEYS));
}

static Sym constant(const Online *o, int64_t value) {
    return sym_const(o->attention->kernel->pool, value);
}

static Expr number(const Online *o, double value) {
    return expr_number(o->attention->kernel->pool, DTYPE_F32, value);
}

/* `others` is the number of blocks for each part. */
static Sym count_parts(const Online *o, Sym others) {
    Sym tiles = block_tiles(&o->block, &o->attention->scores, RIGHT), one = constant(o, 1);
    Sym spare = sym_div(constant(o, (int64_t)o->attention->kernel->target->gpu->units * o->block.residents), sym_max(others, one));
    spare = sym_min(sym_min(spare, constant(o, MOST_SPARE_PARTS)), sym_over(tiles, FEWEST_PART_TILES));
    return sym_max(sym_max(spare, sym_ceil_div(tiles, constant(o, MOST_PART_TILES))), one);
}

static Sym row_in_tile(const Online *o, const Contraction *contraction) {
    return sym_sub(contraction->outer[LEFT], sym_times(o->tile, o->height));
}

/* Where key 0 of the contraction's row would lie, while the weights are those of tile number `keys`. */
static Sym row_start(const Online *o, const Contraction *contraction, Sym keys) {
    return sym_sub(sym_times(row_in_tile(o, contraction), ROW_STRIDE), sym_times(keys, TILE_KEYS));
}

static void score(const Online *o, Sym keys) {
    const Attention *a = o->attention;
    const Contraction *scores = &a->scores;
    Work work = {scores, o->batch, {o->tile, keys}, constant(o, 0), block_steps(&o->block, scores)};
    pipeline_accumulate(&o->block, &work);
    pipeline_store(&o->block, &work, o->block.sums,
                   &(Destination){a->masking, o->weights, sym_add(row_start(o, scores, keys), scores->outer[RIGHT])});
    loop_barrier(o->function);
}

/* Weights that add up to 1 at most cannot make a sum of huge values overflow. Float16 has no such values, and too few
 * digits for small weights. */
static Expr weight_scale(const Online *o) {
    Expr count = expr_cast(expr_index(o->attention->scores.sizes[RIGHT]), DTYPE_F32);
    return o->block.arithmetic.formats[LEFT] == DTYPE_F16 ? number(o, 1) : expr_binary(EXPR_DIV, number(o, 1), count);
}

/* Gives every thread the factor of each query. */
static void share_factor(const Online *o, Expr factor) {
    loop_if(o->function, expr_condition(sym_eq(o->group.member, constant(o, 0))));
    loop_store(o->function, o->factors, o->group.number, factor, NULL);
    loop_end(o->function);
    loop_barrier(o->function);
}

/* The rows past the last query hold whatever was there, and nothing reads what comes of them. */
static void weigh(Online *o, Sym keys) {
    Function *function = o->function;
    ThreadGroup *group = &o->group;
    group->scope = scope_create(function, 1);
    Sym key = sym_variable("key", constant(o, TILE_KEYS)), first = constant(o, 0);
    Sym offset = sym_add(sym_times(group->number, ROW_STRIDE), key);
    Sym exists = sym_lt(sym_add(sym_times(keys, TILE_KEYS), key), o->attention->scores.sizes[RIGHT]);
    Expr held = expr_load(o->weights, offset), value = expr_select(expr_condition(exists), held, number(o, -INFINITY));
    Expr highest = thread_group_reduce(group, expr_reduce(EXPR_MAX, key, value), first, 1);
    Expr peak = loop_define(function, expr_binary(EXPR_MAX, o->peak, highest));
    Expr decay = loop_define(function, expr_unary(EXPR_EXP, expr_sub(o->peak, peak)));
    Expr weight = expr_mul(expr_unary(EXPR_EXP, expr_sub(value, peak)), loop_define(function, weight_scale(o)));
    Axes axes = axes_select(&(Shape){1, {key}}, (SymSet){0}, false, weight, offset);
    thread_group_store(group, &axes, o->weights, offset, weight);
    share_factor(o, decay);
    Expr more = thread_group_reduce(group, expr_reduce(EXPR_ADD, key, held), first, 1);
    loop_assign(function, o->total, expr_fma(o->total, decay, more));
    loop_assign(function, o->peak, peak);
}

static Work work_of_panel(const Online *o, const Contraction *mixing, int panel, Sym keys) {
    Sym steps = constant(o, TILE_KEYS / block_depth(&o->block));
    return (Work){mixing, o->batch, {o->tile, sym_plus(o->first_panel, panel)}, sym_mul(keys, steps), steps};
}

static void mix(const Online *o, Sym keys) {
    Function *function = o->function;
    const Block *block = &o->block;
    Contraction mixing = o->attention->mixing;
    operand_provide(&mixing, LEFT, &block->arithmetic, expr_load(o->weights, sym_add(row_start(o, &mixing, keys), mixing.term)));
    for (int panel = 0; panel < o->panels; panel++) {
        Work work = work_of_panel(o, &mixing, panel, keys);
        pipeline_accumulate(block, &work);
        Sym i = loop_unroll(function, "i", block_thread_sums(block)), places[SIDES];
        block->multiplier->locate_run(block, sym_over(i, block->multiplier->run_length(block->shape)), places);
        loop_store(function, o->outputs[panel], i,
                   expr_fma(expr_load(o->outputs[panel], i), expr_load(o->factors, places[LEFT]), expr_load(block->sums, i)), NULL);
        loop_end(function);
    }
}

static void store_outputs(const Online *o, const Destination *destination) {
    for (int panel = 0; panel < o->panels; panel++) {
        Work work = work_of_panel(o, &o->attention->mixing, panel, constant(o, 0));
        pipeline_store(&o->block, &work, o->outputs[panel], destination);
    }
}

/* With no keys at all, the result is an empty sum. */
static Expr normalize(const Online *o, Expr sum, Expr total) {
    return expr_if(sym_lt(constant(o, 0), o->attention->scores.sizes[RIGHT]), expr_binary(EXPR_DIV, sum, total), number(o, 0));
}

static void finish_whole(const Online *o) {
    const Contraction *mixing = &o->attention->mixing;
    Destination destination = o->attention->destination;
    Epilogue *epilogue = &destination.epilogue;
    epilogue->element = expr_replace(epilogue->element, epilogue->sum,
                                     normalize(o, epilogue->sum, expr_load(o->factors, row_in_tile(o, mixing))));
    store_outputs(o, &destination);
}

/* Where a part's peak and total for a query lie. */
static Sym statistics_offset(const Online *o, Sym part, Sym batch, Sym row) {
    const Contraction *mixing = &o->attention->mixing;
    return sym_times(sym_add(sym_mul(sym_add(sym_mul(part, mixing->batches), batch), mixing->sizes[LEFT]), row), 2);
}

/* Stores the part's outputs and statistics, and adds the stage that merges the parts. */
static void finish_parts(const Online *o) {
    Function *function = o->function;
    Kernel *kernel = o->attention->kernel;
    const Contraction *mixing = &o->attention->mixing;
    Sym count = shape_count(kernel->pool, &kernel->result->shape);
    const Buffer *outputs = gpu_temporary(kernel, DTYPE_F32, &(Shape){2, {o->parts, count}});
    const Buffer *statistics = gpu_temporary(kernel, DTYPE_F32, &(Shape){4, {o->parts, mixing->batches, mixing->sizes[LEFT], constant(o, 2)}});
    Destination destination = o->attention->destination;
    Expr sum = destination.epilogue.sum;
    store_outputs(o, &(Destination){{sum, sum}, outputs, sym_add(sym_mul(o->part, count), mixing->result.flat)});
    Sym row = sym_add(sym_times(o->tile, o->height), o->group.number), offset = statistics_offset(o, o->part, o->batch, row);
    loop_if(function, expr_condition(sym_and(sym_eq(sym_add(o->group.member, o->first_panel), constant(o, 0)), sym_lt(row, mixing->sizes[LEFT]))));
    loop_store(function, statistics, offset, o->peak, NULL);
    loop_store(function, statistics, sym_plus(offset, 1), o->total, NULL);
    loop_end(function);

    Sym parts[3], at[3];
    for (int i = 0; i < 3; i++) {
        parts[i] = sym_variable("part", o->parts);
        at[i] = statistics_offset(o, parts[i], mixing->batch, mixing->outer[LEFT]);
    }
    Expr peak = expr_reduce(EXPR_MAX, parts[0], expr_load(statistics, at[0]));
    Expr sums[] = {expr_load(outputs, sym_add(sym_mul(parts[1], count), mixing->result.flat)), expr_load(statistics, sym_plus(at[2], 1))};
    for (int i = 1; i < 3; i++)
        sums[i - 1] = expr_reduce(EXPR_ADD, parts[i], expr_mul(sums[i - 1], expr_unary(EXPR_EXP, expr_sub(expr_load(statistics, at[i]), peak))));
    destination_map(kernel, &destination, mixing, normalize(o, sums[0], sums[1]), "attention: merge of parts");
}

static void start(Online *o) {
    Kernel *kernel = o->attention->kernel;
    const Contraction *scores = &o->attention->scores, *mixing = &o->attention->mixing;
    Shape tasks = {3, {scores->batches, block_tiles(&o->block, scores, LEFT), sym_ceil_div(block_tiles(&o->block, mixing, RIGHT), constant(o, o->panels))}};
    tasks.dims[3] = o->parts = count_parts(o, shape_count(kernel->pool, &tasks));
    tasks.rank++;
    pipeline_add_stage(kernel, &o->block, shape_count(kernel->pool, &tasks), sym_add(contraction_flops(scores), contraction_flops(mixing)),
                       arena_format(kernel->pool->arena, "attention, online softmax, %s", block_describe(kernel->pool->arena, &o->block)));
    Function *function = o->function = o->block.function;
    Index task = index_unflatten(function->task, &tasks);
    o->batch = loop_bind(function, "batch", task.at[0]);
    o->tile = loop_bind(function, "tile", task.at[1]);
    o->first_panel = sym_times(loop_bind(function, "panels", task.at[2]), o->panels);
    o->part = loop_bind(function, "part", task.at[3]);
    o->weights = loop_shared(function, DTYPE_F32, (int64_t)o->height * ROW_STRIDE);
    o->factors = loop_shared(function, DTYPE_F32, o->height);
    o->group = thread_group_create(function, scope_create(function, 1), block_threads(&o->block) / o->height, false);
    /* A finite peak keeps minus infinity from being subtracted from itself. */
    o->peak = loop_define(function, number(o, -FLT_MAX));
    o->total = loop_define(function, number(o, 0));
    for (int panel = 0; panel < o->panels; panel++) {
        o->outputs[panel] = loop_local(function, DTYPE_F32, block_thread_sums(&o->block));
        loop_store(function, o->outputs[panel], loop_unroll(function, "i", block_thread_sums(&o->block)), number(o, 0), NULL);
        loop_end(function);
    }
}

static void emit(Online *o) {
    start(o);
    Function *function = o->function;
    Sym tiles = block_tiles(&o->block, &o->attention->scores, RIGHT), each = sym_ceil_div(tiles, o->parts);
    Sym first = sym_mul(o->part, each), own = sym_max(sym_min(each, sym_sub(tiles, first)), constant(o, 0));
    Sym turn = loop_for(function, "keys", loop_bind(function, "tiles", own)), keys = sym_variable("keys", tiles);
    loop_bind_symbol(function, keys, expr_index(sym_add(first, turn)));
    score(o, keys);
    weigh(o, keys);
    mix(o, keys);
    loop_end(function);
    loop_barrier(function);
    share_factor(o, o->total);

    Sym is_whole = sym_le(o->parts, constant(o, 1));
    loop_if(function, expr_condition(is_whole));
    if (!sym_is(is_whole, 0))
        finish_whole(o);
    loop_else(function);
    gpu_require(o->attention->kernel, sym_not(is_whole));
    if (!sym_is(is_whole, 1))
        finish_parts(o);
    loop_end(function);
}

void gpu_attention_online(const Attention *attention) {
    Blocks blocks = list_blocks(attention);
    Variants variants = variants_choose(&attention->scores, &(Candidates){&blocks, blocks.count, block_cost});
    for (int i = 0; i < variants.count; i++) {
        const Block *block = &blocks.at[variants.at[i].candidate];
        Sym before = gpu_require(attention->kernel, variants.at[i].condition);
        emit(&(Online){attention, *block, .height = block->shape->sizes[LEFT], .panels = blocks.panels});
        attention->kernel->condition = before;
    }
}
