/* The cost model of matrix products: picks the tile, and cuts the work into tasks that suit the caches. */
#include "schedule/cpu/product.h"

#include "base/integer.h"
#include "loop/analysis.h"

enum {
    TILE_OVERHEAD_CYCLES = 30,
    MIN_TASK_CYCLES = 8000,
    TASKS_PER_CORE = 4,
    MAX_BLOCK_TILES = 64,
    SYMBOLIC_BLOCK_ROWS = 128,
};

typedef struct Typical {
    int64_t batches, rows, columns, steps;
} Typical;

static bool rows_are_addressable(const ProductSizes *sizes, int rows) {
    return rows <= MAX_SCATTERED_ROWS || (sym_is_const(sizes->rows) && sizes->run % rows == 0);
}

static double tile_cycles(TileShape tile, int64_t steps) {
    return (double)steps * tile_step_cycles(tile) + tile.rows * tile.vectors + TILE_OVERHEAD_CYCLES;
}

static void choose_tile(const Target *target, const ProductSizes *sizes, const Typical *typical, ProductPlan *plan) {
    for (int vectors = 1; vectors <= MAX_TILE_VECTORS; vectors++) {
        for (int rows = 1; rows <= MAX_TILE_ROWS && rows <= sizes->rows->high; rows++) {
            TileShape tile = {rows, vectors};
            if (!tile_fits(target, tile) || !rows_are_addressable(sizes, rows))
                continue;
            double tiles =
                sym_is_const(sizes->rows) ? (double)int_ceil_div(typical->rows, rows) : (double)typical->rows / rows;
            double panels = (double)int_ceil_div(typical->columns, (int64_t)vectors * target->lanes);
            double cycles = (double)typical->batches * tiles * panels * tile_cycles(tile, typical->steps);
            if (!plan->tile.rows || cycles < plan->cycles) {
                plan->tile = tile;
                plan->cycles = cycles;
            }
        }
    }
}

/* The panel in use and the one being prefetched should together take under half of the second-level cache. */
static int64_t choose_chunks(const Target *target, const ProductSizes *sizes, int64_t panel_bytes) {
    if (!sizes->depth.count || !sym_is_const(sizes->depth.extents[0]))
        return 1;
    int64_t extent = sizes->depth.extents[0]->value, wanted = int_ceil_div(panel_bytes, target->l2_bytes / 4);
    for (int64_t chunks = int_min(wanted, extent); chunks <= 2 * wanted; chunks++)
        if (extent % chunks == 0)
            return chunks;
    return 1;
}

ProductPlan product_plan(const Target *target, const ProductSizes *sizes) {
    Typical typical = {sym_typical(sizes->batches), sym_typical(sizes->rows), sym_typical(sizes->columns),
                       sym_typical(depth_steps(sizes->rows->pool, &sizes->depth))};
    ProductPlan plan = {0};
    choose_tile(target, sizes, &typical, &plan);
    int64_t width = (int64_t)plan.tile.vectors * target->lanes, panels = int_ceil_div(typical.columns, width);
    int64_t tiles = int_ceil_div(typical.rows, plan.tile.rows);
    int64_t tile_bytes = plan.tile.rows * sizes->row_floats * 4, panel_bytes = typical.steps * width * 4;
    plan.chunks = tiles > 1 ? choose_chunks(target, sizes, panel_bytes) : 1;
    if (!sym_is_const(sizes->rows)) {
        plan.block_tiles = SYMBOLIC_BLOCK_ROWS / plan.tile.rows;
        return plan;
    }

    /* Threads split the larger operand between them, and each reads all of the smaller one. */
    plan.panel_major = panels * panel_bytes > tiles * tile_bytes;
    int64_t cached_tiles = plan.panel_major ? tiles : target->l2_bytes / 4 / tile_bytes;
    int64_t blocks = int_ceil_div(tiles, int_min(int_max(cached_tiles, 4), MAX_BLOCK_TILES));
    int64_t tasks = int_min((int64_t)(plan.cycles / MIN_TASK_CYCLES), (int64_t)TASKS_PER_CORE * target->cores);
    blocks = int_max(blocks, int_ceil_div(tasks, typical.batches * panels));
    if (tasks >= target->cores && (typical.batches * (plan.panel_major ? panels : 1) * blocks) % target->cores)
        blocks = int_round_up(blocks, target->cores);
    plan.block_tiles = int_ceil_div(tiles, blocks);
    return plan;
}
