/* The register tile that every matrix product is made of: rows x vectors accumulators, each a named variable.
 *
 * A step broadcasts one element of each row of the left matrix against one row of a packed panel of the right one. A
 * panel is `vectors` wide, and its rows lie one after another in the order of the steps. */
#ifndef TENON_SCHEDULE_CPU_TILE_H
#define TENON_SCHEDULE_CPU_TILE_H

#include "loop/function.h"
#include "target/target.h"

enum { MAX_TILE_ROWS = 14, MAX_TILE_VECTORS = 8, MAX_SCATTERED_ROWS = 8, MAX_STREAMS = 3 };

/* What one core streams, for the cost model. */
enum { MEMORY_BYTES_PER_CYCLE = 8, CACHE_BYTES_PER_CYCLE = 16 };

/* What each 32-bit element of the operands holds. The value is how many numbers that is. */
typedef enum { PACKING_FLOAT = 1, PACKING_BFLOAT16 = 2, PACKING_BYTES = 4 } Packing;

typedef struct TileShape {
    int rows, vectors;
} TileShape;

typedef struct Tile {
    Function *function;
    TileShape shape;
    Packing packing;
    int lanes;
    Expr sums[MAX_TILE_ROWS][MAX_TILE_VECTORS];
} Tile;

/* The axes that a product sums over, outermost first, with their strides in the left matrix. */
typedef struct Depth {
    int count;
    Sym extents[MAX_RANK], strides[MAX_RANK];
    /* Where a run of bytes is no whole number of words, its last step moves back by this many, so as not to pass the
     * end. The bytes that it reads again meet weights of 0. */
    int overlap;
} Depth;

/* Memory that will be needed soon. It is prefetched while a tile accumulates, `stride` elements with each step. */
typedef struct Stream {
    const Buffer *buffer;
    Sym offset, stride;
} Stream;

typedef struct TileOperands {
    const Buffer *left;
    Sym row_offsets[MAX_TILE_ROWS];
    Depth depth;
    Sym begin, end; /* if set, only this part of the outermost of several axes can add anything but 0 */

    const Buffer *panel;
    Sym panel_offset;
    Stream streams[MAX_STREAMS];
    int stream_count;
} TileOperands;

/* Adds an axis, merging it with the one before if they are contiguous. */
void depth_add(Depth *depth, Sym extent, Sym stride);
Sym depth_steps(Pool *pool, const Depth *depth);

bool tile_fits(const Target *target, TileShape shape);
/* The cost model: cycles to accumulate and store a tile, with the panel in the second-level cache. */
double tile_cycles(TileShape shape, int64_t steps);

Tile tile_create(Function *function, TileShape shape, Packing packing, int lanes); /* its sums are 0 */
/* While `sharers` tiles use one panel, they prefetch the next, which follows it. This one takes part `share`. */
void tile_prefetch_panel(const Tile *tile, TileOperands *operands, Sym sharers, Sym share);
void tile_accumulate(const Tile *tile, const TileOperands *operands);
/* These move the sums from and to a dense rows x vectors block at `offset`. */
void tile_load(const Tile *tile, const Buffer *buffer, Sym offset);
void tile_store(const Tile *tile, const Buffer *buffer, Sym offset);
/* Adds such a block to the sums. */
void tile_add(const Tile *tile, const Buffer *buffer, Sym offset);

#endif
