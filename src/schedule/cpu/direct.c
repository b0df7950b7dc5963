/* The direct schedule of a GEMM:
 *
 *     in parallel, for each batch, block of rows and panel:
 *         for each chunk of the depth:
 *             for each tile of the block:
 *                 accumulate; after the last chunk, apply the epilogue and store
 *
 * When all panels fit in the cache together, their loop goes innermost, so that memory is swept in order.
 */
#include "schedule/cpu/direct.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "schedule/cpu/weight_only.h"

enum { MIN_PREFETCHING_STEPS = 16, MAX_PREFETCHING_STEPS = 128 };

static const char *const packing_names[] = {
    [PACKING_FLOAT] = "", [PACKING_BFLOAT16] = " in bfloat16", [PACKING_BYTES] = " in int8"};

typedef struct Direct {
    const Gemm *gemm;
    DirectPlan plan;
    Finish finish;
    Function *function;
    Packing packing;
    int lanes;
    int64_t width;         /* of a panel */
    int64_t cached_floats; /* a result this small is likely to be in the cache already */
    Sym panel_count;
    const Buffer *panels, *partial;
    Scope *scope; /* binds the batch */
    Sym panel, block, chunk;
    Sym first_tile, full_tiles; /* of the block */
} Direct;

/* A tile's rows, and where its partial sums are kept, counted in rows from the start of the block. */
typedef struct Rows {
    int count;
    Sym first, slot;
} Rows;

/* A last tile that would overhang moves back and computes some rows again, so one tile's code serves all. It then
 * shares its block with the tile before it, so that two threads never store the same element. */
static int64_t count_blocks(const DirectPlan *plan, int64_t rows) {
    int64_t tiles = int_ceil_div(rows, plan->tile.rows), blocks = int_ceil_div(tiles, plan->block_tiles);
    return rows % plan->tile.rows && blocks == tiles ? blocks - 1 : blocks;
}

static void prefetch_weights(const Direct *d, const Tile *tile, Rows rows, TileOperands *operands) {
    Pool *pool = tile->function->pool;
    Sym all_rows = d->gemm->sizes.rows, share = sym_over(rows.slot, d->plan.tile.rows);
    int64_t tiles = int_ceil_div(sym_typical(all_rows), d->plan.tile.rows);
    if (!sym_is_const(all_rows))
        tile_prefetch_panel(tile, operands, sym_max(d->full_tiles, sym_const(pool, rows.count > 1 ? 2 : 1)), share);
    else if (d->plan.order == BY_PANEL && d->plan.chunks == 1)
        tile_prefetch_panel(tile, operands, sym_const(pool, tiles), sym_add(share, d->first_tile));
    else
        tile_prefetch_panel(tile, operands, sym_const(pool, tiles / count_blocks(&d->plan, all_rows->value)), share);
}

/* A GEMM with a short depth is bound by the memory of its result and of its epilogue's operands. The next tile's are
 * contiguous, and each panel prefetches its part of them. */
static void prefetch_results(const Direct *d, Rows rows, Sym panel, TileOperands *operands) {
    const Gemm *gemm = d->gemm;
    Sym steps = depth_steps(panel->pool, &operands->depth);
    DType stored = d->finish.destination->dtype;
    if (!sym_is(gemm->sizes.batches, 1) || (stored != DTYPE_F32 && stored != DTYPE_U8) ||
        d->finish.offset != gemm->result.flat || !sym_is_const(steps) || steps->value < MIN_PREFETCHING_STEPS ||
        steps->value > MAX_PREFETCHING_STEPS ||
        sym_typical(shape_count(panel->pool, &gemm->node->results[0]->shape)) < d->cached_floats)
        return;
    int64_t stride = int_ceil_div(rows.count * gemm->sizes.columns->value, d->panel_count->value * steps->value);
    Sym offset = sym_add(sym_mul(sym_plus(rows.first, rows.count), gemm->sizes.columns),
                         sym_times(panel, stride * steps->value));
    operands->streams[operands->stream_count++] =
        (Stream){d->finish.destination, offset, sym_const(panel->pool, stride)};
    ExprList nodes = expr_nodes(d->finish.epilogue.element);
    for (int i = 0; i < nodes.count && operands->stream_count < MAX_STREAMS; i++)
        if (nodes.at[i]->op == EXPR_LOAD && nodes.at[i]->sym == d->finish.offset)
            operands->streams[operands->stream_count++] =
                (Stream){nodes.at[i]->buffer, offset, sym_const(panel->pool, stride)};
}

static Index first_place(Function *function, Sym row, const Shape *grid) {
    Index place = index_unflatten(row, grid);
    for (int axis = 0; axis < grid->rank; axis++)
        place.at[axis] = loop_bind(function, "place", place.at[axis]);
    return place;
}

