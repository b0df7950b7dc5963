/* The direct schedule of a GEMM:
 *
 *     in parallel, for each batch, block of rows and panel:
 *         for each chunk of the depth:
 *             for each tile of the block:
 *                 accumulate; after the last chunk, apply the epilogue and store
 *
 * When all panels fit in the cache together, their loop goes innermost, so that memory is swept in order.
 */
#include "schedule/cpu/gemm/direct.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "schedule/cpu/gemm/finish.h"
#include "schedule/cpu/gemm/quantized_dot.h"
#include "schedule/cpu/gemm/weight_only.h"

enum { MIN_PREFETCHING_STEPS = 16, MAX_PREFETCHING_STEPS = 128, SURE_SHARERS = 4 };

typedef struct Direct {
    const Gemm *gemm;
    const Contraction *contraction; /* the GEMM's */
    const MicroKernel *micro;
    TileShape shape;
    DirectPlan plan;
    Finish finish;
    Function *function;
    int lanes;
    int64_t width;         /* of a panel */
    int64_t cached_floats; /* a result this small is likely to be in the cache already */
    Sym panel_count;
    const Buffer *panels, *partial;
    QuantizedPanels quantized; /* in place of `panels` */
    const Buffer *floats;      /* a dequantized chunk of a panel */
    Scope *scope;              /* binds the batch */
    Sym panel, chunk;
    Sym right_batch;
    Sym block, blocks;
    Sym tiles; /* of full height in the block */
} Direct;

/* A tile's rows, and where its partial sums are kept, counted in rows from the start of the block. */
typedef struct Rows {
    int count;
    Sym first, slot;
    bool is_short;
} Rows;

/* The tiles of a block share the work of prefetching. The fewer they can be, the more instructions each needs for it.
 */
static void prefetch_panel(const Direct *d, const Tile *tile, Rows rows, TileOperands *operands) {
    Pool *pool = tile->function->pool;
    if (rows.is_short) {
        tile_prefetch_panel(tile, operands, sym_const(pool, rows.count > 1 ? 2 : 1), sym_const(pool, 0));
        return;
    }
    Sym least = sym_const(pool, int_min(d->plan.tiles->high, SURE_SHARERS));
    tile_prefetch_panel(tile, operands, sym_max(d->tiles, least), sym_over(rows.slot, rows.count));
}

/* A GEMM with a short depth is bound by the memory of its result and of its epilogue's operands. The next tile's are
 * contiguous, and each panel prefetches its part of them. */
