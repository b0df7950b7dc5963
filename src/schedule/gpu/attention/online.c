/* Divides an online softmax among blocks, and stores or merges what they find. */
#include "schedule/gpu/attention/online.h"

#include "schedule/gpu/gemm/variants.h"
#include "schedule/gpu/stage.h"

#include <float.h>
#include <math.h>

enum { FEWEST_PART_TILES = 4, MOST_PART_TILES = 512, MOST_SPARE_PARTS = 64 };
enum { PEAK, TOTAL, STATISTICS };

static Sym constant(const Online *o, int64_t value) {
    return sym_const(o->attention->kernel->pool, value);
}

static Expr number(const Online *o, double value) {
    return expr_number(o->attention->kernel->pool, DTYPE_F32, value);
}

static int height(const Online *o) {
    return o->block.shape->sizes[LEFT];
}

static Sym key_tiles(const Online *o) {
    return sym_ceil_div(o->attention->scores.columns, constant(o, TILE_KEYS));
}

int64_t online_shared_bytes(const Block *block) {
    return dtype_bytes(DTYPE_F32, (int64_t)STATISTICS * block->shape->sizes[LEFT]);
}

Sym online_for_keys(const Online *o) {
    Sym count = sym_max(sym_sub(o->end_keys, o->first_keys), constant(o, 0));
    Sym turn = loop_for(o->function, "keys", loop_bind(o->function, "tiles", count)),
        keys = sym_variable("keys", key_tiles(o));
    loop_bind_symbol(o->function, keys, expr_index(sym_add(o->first_keys, turn)));
    return keys;
}

Expr online_first_peak(const Online *o) {
    return number(o, -FLT_MAX);
}

/* Weights that add up to 1 at most cannot make a sum of huge values overflow. Float16 has no such values, and too few
 * digits for small weights. */
Expr online_weight_scale(const Online *o) {
    Expr count = expr_cast(expr_index(o->attention->scores.columns), DTYPE_F32);
    return o->block.arithmetic.formats[LEFT] == DTYPE_F16
               ? number(o, 1)
               : loop_define(o->function, expr_binary(EXPR_DIV, number(o, 1), count));
}

void online_put_statistics(const Online *o, Sym row, Expr peak, Expr total) {
    loop_store(o->function, o->statistics, sym_plus(sym_times(row, STATISTICS), PEAK), peak, NULL);
    loop_store(o->function, o->statistics, sym_plus(sym_times(row, STATISTICS), TOTAL), total, NULL);
}

Work online_mixing(const Online *o, const Contraction *mixing, int panel, Sym keys) {
    Sym steps = constant(o, TILE_KEYS / block_depth(&o->block));
    return (Work){mixing, o->batch, {o->tile, sym_plus(o->first_panel, panel)}, sym_mul(keys, steps), steps};
}

static void store_outputs(const Online *o, const Destination *destination) {
    for (int panel = 0; panel < o->panels; panel++) {
        Work work = online_mixing(o, &o->attention->mixing, panel, constant(o, 0));
        pipeline_store(&o->block, &work, o->outputs[panel], destination);
    }
}

/* With no keys at all, the result is an empty sum. */
static Expr normalize(const Online *o, Expr sum, Expr total) {
    return expr_if(sym_lt(constant(o, 0), o->attention->scores.columns), expr_binary(EXPR_DIV, sum, total),
                   number(o, 0));
}

static void store_whole(const Online *o) {
    Sym row = sym_sub(o->attention->mixing.row, sym_times(o->tile, height(o)));
    Expr total = expr_load(o->statistics, sym_plus(sym_times(row, STATISTICS), TOTAL));
    Destination destination = o->attention->destination;
    Epilogue *epilogue = &destination.epilogue;
    epilogue->element = expr_replace(epilogue->element, epilogue->sum, normalize(o, epilogue->sum, total));
    store_outputs(o, &destination);
}

/* What each part has found. */
typedef struct Partial {
    const Buffer *outputs, *statistics;
    Sym count; /* of the outputs of one */
} Partial;

static Sym statistics_offset(const Online *o, Sym part, Sym batch, Sym row) {
    const Contraction *mixing = &o->attention->mixing;
    return sym_times(sym_add(sym_mul(sym_add(sym_mul(part, mixing->batches), batch), mixing->rows), row), STATISTICS);
}

static Partial store_part(const Online *o) {
    Function *function = o->function;
    Kernel *kernel = o->attention->kernel;
    const Contraction *mixing = &o->attention->mixing;
    Partial partial = {.count = shape_count(kernel->pool, &kernel->result->shape)};
    partial.outputs = gpu_temporary(kernel, DTYPE_F32, &(Shape){2, {o->parts, partial.count}});
    partial.statistics = gpu_temporary(kernel, DTYPE_F32,
                                       &(Shape){4, {o->parts, mixing->batches, mixing->rows, constant(o, STATISTICS)}});
    Expr sum = o->attention->destination.epilogue.sum;
    store_outputs(
        o, &(Destination){{sum, sum}, partial.outputs, sym_add(sym_mul(o->part, partial.count), mixing->result.flat)});
    Sym first = sym_times(o->tile, height(o)), rows = sym_min(sym_sub(mixing->rows, first), constant(o, height(o)));
    loop_if(function, expr_condition(sym_and(sym_eq(o->first_panel, constant(o, 0)),
                                             sym_lt(function->thread, sym_times(rows, STATISTICS)))));
    loop_store(function, partial.statistics, sym_add(statistics_offset(o, o->part, o->batch, first), function->thread),
               expr_load(o->statistics, function->thread), NULL);
    loop_end(function);
    return partial;
}

