/* The register tile of a GEMM. */
#include "schedule/cpu/gemm/tile.h"

#include "base/integer.h"

#include <math.h>

bool tile_fits(const Target *target, const MicroKernel *micro, TileShape shape) {
    int64_t temporaries = int_max(micro->temporaries, target->has_fma ? 1 : 2); /* the broadcast, and any product */
    return (shape.rows + micro->per_vector) * shape.vectors + temporaries <= target->registers;
}

/* Two FMAs and two loads issue in a cycle. A multiply-add of several instructions has a constant to load, too.
 * bench/costs.py fits the same formula. */
double tile_cycles(const Target *target, const MicroKernel *micro, TileShape shape, int64_t steps) {
    const Costs *costs = target->costs;
    double sums = shape.rows * shape.vectors, loads = shape.rows + shape.vectors + (micro->cost - 1) * sums;
    double conversions = micro->panel == DTYPE_F16 || micro->panel == DTYPE_BF16 ? shape.vectors : 0;
    double step =
        fmax(fmax(sums * micro->cost + conversions, loads) / 2, fmax(costs->latency, costs->vector * shape.vectors));
    return (double)steps * (step + costs->per_row * shape.rows + costs->per_vector * shape.vectors) + sums +
           costs->tile;
}

Tile tile_create(Function *function, const MicroKernel *micro, TileShape shape, int lanes) {
    Tile tile = {.function = function, .shape = shape, .micro = micro, .lanes = lanes};
    loop_spill(function);
    Expr zero = expr_splat(expr_number(function->pool, micro->sum == DTYPE_I32 ? DTYPE_I32 : DTYPE_F32, 0), lanes);
    for (int row = 0; row < shape.rows; row++)
        for (int vector = 0; vector < shape.vectors; vector++)
            tile.sums[row][vector] = loop_define(function, zero);
    return tile;
}

int64_t tile_columns(const Tile *tile) {
    return (int64_t)tile->shape.vectors * micro_kernel_columns(tile->micro, tile->lanes);
}

static Sym place_in_block(const Tile *tile, int row, int vector) {
    return sym_const(tile->function->pool, (int64_t)(row * tile->shape.vectors + vector) * tile->lanes);
}

void tile_load(const Tile *tile, const Buffer *buffer, Sym offset) {
    const Buffer *block = loop_view(tile->function, buffer, offset);
    for (int row = 0; row < tile->shape.rows; row++)
        for (int vector = 0; vector < tile->shape.vectors; vector++)
            loop_assign(tile->function, tile->sums[row][vector],
                        expr_load_vector(block, place_in_block(tile, row, vector), tile->lanes, NULL));
}

void tile_store(const Tile *tile, const Buffer *buffer, Sym offset) {
    const Buffer *block = loop_view(tile->function, buffer, offset);
    for (int row = 0; row < tile->shape.rows; row++)
        for (int vector = 0; vector < tile->shape.vectors; vector++)
            loop_store(tile->function, block, place_in_block(tile, row, vector), tile->sums[row][vector], NULL);
}

void tile_add(const Tile *tile, const Buffer *buffer, Sym offset) {
    const Buffer *block = loop_view(tile->function, buffer, offset);
    for (int row = 0; row < tile->shape.rows; row++)
        for (int vector = 0; vector < tile->shape.vectors; vector++)
            loop_assign(tile->function, tile->sums[row][vector],
                        expr_add(tile->sums[row][vector],
                                 expr_load_vector(block, place_in_block(tile, row, vector), tile->lanes, NULL)));
}
