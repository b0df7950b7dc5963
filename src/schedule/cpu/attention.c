/* Attention: a matmul, any row-wise function of its result, and a second matmul, in one kernel.
 *
 *     in parallel, for each batch and each few tiles of rows:
 *         for each tile:
 *             multiply by every panel of keys, into the thread's scratch
 *             for each row there, make a pass for each value that is reduced, and one for the weights
 *             multiply by every panel of values, apply the epilogue and store
 *
 * A tile's rows of scores never leave the cache, so memory grows with the length and not with its square. Nothing here
 * knows of softmax: masks, scales and soft caps are whatever was fused.
 */
#include "base/integer.h"
#include "loop/analysis.h"
#include "schedule/cpu/direct.h"
#include "schedule/cpu/map.h"
#include "schedule/cpu/schedule.h"

#include <math.h>

enum { TASK_TILES = 4, SKEW = 16 };

/* One of the two matmuls. */
typedef struct Phase {
    Gemm gemm;
    int vectors;
    const Buffer *panels;
    Finish finish;
} Phase;

typedef struct Attention {
    Kernel *kernel;
    Function *function;
    int lanes, rows;
    Phase scores, mixing;
    Sym slot;   /* a variable for the row within the tile */
    Sym stride; /* between rows of scratch */
    LIST(Row) passes;
} Attention;

static double choose_vectors(const Target *target, const GemmSizes *sizes, int rows, int *vectors) {
    double best = INFINITY;
    for (TileShape tile = {rows, 1}; tile.vectors <= MAX_TILE_VECTORS && tile_fits(target, tile); tile.vectors++) {
        double cycles = direct_cycles(target, sizes, tile, PACKING_FLOAT);
        *vectors = cycles < best ? tile.vectors : *vectors;
        best = fmin(cycles, best);
    }
    return best;
}

static void choose_tiles(Attention *a) {
    double best = INFINITY;
    for (int rows = 1; rows <= MAX_SCATTERED_ROWS; rows++) {
        int scores = 1, mixing = 1;
        double cycles = choose_vectors(a->kernel->target, &a->scores.gemm.sizes, rows, &scores) +
                        choose_vectors(a->kernel->target, &a->mixing.gemm.sizes, rows, &mixing);
        if (cycles < best) {
            best = cycles;
            a->rows = rows;
            a->scores.vectors = scores;
            a->mixing.vectors = mixing;
        }
    }
}

/* From now on, `value` is read from new rows of scratch. */
static const Buffer *hold(Attention *a, const Value *value) {
    const Buffer *buffer = function_scratch(a->function, sym_times(a->stride, a->rows));
    kernel_hold(a->kernel, &(Held){.value = value, .buffer = buffer, .row = sym_mul(a->slot, a->stride)});
    return buffer;
}

static void add_pass(Attention *a, const Value *value) {
    Index index = a->scores.gemm.result;
    Sym column = index.at[value->shape.rank - 1] = sym_variable("column", a->scores.gemm.sizes.columns);
    index.flat = NULL;
    Row pass = {column, kernel_read(a->kernel, value, &index), NULL, sym_add(sym_mul(a->slot, a->stride), column)};
    pass.destination = hold(a, value);
    LIST_PUSH(a->kernel->pool->arena, a->passes, pass);
}

/* The first value that is reduced is the scores. Each other one gets a pass over the rows, and so do the weights. */
static void plan_rows(Attention *a) {
    Kernel *kernel = a->kernel;
    Gemm *scores = &a->scores.gemm, *mixing = &a->mixing.gemm;
    const Value *weights = mixing->node->operands[0];
    for (int i = 0; i < kernel->nodes.count; i++) {
        const Value *value = kernel->nodes.at[i]->results[0];
        if (dtype_compute(value->dtype) != DTYPE_F32 || !kernel_reduces(kernel, value, scores->node))
            continue;
        if (kernel->held.count) {
            add_pass(a, value);
            continue;
        }
        Finish *finish = &a->scores.finish;
        finish->epilogue = kernel_epilogue(kernel, scores->node, value, &scores->result, scores->column);
        finish->destination = hold(a, value);
    }
    add_pass(a, weights);
    mixing->left = a->passes.at[a->passes.count - 1].destination;
    depth_add(&mixing->depth, mixing->sizes.channels, sym_const(kernel->pool, 1));
}

static Scope *scope_of_batch(const Attention *a, const Gemm *gemm, Sym batch) {
    Scope *scope = scope_create(a->function, a->lanes);
    scope_bind(scope, gemm->batch, batch);
    return scope;
}

static Scope *scope_of_row(const Attention *a, const Scope *outer, Sym first_row, Sym slot) {
    const Gemm *gemm = &a->scores.gemm;
    Sym row = sym_add(first_row, slot);
    Scope *scope = scope_nest(outer);
    scope_bind(scope, gemm->row, a->scores.finish.overhangs ? sym_min(row, sym_plus(gemm->sizes.rows, -1)) : row);
    scope_bind(scope, a->slot, slot);
    return scope;
}

