/* The cost model of direct GEMMs, and how they are cut into tasks that suit the caches. */
#include "schedule/cpu/gemm/direct.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "schedule/cpu/gemm/long_sum.h"
#include "schedule/cpu/gemm/weight_only.h"

#include <math.h>

enum {
    MIN_TASK_CYCLES = 8000,
    TASKS_PER_THREAD = 4,
    MIN_BLOCK_TILES = 6,
    MIN_DEQUANTIZING_TILES = 24,
    MAX_BLOCK_TILES = 64,
    PLANNED_SIZE = 48,   /* a dynamic size counts as at least this, so that the tile also suits large ones */
    SHORT_ROWS = 4,      /* in the tiles that take a matmul's last rows */
    ROUNDING_CYCLES = 3, /* for each vector of the left matrix that becomes bfloat16 */
};

/* For each vector of quantized weights that becomes floats, or only bytes. */
#define DEQUANTIZING_CYCLES 1.0
#define UNPACKING_CYCLES 0.2

static int64_t count_steps(const Contraction *contraction, const MicroKernel *micro) {
    return contraction->taps * int_ceil_div(sym_planned(contraction->channels, PLANNED_SIZE), micro->terms);
}

static int64_t count_columns(const Target *target, const MicroKernel *micro, TileShape tile) {
    return (int64_t)tile.vectors * micro_kernel_columns(micro, target->lanes);
}

static int64_t count_panel_bytes(const Gemm *gemm, const MicroKernel *micro, int64_t columns) {
    return columns * (micro->panel ? dtype_bytes(micro->panel, count_steps(&gemm->contraction, micro))
                                   : weight_only_column_bytes(gemm));
}

/* Whether there are no rows or else enough for a tile, as when only a convolution's batch is dynamic. */
static bool always_fills(Sym rows, int height) {
    return rows->low >= height || sym_is(sym_mod(rows, sym_const(rows->pool, height)), 0) ||
           (rows->kind == SYM_SUM && !rows->value && rows->term_count == 1 && rows->terms[0].coefficient >= height);
}

/* With a single tile of rows, nothing would share the floats. */
static bool dequantizes_panels(const Gemm *gemm, const MicroKernel *micro, TileShape tile) {
    return !micro->panel && micro->left != OPERAND_BLOCKS && gemm->contraction.rows->high > tile.rows &&
           !gemm->contraction.expert;
}

/* Each row that is not at a fixed distance from the first takes a register for its address. */
static bool is_usable(const Gemm *gemm, TileShape tile) {
    const Contraction *contraction = &gemm->contraction;
    return tile.rows <= contraction->rows->high &&
           (tile.rows <= MAX_SCATTERED_ROWS ||
            (sym_is_const(contraction->channels) && gemm->even_rows % tile.rows == 0));
}

double direct_cycles(const Target *target, const Gemm *gemm, const MicroKernel *micro, TileShape tile) {
    const Contraction *contraction = &gemm->contraction;
    if (!is_usable(gemm, tile) || (contraction->pooling && tile.rows != contraction->members))
        return INFINITY;
    int64_t rows = sym_planned(contraction->rows, PLANNED_SIZE), steps = count_steps(contraction, micro);
    int64_t width = count_columns(target, micro, tile);
    double tiles = always_fills(contraction->rows, tile.rows) ? (double)int_ceil_div(rows, tile.rows)
                                                              : (double)rows / tile.rows + 0.5;
    double panels = (double)int_ceil_div(sym_planned(contraction->columns, PLANNED_SIZE), width);
    double computing = tiles * panels * tile_cycles(target, micro, tile, steps);
    if (!micro->panel) {
        double unpackings = panels * (dequantizes_panels(gemm, micro, tile) ? 1 : tiles);
        computing += unpackings * (double)steps * tile.vectors *
                     (micro->left == OPERAND_BLOCKS ? UNPACKING_CYCLES : DEQUANTIZING_CYCLES);
    }
    double streaming = panels * (double)count_panel_bytes(gemm, micro, width) / target->costs->memory;
    double rounding = micro->left == OPERAND_PAIRED
                          ? (double)rows * (double)int_round_up(gemm->row_floats, INT64_C(2) * target->lanes)
                          : 0;
    return (double)sym_typical(contraction->batches) *
           (computing + 0.9 * fmax(streaming - computing, 0) + rounding / target->lanes * ROUNDING_CYCLES);
}