static Expr read_statistic(const Online *o, const Partial *partial, Sym part, int which) {
    const Contraction *mixing = &o->attention->mixing;
    return expr_load(partial->statistics, sym_plus(statistics_offset(o, part, mixing->batch, mixing->row), which));
}

static void merge_parts(const Online *o, const Partial *partial) {
    const Attention *a = o->attention;
    Sym other = sym_variable("part", o->parts), part = sym_variable("part", o->parts);
    Expr peak = expr_reduce(EXPR_MAX, other, read_statistic(o, partial, other, PEAK));
    Expr decay = expr_unary(EXPR_EXP, expr_sub(read_statistic(o, partial, part, PEAK), peak));
    Expr output = expr_load(partial->outputs, sym_add(sym_mul(part, partial->count), a->mixing.result.flat));
    Expr total = expr_reduce(EXPR_ADD, part, expr_mul(read_statistic(o, partial, part, TOTAL), decay));
    destination_map(a->kernel, &a->destination, &a->mixing,
                    normalize(o, expr_reduce(EXPR_ADD, part, expr_mul(output, decay)), total),
                    "attention: merge of parts");
}

static void finish(const Online *o) {
    Sym is_whole = sym_le(o->parts, constant(o, 1));
    loop_barrier(o->function);
    loop_if(o->function, expr_condition(is_whole));
    if (!sym_is(is_whole, 0))
        store_whole(o);
    loop_else(o->function);
    if (!sym_is(is_whole, 1)) {
        gpu_require(o->attention->kernel, sym_not(is_whole));
        Partial partial = store_part(o);
        merge_parts(o, &partial);
    }
    loop_end(o->function);
}

/* `others` is the number of blocks for each part. */
static Sym count_parts(const Online *o, Sym others) {
    Sym tiles = key_tiles(o), one = constant(o, 1);
    Sym spare = sym_div(constant(o, (int64_t)o->attention->kernel->target->gpu->units * o->block.residents),
                        sym_max(others, one));
    spare = sym_min(sym_min(spare, constant(o, MOST_SPARE_PARTS)), sym_over(tiles, FEWEST_PART_TILES));
    return sym_max(sym_max(spare, sym_ceil_div(tiles, constant(o, MOST_PART_TILES))), one);
}

static void start(Online *o, const char *name) {
    Kernel *kernel = o->attention->kernel;
    Arena *arena = kernel->pool->arena;
    const Contraction *scores = &o->attention->scores, *mixing = &o->attention->mixing;
    Shape tasks = {3,
                   {scores->batches, block_tiles(&o->block, scores, LEFT),
                    sym_ceil_div(block_tiles(&o->block, mixing, RIGHT), constant(o, o->panels))}};
    o->parts = count_parts(o, shape_count(kernel->pool, &tasks));
    tasks.dims[tasks.rank++] = o->parts;
    Function *function = o->function = gpu_add_stage(
        kernel, shape_count(kernel->pool, &tasks), block_threads(&o->block),
        sym_add(contraction_flops(scores), contraction_flops(mixing)),
        arena_format(arena, "attention, online softmax in %s, %s", name, block_describe(arena, &o->block)));
    Index task = index_unflatten(function->task, &tasks);
    o->batch = loop_bind(function, "batch", task.at[0]);
    o->tile = loop_bind(function, "tile", task.at[1]);
    o->first_panel = sym_times(loop_bind(function, "panels", task.at[2]), o->panels);
    o->part = loop_bind(function, "part", task.at[3]);
    Sym each = sym_ceil_div(key_tiles(o), o->parts);
    o->first_keys = sym_mul(o->part, each);
    o->end_keys = sym_min(sym_add(o->first_keys, each), key_tiles(o));
    o->statistics = loop_shared(function, DTYPE_F32, (int64_t)STATISTICS * height(o));
}

static double form_cycles(const void *user, int number, const Extents *scores) {
    const OnlineForm *form = user;
    const Block *block = &form->blocks[number];
    double depth = block_depth(block);
    double steps = ceil(scores->terms / depth) + 1 + form->panels * (TILE_KEYS / depth + 1);
    return block_cycles(block, form->attention->kernel->target->gpu,
                        scores->batches * ceil(scores->sizes[LEFT] / block->shape->sizes[LEFT]),
                        steps * ceil(scores->sizes[RIGHT] / TILE_KEYS));
}

void online_schedule(const OnlineForm *form) {
    Kernel *kernel = form->attention->kernel;
    Variants variants = variants_choose(&form->attention->scores, &(Candidates){form, form->count, form_cycles});
    for (int i = 0; i < variants.count; i++) {
        Sym before = gpu_require(kernel, variants.at[i].condition);
        Online online = {form->attention, form->blocks[variants.at[i].candidate], .panels = form->panels};
        start(&online, form->name);
        form->put_loop(&online);
        finish(&online);
        kernel->condition = before;
    }
}