static void multiply(const Attention *a, const Phase *phase, Sym batch, Sym first_row) {
    Function *function = a->function;
    const Gemm *gemm = &phase->gemm;
    Sym width = sym_const(function->pool, (int64_t)phase->vectors * a->lanes),
        panels = sym_ceil_div(gemm->sizes.columns, width);
    Scope *scope = scope_of_batch(a, gemm, batch);
    Sym panel = loop_for(function, "panel", panels);
    Tile tile = tile_create(function, (TileShape){a->rows, phase->vectors}, PACKING_FLOAT, a->lanes);
    TileOperands operands = {.left = gemm->left, .depth = gemm->depth, .panel = phase->panels};
    operands.panel_offset = sym_mul(sym_add(sym_mul(scope_resolve(scope, gemm->right_batch), panels), panel),
                                    sym_mul(gemm->sizes.channels, width));
    for (int row = 0; row < a->rows; row++)
        operands.row_offsets[row] =
            scope_resolve(scope_of_row(a, scope, first_row, sym_const(function->pool, row)), gemm->left_offset);
    tile_accumulate(&tile, &operands);
    finish_tile(&phase->finish, scope, &tile, first_row, sym_mul(panel, width));
    loop_end(function);
}

static void emit_task(const Attention *a, const Shape *tasks, Sym tiles) {
    Function *function = a->function;
    Index task = index_unflatten(function->task, tasks);
    Sym batch = loop_bind(function, "batch", task.at[0]), first = sym_times(task.at[1], TASK_TILES);
    Sym tile = sym_variable("tile", tiles), first_row = sym_times(tile, a->rows);
    loop_bind_symbol(function, tile,
                     expr_index(loop_range(function, "tile", first, sym_min(sym_plus(first, TASK_TILES), tiles))));
    multiply(a, &a->scores, batch, first_row);
    /* Going through all rows in each pass lets one row's horizontal sums overlap with the next row's work. */
    Sym rows = sym_min(sym_sub(a->scores.gemm.sizes.rows, first_row), sym_const(function->pool, a->rows));
    for (int i = 0; i < a->passes.count; i++) {
        Sym slot = loop_for(function, "slot", rows);
        map_row(function, scope_of_row(a, scope_of_batch(a, &a->scores.gemm, batch), first_row, slot), &a->passes.at[i],
                a->lanes);
        loop_end(function);
    }
    multiply(a, &a->mixing, batch, first_row);
    loop_end(function);
}

bool schedule_attention(Kernel *kernel) {
    Pool *pool = kernel->pool;
    const Node *first = kernel_first_matmul(kernel);
    if (!first || !may_have_elements(first->operands[0]))
        return false;
    Attention a = {.kernel = kernel, .lanes = kernel->target->lanes};
    Gemm *scores = &a.scores.gemm, *mixing = &a.mixing.gemm;
    *scores = gemm_of_matmul(pool, first, true);
    *mixing = gemm_of_matmul(pool, kernel->contraction, true);
    choose_tiles(&a);
    scores->locate_left(kernel, scores, OPERAND_STRIDED);
    a.scores.panels = gemm_pack_right(kernel, scores, (int64_t)a.scores.vectors * a.lanes, PACKING_FLOAT);
    a.mixing.panels = gemm_pack_right(kernel, mixing, (int64_t)a.mixing.vectors * a.lanes, PACKING_FLOAT);

    Sym height = sym_const(pool, a.rows), tiles = sym_ceil_div(scores->sizes.rows, height);
    Shape tasks = {2, {scores->sizes.batches, sym_ceil_div(tiles, sym_const(pool, TASK_TILES))}};
    const char *algorithm = arena_format(pool->arena, "attention, tiles %dx%d and %dx%d", a.rows,
                                         a.scores.vectors * a.lanes, a.rows, a.mixing.vectors * a.lanes);
    a.function =
        kernel_add_stage(kernel, shape_count(pool, &tasks), sym_add(gemm_flops(scores), gemm_flops(mixing)), algorithm);
    a.slot = sym_variable("slot", height);
    a.stride = sym_plus(sym_times(sym_ceil_div(scores->sizes.columns, sym_const(pool, SKEW)), SKEW), SKEW);
    mixing->left_offset = sym_mul(a.slot, a.stride);
    a.scores.finish = (Finish){.gemm = scores,
                               .offset = sym_add(mixing->left_offset, scores->column),
                               .slot = a.slot,
                               .overhangs = !sym_is(sym_mod(scores->sizes.rows, height), 0)};
    plan_rows(&a);
    a.mixing.finish = finish_result(kernel, mixing);
    a.mixing.finish.overhangs = a.scores.finish.overhangs;
    emit_task(&a, &tasks, tiles);
    return true;
}
