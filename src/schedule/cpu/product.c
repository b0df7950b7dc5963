/* A batch of matrix products with a fused epilogue:
 *
 *     in parallel, for each batch, block of rows and panel:
 *         for each chunk of the depth:
 *             for each tile of the block:
 *                 accumulate; after the last chunk, apply the epilogue and store
 */
#include "schedule/cpu/product.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "loop/lower.h"
#include "ops/constant.h"
#include "schedule/cpu/map.h"

enum { MAX_UNROLLED_EPILOGUE = 8 }; /* a costlier one runs in a loop, which keeps the code small */

typedef struct Generator {
    Kernel *kernel;
    const Product *product;
    const ProductPlan *plan;
    Function *function;
    int lanes;
    int64_t width; /* of a panel */
    Expr epilogue;
    const Buffer *panels, *partial;
    Scope *scope; /* binds the batch */
    Sym panel, block, chunk;
    Sym first_tile; /* of the block */
    int64_t sharers;
} Generator;

/* [right batch, panel, depth..., column in the panel], with zeros past the last column. */
static const Buffer *pack_right(Kernel *kernel, const Product *product, int64_t width) {
    Pool *pool = kernel->pool;
    Sym columns = product->column->extent;
    Tabulation table = {.dtype = DTYPE_F32};
    table.shape = (Shape){2, {product->right_batches, sym_ceil_div(columns, sym_const(pool, width))}};
    for (int axis = 0; axis < product->right_depth.rank; axis++)
        table.shape.dims[table.shape.rank++] = product->right_depth.dims[axis];
    table.shape.dims[table.shape.rank++] = sym_const(pool, width);
    table.index = index_variables(&table.shape);
    Sym column = sym_add(sym_times(table.index.at[1], width), table.index.at[table.shape.rank - 1]);
    Index source = product->locate_right(kernel, table.index.at[0], &table.index.at[2], column);
    bool is_constant = product->right->constant_depth > 0;
    Expr element =
        is_constant ? constant_read(pool, product->right, &source) : kernel_read(kernel, product->right, &source);
    table.element = expr_if(sym_lt(column, columns), element, expr_number(pool, DTYPE_F32, 0));
    return is_constant ? kernel_packed(kernel, &table) : schedule_temporary(kernel, &table, "pack");
}

static void finish_vector(const Generator *g, Sym row, Sym vector, Expr sum) {
    Sym column = sym_add(sym_times(g->panel, g->width), sym_times(vector, g->lanes));
    Scope *scope = scope_nest(g->scope);
    scope_bind(scope, g->product->row, row);
    scope_bind_lanes(scope, g->product->column, column, lanes_below(column, g->product->column->extent, g->lanes));
    scope_provide(scope, g->kernel->sum, sum);
    lower_store(scope, g->kernel->output, g->product->result.flat, g->epilogue);
}

static bool epilogue_is_light(const Generator *g) {
    return g->kernel->output->dtype == DTYPE_F32 && expr_cost(g->epilogue, NULL) <= MAX_UNROLLED_EPILOGUE &&
           expr_is_all_vectors(g->epilogue, g->product->column);
}

static void finish_tile(const Generator *g, const Tile *tile, Sym first_row) {
    Function *function = g->function;
    Pool *pool = function->pool;
    if (epilogue_is_light(g)) {
        for (int row = 0; row < tile->shape.rows; row++)
            for (int vector = 0; vector < tile->shape.vectors; vector++)
                finish_vector(g, sym_plus(first_row, row), sym_const(pool, vector), tile->sums[row][vector]);
        return;
    }
    const Buffer *sums = loop_local(function, DTYPE_F32, tile->shape.rows * g->width);
    tile_store(tile, sums, sym_const(pool, 0));
    Sym row = loop_for(function, "row", sym_const(pool, tile->shape.rows));
    for (int vector = 0; vector < tile->shape.vectors; vector++) {
        Sym offset = sym_plus(sym_times(row, g->width), (int64_t)vector * g->lanes);
        Expr sum = loop_define(function, expr_load_vector(sums, offset, g->lanes, NULL));
        finish_vector(g, sym_add(first_row, row), sym_const(pool, vector), sum);
    }
    loop_end(function);
}