static Index next_place(Function *function, Index place, const Shape *grid) {
    Sym carry = sym_const(function->pool, 1);
    for (int axis = grid->rank - 1; axis >= 0; axis--) {
        Sym next = sym_add(place.at[axis], carry);
        carry = axis ? loop_bind(function, "carry", sym_eq(next, grid->dims[axis])) : sym_const(function->pool, 0);
        place.at[axis] = loop_bind(function, "place", sym_sub(next, sym_mul(carry, grid->dims[axis])));
    }
    return place;
}

static TileOperands locate_operands(const Direct *d, Rows rows, Sym panel) {
    const Gemm *gemm = d->gemm;
    Pool *pool = d->function->pool;
    TileOperands operands = {.left = gemm->left, .depth = gemm->depth, .panel = d->panels};
    Sym skipped = sym_const(pool, 0), skipped_offset = skipped; /* by earlier chunks */
    if (d->plan.chunks > 1) {
        operands.depth.extents[0] = sym_over(operands.depth.extents[0], d->plan.chunks);
        skipped = sym_mul(d->chunk, operands.depth.extents[0]);
        skipped_offset = sym_mul(skipped, operands.depth.strides[0]);
    }
    Index place = {0};
    for (int row = 0; row < rows.count; row++) {
        Scope *scope = scope_nest(d->scope);
        place = row ? next_place(d->function, place, &gemm->grid) : first_place(d->function, rows.first, &gemm->grid);
        for (int axis = 0; axis < gemm->grid.rank; axis++)
            scope_bind(scope, gemm->place.at[axis], place.at[axis]);
        scope_bind(scope, gemm->row, sym_plus(rows.first, row));
        operands.row_offsets[row] = sym_add(scope_resolve(scope, gemm->left_offset), skipped_offset);
        if (!gemm->begin)
            continue;
        Sym begin = scope_resolve(scope, gemm->begin), end = scope_resolve(scope, gemm->end);
        operands.begin = loop_bind(d->function, "begin", row ? sym_min(operands.begin, begin) : begin);
        operands.end = loop_bind(d->function, "end", row ? sym_max(operands.end, end) : end);
    }
    if (gemm->begin) {
        operands.begin = sym_max(sym_sub(operands.begin, skipped), sym_const(pool, 0));
        operands.end = sym_min(sym_sub(operands.end, skipped), operands.depth.extents[0]);
    }
    panel = sym_add(sym_mul(scope_resolve(d->scope, gemm->right_batch), d->panel_count), panel);
    Sym chunk = sym_add(sym_times(panel, d->plan.chunks), d->chunk);
    operands.panel_offset = sym_mul(sym_times(chunk, d->width), depth_steps(pool, &operands.depth));

    return operands;
}

static void emit_tile(const Direct *d, Rows rows) {
    Function *function = d->function;
    Pool *pool = function->pool;
    Sym panel =
        sym_add(d->panel, loop_for(function, "panel", d->plan.order == BY_ROW ? d->panel_count : sym_const(pool, 1)));
    Tile tile = tile_create(function, (TileShape){rows.count, d->plan.tile.vectors}, d->packing, d->lanes);
    TileOperands operands = locate_operands(d, rows, panel);
    if (d->plan.order == BY_ROW)
        prefetch_results(d, rows, panel, &operands);
    else if (d->gemm->sizes.has_weights)
        prefetch_weights(d, &tile, rows, &operands);
    if (d->gemm->weight_only.bits)
        weight_only_accumulate(&tile, d->gemm, &operands, panel);
    else
        tile_accumulate(&tile, &operands);
    Sym partial_offset = sym_times(rows.slot, d->width);
    if (d->partial) {
        loop_if(function, expr_condition(sym_lt(sym_const(pool, 0), d->chunk)));
        tile_add(&tile, d->partial, partial_offset);
        loop_end(function);
    }
    loop_if(function, expr_condition(sym_eq(d->chunk, sym_const(pool, d->plan.chunks - 1))));
    finish_tile(&d->finish, d->scope, &tile, rows.first, sym_times(panel, d->width));
    loop_else(function);
    if (d->partial)
        tile_store(&tile, d->partial, partial_offset);
    loop_end(function);
    loop_end(function);
}