/* The panel in use and the one being prefetched should together take a quarter of L2. A chunk is whole `units`. */
static int64_t choose_chunks(const Target *target, const Depth *depth, int64_t panel_bytes, int64_t unit) {
    if (!depth->count || !sym_is_const(depth->extents[0]))
        return 1;
    int64_t extent = depth->extents[0]->value / unit, wanted = int_ceil_div(panel_bytes, target->l2_bytes / 8);
    int64_t fewest = int_min(int_min(wanted, extent), MAX_PLAIN_PARTS / 2), most = int_min(2 * wanted, MAX_PLAIN_PARTS);
    for (int64_t chunks = fewest; chunks <= most; chunks++)
        if (extent % chunks == 0)
            return chunks;
    return 1;
}

/* A last tile that would overhang moves back and computes some rows again, so that one tile's code serves all. Short
 * tiles take what cannot be done that way, and a matmul's last rows if there are few. A convolution's rows are seldom
 * few, and its epilogue is not worth repeating a third time. */
static void cover_rows(DirectPlan *plan, const Gemm *gemm, int height) {
    const Contraction *contraction = &gemm->contraction;
    Sym rows = contraction->rows, tile = sym_const(rows->pool, height);
    plan->tiles = sym_ceil_div(rows, tile);
    if (height == 1 || always_fills(rows, height))
        return;
    plan->short_rows =
        contraction->node->op == &op_matmul && !contraction->expert ? (int)int_min(height, SHORT_ROWS) : 1;
    Sym tiles = sym_over(sym_plus(rows, height - 1 - (plan->short_rows < height ? plan->short_rows : 1)), height);
    plan->tiles = sym_mul(sym_le(tile, rows), tiles);
}

DirectPlan direct_plan(const Target *target, const Gemm *gemm, const MicroKernel *micro, TileShape tile) {
    const Contraction *contraction = &gemm->contraction;
    Pool *pool = contraction->rows->pool;
    DirectPlan plan = {.chunks = 1, .dequantizes = dequantizes_panels(gemm, micro, tile)};
    cover_rows(&plan, gemm, tile.rows);
    int64_t width = count_columns(target, micro, tile), steps = count_steps(contraction, micro);
    int64_t tile_bytes = tile.rows * gemm->row_floats * int_max(dtype_bits(micro->type), 32) / 8 / micro->terms;
    int64_t panel_bytes = plan.dequantizes ? steps * width * 4 : count_panel_bytes(gemm, micro, width);
    if (plan.tiles->high > 1 && micro->sum == DTYPE_F32 && (micro->panel || plan.dequantizes))
        plan.chunks = choose_chunks(target, &gemm->depth, panel_bytes, micro->panel ? 1 : gemm->weight_only.block);

    /* Threads split the larger operand between them, and each reads all of the smaller one. */
    Sym panels = sym_ceil_div(contraction->columns, sym_const(pool, width));
    int64_t right_bytes = sym_typical(panels) * panel_bytes, right_tiles = right_bytes / tile_bytes;
    plan.has_all_panels = sym_is_const(panels) && right_bytes <= target->l2_bytes / 4 && plan.chunks == 1 &&
                          !plan.dequantizes && !contraction->expert && sym_typical(plan.tiles) >= right_tiles;
    /* A block's rows stay in L2 while the panels pass. */
    int64_t least = plan.dequantizes ? MIN_DEQUANTIZING_TILES : MIN_BLOCK_TILES;
    int64_t cached = target->l2_bytes / (plan.has_all_panels ? 4 : 2) / tile_bytes;
    plan.block_tiles = int_min(int_min(int_max(cached, least), MAX_BLOCK_TILES), int_max(plan.tiles->high, 1));
    plan.shares_panel =
        sym_lt(plan.tiles, sym_const(pool, plan.has_all_panels ? 0 : int_min(right_tiles, plan.block_tiles + 1)));

    /* A tile that has moved back shares a block with the one before it, so two threads never store one element. */
    Sym all_tiles = sym_mul(sym_mul(contraction->batches, panels), plan.tiles);
    plan.blocks = (Split){
        .least = sym_ceil_div(plan.tiles, sym_const(pool, plan.block_tiles)),
        .most = sym_over(contraction->rows, tile.rows),
        .others = plan.has_all_panels ? contraction->batches : sym_mul(contraction->batches, panels),
        .worth = sym_over(sym_times(all_tiles, (int64_t)tile_cycles(target, micro, tile, steps)), MIN_TASK_CYCLES),
        .per_thread = TASKS_PER_THREAD,
    };
    return plan;
}