static TileOperands locate_operands(const Generator *g, int rows, Sym first_row) {
    const Product *product = g->product;
    Pool *pool = g->function->pool;
    TileOperands operands = {.left = product->left, .depth = product->depth, .panel = g->panels};
    Sym chunk_offset = sym_const(pool, 0);
    if (g->plan->chunks > 1) {
        operands.depth.extents[0] = sym_over(operands.depth.extents[0], g->plan->chunks);
        chunk_offset = sym_mul(g->chunk, sym_mul(operands.depth.extents[0], operands.depth.strides[0]));
    }
    for (int row = 0; row < rows; row++) {
        Scope *scope = scope_nest(g->scope);
        scope_bind(scope, product->row, sym_plus(first_row, row));
        operands.row_offsets[row] = sym_add(scope_resolve(scope, product->left_offset), chunk_offset);
    }
    Sym panels = sym_ceil_div(product->column->extent, sym_const(pool, g->width));
    Sym panel = sym_add(sym_mul(scope_resolve(g->scope, product->right_batch), panels), g->panel);
    Sym chunk = sym_add(sym_times(panel, g->plan->chunks), g->chunk);
    operands.panel_offset = sym_mul(sym_times(chunk, g->width), depth_steps(pool, &operands.depth));
    return operands;
}

/* `slot` is the row at which the tile's partial sums are kept, counted from the start of the block. */
static void emit_tile(const Generator *g, int rows, Sym first_row, Sym slot) {
    Function *function = g->function;
    Pool *pool = function->pool;
    Tile tile = tile_create(function, (TileShape){rows, g->plan->tile.vectors}, g->lanes);
    TileOperands operands = locate_operands(g, rows, first_row);
    operands.sharers = g->sharers;
    operands.share = sym_over(slot, g->plan->tile.rows);
    if (g->plan->panel_major && g->plan->chunks == 1)
        operands.share = sym_add(operands.share, g->first_tile);
    if (g->plan->chunks == 1) {
        tile_accumulate(&tile, &operands);
        finish_tile(g, &tile, first_row);
        return;
    }
    Sym partial_offset = sym_times(slot, g->width);
    loop_if(function, expr_condition(sym_lt(sym_const(pool, 0), g->chunk)));
    tile_load(&tile, g->partial, partial_offset);
    loop_end(function);
    tile_accumulate(&tile, &operands);
    loop_if(function, expr_condition(sym_lt(g->chunk, sym_const(pool, g->plan->chunks - 1))));
    tile_store(&tile, g->partial, partial_offset);
    loop_else(function);
    finish_tile(g, &tile, first_row);
    loop_end(function);
}

/* A last tile that would overhang moves back and computes some rows again, so one tile's code serves all. It then
 * shares its block with the tile before it, lest two threads store the same element. */
static int64_t count_blocks(const ProductPlan *plan, int64_t rows) {
    int64_t tiles = int_ceil_div(rows, plan->tile.rows), blocks = int_ceil_div(tiles, plan->block_tiles);
    return rows % plan->tile.rows && blocks == tiles ? blocks - 1 : blocks;
}

static void emit_static_block(Generator *g, int64_t rows) {
    Function *function = g->function;
    int height = g->plan->tile.rows;
    int64_t tiles = int_ceil_div(rows, height), blocks = count_blocks(g->plan, rows);
    g->first_tile = loop_bind(function, "first", sym_over(sym_times(g->block, tiles), blocks));
    Sym end = sym_over(sym_times(sym_plus(g->block, 1), tiles), blocks);
    Sym step = loop_for(function, "tile",
                        tiles % blocks ? sym_sub(end, g->first_tile) : sym_const(function->pool, tiles / blocks));
    Sym tile = sym_variable("tile", sym_const(function->pool, tiles));
    loop_bind_symbol(function, tile, expr_index(sym_add(g->first_tile, step)));
    Sym first_row = sym_min(sym_times(tile, height), sym_const(function->pool, rows - height));
    emit_tile(g, height, rows % height ? loop_bind(function, "row", first_row) : first_row, sym_times(step, height));
    loop_end(function);
}