static void emit_static_block(Direct *d, int64_t rows) {
    Function *function = d->function;
    Pool *pool = function->pool;
    int height = d->plan.tile.rows;
    int64_t tiles = int_ceil_div(rows, height), blocks = count_blocks(&d->plan, rows);
    d->first_tile = loop_bind(function, "first", sym_over(sym_times(d->block, tiles), blocks));
    Sym end = sym_over(sym_times(sym_plus(d->block, 1), tiles), blocks);
    Sym step =
        loop_for(function, "tile", tiles % blocks ? sym_sub(end, d->first_tile) : sym_const(pool, tiles / blocks));
    Sym tile = sym_variable("tile", sym_const(pool, tiles));
    loop_bind_symbol(function, tile, expr_index(sym_add(d->first_tile, step)));
    Sym first_row = sym_min(sym_times(tile, height), sym_const(pool, rows - height));
    emit_tile(
        d, (Rows){height, rows % height ? loop_bind(function, "row", first_row) : first_row, sym_times(step, height)});
    loop_end(function);
}

/* For a dynamic number of rows. The remainder goes to tiles of fewer and fewer rows. */
static void emit_symbolic_block(Direct *d) {
    Function *function = d->function;
    Pool *pool = function->pool;
    Sym block_rows = sym_const(pool, d->plan.block_tiles * d->plan.tile.rows), start = sym_mul(d->block, block_rows);
    Sym rows = sym_min(sym_sub(d->gemm->sizes.rows, start), block_rows);
    rows = loop_bind(function, "rows", sym_max(rows, sym_const(pool, 0)));
    Sym done = sym_const(pool, 0);
    for (int height = d->plan.tile.rows; height; height = height > 4 ? 3 : height > 1) {
        Sym count = loop_bind(function, "tiles", sym_over(sym_max(sym_sub(rows, done), sym_const(pool, 0)), height));
        d->full_tiles = d->full_tiles ? d->full_tiles : count;
        Sym slot = sym_add(done, sym_times(loop_for(function, "tile", count), height));
        emit_tile(d, (Rows){height, sym_add(start, slot), slot});
        loop_end(function);
        done = sym_add(done, sym_times(count, height));
    }
}

void schedule_direct(Kernel *kernel, Gemm *gemm, TileShape tile, Packing packing) {
    Pool *pool = kernel->pool;
    Direct d = {.gemm = gemm, .packing = packing, .lanes = kernel->target->lanes};
    gemm->locate_left(kernel, gemm,
                      packing == PACKING_FLOAT   ? OPERAND_STRIDED
                      : packing == PACKING_BYTES ? OPERAND_BYTES
                                                 : OPERAND_PAIRED);
    kernel->features |= packing == PACKING_BYTES ? kernel->target->dot_features : 0;
    d.plan = direct_plan(kernel->target, gemm, tile, packing);
    d.cached_floats = kernel->target->l2_bytes / 4;
    d.width = (int64_t)tile.vectors * d.lanes;
    d.panel_count = sym_ceil_div(gemm->sizes.columns, sym_const(pool, d.width));
    d.panels = gemm->weight_only.bits ? weight_only_pack(kernel, gemm, d.width)
                                      : gemm_pack_right(kernel, gemm, d.width, packing);
    d.finish = finish_result(kernel, gemm);

    Sym rows = gemm->sizes.rows, panels = d.plan.order == BY_ROW ? sym_const(pool, 1) : d.panel_count;
    Sym blocks = sym_is_const(rows) ? sym_const(pool, count_blocks(&d.plan, rows->value))
                                    : sym_ceil_div(rows, sym_const(pool, d.plan.block_tiles * tile.rows));
    bool by_panel = d.plan.order == BY_PANEL;
    Shape tasks = {3, {gemm->sizes.batches, by_panel ? panels : blocks, by_panel ? blocks : panels}};
    const char *form = gemm->weight_only.bits
                           ? arena_format(pool->arena, " with %d-bit weights", gemm->weight_only.bits)
                           : packing_names[packing];
    const char *algorithm = arena_format(pool->arena, "%s%s, tile %dx%d", gemm->name, form, tile.rows, (int)d.width);
    Function *function = d.function = kernel_add_stage(kernel, shape_count(pool, &tasks), gemm_flops(gemm), algorithm);

    Index task = index_unflatten(function->task, &tasks);
    d.scope = scope_create(function, d.lanes);
    scope_bind(d.scope, gemm->batch, loop_bind(function, "batch", task.at[0]));
    d.panel = loop_bind(function, "panel", task.at[by_panel ? 1 : 2]);
    d.block = loop_bind(function, "block", task.at[by_panel ? 2 : 1]);
    if (d.plan.chunks > 1)
        d.partial = function_scratch(function, sym_const(pool, (d.plan.block_tiles + 1) * tile.rows * d.width));
    d.chunk = loop_for(function, "chunk", sym_const(pool, d.plan.chunks));
    if (sym_is_const(rows))
        emit_static_block(&d, rows->value);
    else
        emit_symbolic_block(&d);
    loop_end(function);
}
