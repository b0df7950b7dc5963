/* The cost model of direct GEMMs, and how they are cut into tasks that suit the caches. */
#include "schedule/cpu/direct.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "schedule/cpu/long_sum.h"

#include <math.h>

enum {
    MIN_TASK_CYCLES = 8000,
    TASKS_PER_CORE = 4,
    MAX_BLOCK_TILES = 64,
    SYMBOLIC_BLOCK_ROWS = 128,
    ROUNDING_CYCLES = 3, /* for each vector of the left matrix that becomes bfloat16 */
};

static int64_t count_steps(const GemmSizes *sizes, Packing packing) {
    return sizes->taps * int_ceil_div(sym_typical(sizes->channels), packing);
}

/* Each row that is not at a fixed distance from the first takes a register for its address. */
static bool is_usable(const GemmSizes *sizes, TileShape tile) {
    return tile.rows <= sizes->rows->high &&
           (tile.rows <= MAX_SCATTERED_ROWS || (sym_is_const(sizes->rows) && sizes->run % tile.rows == 0));
}

static bool can_pair(const Target *target, const GemmSizes *sizes) {
    return target->uses_bfloat16 && sizes->has_weights && sym_is(sizes->batches, 1) && sizes->channels->value % 2 == 0;
}

double direct_cycles(const Target *target, const GemmSizes *sizes, TileShape tile, Packing packing) {
    bool paired = packing == PACKING_BFLOAT16;
    /* Without VNNI, each vector of the panel is widened into two, and so is each row. */
    bool spills =
        packing == PACKING_BYTES && !target->has_vnni && (tile.rows + 2) * tile.vectors + 4 > target->registers;
    if (!is_usable(sizes, tile) || spills || (paired && !can_pair(target, sizes)))
        return INFINITY;
    int64_t rows = sym_typical(sizes->rows), steps = count_steps(sizes, packing);
    double tiles = sym_is_const(sizes->rows) ? (double)int_ceil_div(rows, tile.rows) : (double)rows / tile.rows;
    double panels = (double)int_ceil_div(sym_typical(sizes->columns), (int64_t)tile.vectors * target->lanes);
    double computing = tiles * panels * tile_cycles(tile, steps);
    double streaming = panels * (double)steps * tile.vectors * target->lanes * 4 / MEMORY_BYTES_PER_CYCLE;
    double rounding =
        paired ? (double)rows * (double)int_round_up(sizes->row_floats, INT64_C(2) * target->lanes) / target->lanes : 0;
    return (double)sym_typical(sizes->batches) *
           (computing + 0.9 * fmax(streaming - computing, 0) + rounding * ROUNDING_CYCLES);
}

/* The panel in use and the one being prefetched should together take under half of L2. */
static int64_t choose_chunks(const Target *target, const Depth *depth, int64_t panel_bytes) {
    if (!depth->count || !sym_is_const(depth->extents[0]))
        return 1;
    int64_t extent = depth->extents[0]->value, wanted = int_ceil_div(panel_bytes, target->l2_bytes / 4);
    int64_t fewest = int_min(int_min(wanted, extent), MAX_PLAIN_PARTS / 2), most = int_min(2 * wanted, MAX_PLAIN_PARTS);
    for (int64_t chunks = fewest; chunks <= most; chunks++)
        if (extent % chunks == 0)
            return chunks;
    return 1;
}

DirectPlan direct_plan(const Target *target, const Gemm *gemm, TileShape tile, Packing packing) {
    const GemmSizes *sizes = &gemm->sizes;
    int64_t width = (int64_t)tile.vectors * target->lanes, panels = int_ceil_div(sym_typical(sizes->columns), width);
    int64_t tiles = int_ceil_div(sym_typical(sizes->rows), tile.rows), batches = sym_typical(sizes->batches);
    int64_t tile_bytes = tile.rows * sizes->row_floats * (4 / packing),
            panel_bytes = count_steps(sizes, packing) * width * 4;
    DirectPlan plan = {.tile = tile,
                       .chunks = tiles > 1 && packing != PACKING_BYTES && !gemm->weight_only.bits
                                     ? choose_chunks(target, &gemm->depth, panel_bytes)
                                     : 1};
    /* Threads split the larger operand between them, and each reads all of the smaller one. */
    plan.order = sym_is_const(sizes->rows) && panels * panel_bytes > tiles * tile_bytes ? BY_PANEL : BY_BLOCK;
    if (plan.order == BY_BLOCK && plan.chunks == 1 && sym_is_const(sizes->columns) &&
        panels * panel_bytes <= target->l2_bytes / 4)
        plan.order = BY_ROW;
    if (!sym_is_const(sizes->rows)) {
        double row_cycles = (double)panels * tile_cycles(tile, count_steps(sizes, packing));
        plan.block_tiles =
            plan.order == BY_ROW ? (int64_t)(MIN_TASK_CYCLES / row_cycles) + 2 : SYMBOLIC_BLOCK_ROWS / tile.rows;
        return plan;
    }
    int64_t cached_tiles = plan.order == BY_PANEL ? tiles : target->l2_bytes / 4 / tile_bytes;
    int64_t blocks = int_ceil_div(tiles, int_min(int_max(cached_tiles, 4), MAX_BLOCK_TILES));
    double worthwhile = direct_cycles(target, sizes, tile, packing) / MIN_TASK_CYCLES;
    int64_t tasks = (int64_t)fmin(worthwhile, TASKS_PER_CORE * target->cores);
    blocks = int_max(blocks, int_ceil_div(tasks, batches * (plan.order == BY_ROW ? 1 : panels)));
    if (tasks >= target->cores && (batches * (plan.order == BY_PANEL ? panels : 1) * blocks) % target->cores)
        blocks = int_round_up(blocks, target->cores);
    plan.block_tiles = int_ceil_div(tiles, blocks);
    return plan;
}