static void prefetch_results(const Direct *d, Rows rows, Sym panel, TileOperands *operands) {
    Sym steps = depth_steps(panel->pool, &operands->depth);
    DType stored = d->finish.destination->dtype;
    if (!sym_is(d->contraction->batches, 1) || (stored != DTYPE_F32 && stored != DTYPE_U8) ||
        d->finish.offset != d->contraction->result.flat || !sym_is_const(steps) ||
        steps->value < MIN_PREFETCHING_STEPS || steps->value > MAX_PREFETCHING_STEPS ||
        sym_typical(shape_count(panel->pool, &d->contraction->node->results[0]->shape)) < d->cached_floats)
        return;
    int64_t stride = int_ceil_div(rows.count * d->contraction->columns->value, d->panel_count->value * steps->value);
    Sym offset = sym_add(sym_mul(sym_plus(rows.first, rows.count), d->contraction->columns),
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
        scope_bind(scope, d->contraction->row, finish_row_number(&d->finish, sym_plus(rows.first, row)));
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
    panel = sym_add(sym_mul(d->right_batch, d->panel_count), panel);
    Sym chunk = sym_add(sym_times(panel, d->plan.chunks), d->chunk);
    operands.panel_offset = sym_mul(sym_times(chunk, d->width), depth_steps(pool, &operands.depth));
    return operands;
}

static QuantizedChunk quantized_chunk(const Direct *d, Sym panel) {
    int64_t blocks = d->contraction->channels->value / d->gemm->weight_only.block / d->plan.chunks;
    panel = sym_add(sym_mul(d->right_batch, d->panel_count), panel);
    Sym first = sym_times(sym_add(sym_times(panel, d->plan.chunks), d->chunk), blocks);
    return (QuantizedChunk){d->gemm->weight_only, d->quantized, first, blocks};
}

static void accumulate(const Direct *d, const Tile *tile, Rows rows, Sym panel) {
    TileOperands operands = locate_operands(d, rows, panel);
    if (d->floats && !rows.is_short) {
        operands.panel = d->floats;
        operands.panel_offset = sym_const(panel->pool, 0);
    } else if (!d->micro->panel) {
        QuantizedChunk chunk = quantized_chunk(d, panel);
        (d->micro->left == OPERAND_BLOCKS ? quantized_dot_accumulate : weight_only_accumulate)(tile, &chunk, &operands);
        return;
    } else if (d->plan.has_all_panels) {
        prefetch_results(d, rows, panel, &operands);
    } else {
        prefetch_panel(d, tile, rows, &operands);
    }
    tile_accumulate(tile, &operands);
}

static void multiply_tile(const Direct *d, Rows rows) {
    Function *function = d->function;
    Pool *pool = function->pool;
    Sym panel =
        sym_add(d->panel, loop_for(function, "panel", d->plan.has_all_panels ? d->panel_count : sym_const(pool, 1)));
    Tile tile = tile_create(function, d->micro, (TileShape){rows.count, d->shape.vectors}, d->lanes);
    accumulate(d, &tile, rows, panel);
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

static Expr expert_of(const Direct *d, Sym row) {
    Scope *scope = scope_nest(d->scope);
    scope_bind(scope, d->contraction->row, row);
    return lower(scope, d->contraction->expert);
}

static void multiply_by_expert(const Direct *d, Rows rows) {
    Direct chosen = *d;
    chosen.right_batch = sym_variable("expert", d->contraction->right_batches);
    loop_bind_symbol(d->function, chosen.right_batch, expert_of(d, rows.first));
    multiply_tile(&chosen, rows);
}

/* Models sort the rows by expert, so most tiles have one. The rest go a row at a time. */
static void emit_tile(const Direct *d, Rows rows) {
    Function *function = d->function;
    if (!d->contraction->expert || rows.count == 1) {
        (d->contraction->expert ? multiply_by_expert : multiply_tile)(d, rows);
        return;
    }
    Expr first = expert_of(d, rows.first), is_shared = expr_condition(sym_const(function->pool, 1));
    for (int row = 1; row < rows.count; row++)
        is_shared =
            expr_binary(EXPR_AND, is_shared, expr_binary(EXPR_EQ, first, expert_of(d, sym_plus(rows.first, row))));
    loop_if(function, is_shared);
    multiply_by_expert(d, rows);
    loop_else(function);
    Sym row = loop_for(function, "row", sym_const(function->pool, rows.count));
    multiply_by_expert(d, (Rows){1, sym_add(rows.first, row), sym_add(rows.slot, row), true});
    loop_end(function);
    loop_end(function);
}

static void emit_full_tiles(const Direct *d, Sym first_tile) {
    Function *function = d->function;
    Sym rows = d->contraction->rows, zero = sym_const(function->pool, 0);
    int height = d->shape.rows;
    if (d->floats) {
        QuantizedChunk chunk = quantized_chunk(d, d->panel);
        loop_if(function, expr_condition(sym_lt(zero, d->tiles)));
        weight_only_dequantize(function, &chunk, d->shape.vectors, d->lanes, d->floats);
        loop_end(function);
    }
    Sym step = loop_for(function, "tile", d->tiles), tile = sym_variable("tile", d->plan.tiles);
    loop_bind_symbol(function, tile, expr_index(sym_add(first_tile, step)));
    Sym first = sym_times(tile, height);
    if (!sym_is(sym_mod(rows, sym_const(function->pool, height)), 0))
        first = loop_bind(function, "row", sym_min(first, sym_max(sym_plus(rows, -height), zero)));
    emit_tile(d, (Rows){height, first, sym_times(step, height), false});
    loop_end(function);
}

static void emit_short(const Direct *d, int height, Sym count, Sym row) {
    Sym start = sym_times(d->plan.tiles, d->shape.rows), slot = sym_times(d->tiles, d->shape.rows);
    row = sym_add(row, sym_times(loop_for(d->function, "tile", count), height));
    emit_tile(d, (Rows){height, loop_bind(d->function, "row", sym_add(start, row)), sym_add(slot, row), true});
    loop_end(d->function);
}

/* A last single row has a tile of its own, since one row is the commonest case. */
static void emit_short_tiles(const Direct *d) {
    Function *function = d->function;
    Sym all = d->contraction->rows, zero = sym_const(function->pool, 0);
    int height = d->plan.short_rows;
    loop_if(function, expr_condition(sym_eq(sym_plus(d->block, 1), d->blocks)));
    Sym rows = loop_bind(function, "rows", sym_max(sym_sub(all, sym_times(d->plan.tiles, d->shape.rows)), zero));
    Sym tiles = height > 1 ? loop_bind(function, "tiles", sym_over(sym_plus(rows, height - 2), height)) : zero;
    if (height > 1) {
        Direct repeating = *d;
        repeating.finish.last_row = sym_max(sym_plus(all, -1), zero);
        emit_short(&repeating, height, tiles, zero);
    }
    emit_short(d, 1, sym_sub(rows, sym_times(tiles, height)), sym_times(tiles, height));
    loop_end(function);
}

static const char *describe(const Direct *d) {
    Arena *arena = d->contraction->row->pool->arena;
    const char *weights = d->micro->panel ? "" : arena_format(arena, " with %d-bit weights", d->gemm->weight_only.bits);
    return arena_format(arena, "%s%s%s, tile %dx%d", d->contraction->name, d->micro->name, weights, d->shape.rows,
                        (int)d->width);
}

/* Binds the task's batch, block and panel. */
static void open_task(Kernel *kernel, Direct *d) {
    Pool *pool = kernel->pool;
    d->blocks = kernel_split(kernel, d->plan.blocks);
    Sym panels = d->plan.has_all_panels ? sym_const(pool, 1) : d->panel_count;
    Shape tasks = {2, {d->contraction->batches, sym_mul(panels, d->blocks)}};
    Function *function = d->function =
        kernel_add_stage(kernel, shape_count(pool, &tasks), contraction_flops(d->contraction), describe(d));
    Index task = index_unflatten(function->task, &tasks);
    d->scope = scope_create(function, d->lanes);
    scope_bind(d->scope, d->contraction->batch, loop_bind(function, "batch", task.at[0]));
    Sym number = loop_bind(function, "part", task.at[1]), panel = sym_variable("panel", panels);
    loop_bind_symbol(function, panel,
                     expr_index(sym_select(d->plan.shares_panel, sym_div(number, d->blocks), sym_mod(number, panels))));
    d->panel = sym_is(panels, 1) ? sym_const(pool, 0) : panel;
    d->block = sym_variable("block", d->blocks);
    loop_bind_symbol(function, d->block,
                     expr_index(sym_select(d->plan.shares_panel, sym_mod(number, d->blocks), sym_div(number, panels))));
}

void schedule_direct(Kernel *kernel, Gemm *gemm, const MicroKernel *micro, TileShape tile) {
    Pool *pool = kernel->pool;
    Direct d = {
        .gemm = gemm, .contraction = &gemm->contraction, .micro = micro, .shape = tile, .lanes = kernel->target->lanes};
    if (micro->left == OPERAND_BLOCKS)
        quantized_dot_locate_left(kernel, gemm, micro);
    else
        gemm->locate_left(kernel, gemm, micro->left);
    kernel->features |= micro->terms == WORD_BYTES ? kernel->target->dot_features : 0;
    d.plan = direct_plan(kernel->target, gemm, micro, tile);
    d.cached_floats = kernel->target->l2_bytes / 4;
    d.width = (int64_t)tile.vectors * micro_kernel_columns(micro, d.lanes);
    d.panel_count = sym_ceil_div(gemm->contraction.columns, sym_const(pool, d.width));
    if (micro->panel)
        d.panels = gemm_pack_right(kernel, gemm, d.width, micro);
    else
        d.quantized = weight_only_pack(kernel, gemm, d.width);
    d.finish = finish_result(kernel, &gemm->contraction);

    open_task(kernel, &d);
    Function *function = d.function;
    d.right_batch = scope_resolve(d.scope, gemm->contraction.right_batch);
    if (d.plan.chunks > 1)
        d.partial = function_scratch(function, sym_const(pool, (d.plan.block_tiles + 2) * tile.rows * d.width));
    if (d.plan.dequantizes)
        d.floats = function_scratch(function, sym_times(sym_over(gemm->contraction.channels, d.plan.chunks), d.width));
    Sym first = loop_bind(function, "first", sym_div(sym_mul(d.block, d.plan.tiles), d.blocks));
    Sym end = sym_div(sym_mul(sym_plus(d.block, 1), d.plan.tiles), d.blocks);
    d.tiles = sym_is(d.blocks, 1) ? d.plan.tiles
                                  : loop_bind(function, "tiles", sym_max(sym_sub(end, first), sym_const(pool, 0)));
    d.chunk = loop_for(function, "chunk", sym_const(pool, d.plan.chunks));
    emit_full_tiles(&d, first);
    if (d.plan.short_rows)
        emit_short_tiles(&d);
    loop_end(function);
}