/* Rows that are left over go to ever lower tiles. */
static void emit_symbolic_block(const Generator *g) {
    Function *function = g->function;
    Pool *pool = function->pool;
    Sym block_rows = sym_const(pool, g->plan->block_tiles * g->plan->tile.rows), start = sym_mul(g->block, block_rows);
    Sym rows = sym_min(sym_sub(g->product->row->extent, start), block_rows);
    rows = loop_bind(function, "rows", sym_max(rows, sym_const(pool, 0)));
    Sym done = sym_const(pool, 0);
    for (int height = g->plan->tile.rows; height; height = height > 4 ? 3 : height > 1) {
        Sym count = loop_bind(function, "tiles", sym_over(sym_max(sym_sub(rows, done), sym_const(pool, 0)), height));
        Sym slot = sym_add(done, sym_times(loop_for(function, "tile", count), height));
        emit_tile(g, height, sym_add(start, slot), slot);
        loop_end(function);
        done = sym_add(done, sym_times(count, height));
    }
}

static int64_t count_sharers(const Product *product, const ProductPlan *plan) {
    if (!product->right->constant_depth)
        return 0;
    int64_t tiles = int_ceil_div(sym_typical(product->row->extent), plan->tile.rows);
    if (!sym_is_const(product->row->extent))
        return int_min(tiles, 4);
    return plan->panel_major && plan->chunks == 1 ? tiles : tiles / count_blocks(plan, product->row->extent->value);
}

void schedule_product(Kernel *kernel, const Product *product, const ProductPlan *plan) {
    Pool *pool = kernel->pool;
    Generator g = {.kernel = kernel, .product = product, .plan = plan, .lanes = kernel->target->lanes};
    g.width = (int64_t)plan->tile.vectors * g.lanes;
    g.panels = pack_right(kernel, product, g.width);
    g.epilogue = kernel_epilogue(kernel, &product->result, product->column);
    g.sharers = count_sharers(product, plan);

    Sym rows = product->row->extent, panels = sym_ceil_div(product->column->extent, sym_const(pool, g.width));
    Sym blocks = sym_is_const(rows) ? sym_const(pool, count_blocks(plan, rows->value))
                                    : sym_ceil_div(rows, sym_const(pool, plan->block_tiles * plan->tile.rows));
    Shape tasks = {3,
                   {product->batch->extent, plan->panel_major ? panels : blocks, plan->panel_major ? blocks : panels}};
    Sym flops = sym_times(sym_mul(shape_count(pool, &kernel->result->shape), depth_steps(pool, &product->depth)), 2);
    const char *algorithm = arena_format(pool->arena, "%s, tile %dx%d", product->name, plan->tile.rows, (int)g.width);
    Function *function = g.function = kernel_add_stage(kernel, shape_count(pool, &tasks), flops, algorithm);

    Index task = index_unflatten(function->task, &tasks);
    g.scope = scope_create(function, g.lanes);
    scope_bind(g.scope, product->batch, loop_bind(function, "batch", task.at[0]));
    g.panel = loop_bind(function, "panel", task.at[plan->panel_major ? 1 : 2]);
    g.block = loop_bind(function, "block", task.at[plan->panel_major ? 2 : 1]);
    if (plan->chunks > 1)
        g.partial = function_scratch(function, (plan->block_tiles + 1) * plan->tile.rows * g.width);
    g.chunk = loop_for(function, "chunk", sym_const(pool, plan->chunks));
    if (sym_is_const(rows))
        emit_static_block(&g, rows->value);
    else
        emit_symbolic_block(&g);
    loop_end(function);
}
