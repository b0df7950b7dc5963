/* The register tile of a GEMM: rows x vectors accumulators, each a named variable. */
#ifndef TENON_SCHEDULE_CPU_GEMM_TILE_H
#define TENON_SCHEDULE_CPU_GEMM_TILE_H

#include "schedule/cpu/gemm/micro_kernel.h"

enum { MAX_TILE_ROWS = 14, MAX_TILE_VECTORS = 8, MAX_SCATTERED_ROWS = 8, MAX_STREAMS = 3 };

typedef struct Tile {
    Function *function;
    TileShape shape;
    const MicroKernel *micro;
    int lanes;
    Expr sums[MAX_TILE_ROWS][MAX_TILE_VECTORS];
} Tile;

bool tile_fits(const Target *target, const MicroKernel *micro, TileShape shape);
/* The cost model: cycles to accumulate and store a tile, with the panel in L2. */
double tile_cycles(const Target *target, const MicroKernel *micro, TileShape shape, int64_t steps);

Tile tile_create(Function *function, const MicroKernel *micro, TileShape shape, int lanes); /* its sums are 0 */
int64_t tile_columns(const Tile *tile);
/* These move the sums from and to a dense rows x vectors block at `offset`. */
void tile_load(const Tile *tile, const Buffer *buffer, Sym offset);
void tile_store(const Tile *tile, const Buffer *buffer, Sym offset);
/* Adds such a block to the sums. */
void tile_add(const Tile *tile, const Buffer *buffer, Sym offset);

#endif
