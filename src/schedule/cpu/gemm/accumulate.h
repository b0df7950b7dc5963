/* The loop that runs a micro-kernel over the depth of a GEMM. A panel is as wide as the tile, and its rows lie one
 * after another in the order of the steps. */
#ifndef TENON_SCHEDULE_CPU_GEMM_ACCUMULATE_H
#define TENON_SCHEDULE_CPU_GEMM_ACCUMULATE_H

#include "schedule/cpu/gemm/tile.h"

/* The axes that a GEMM sums over (its K), outermost first, with their strides in the left matrix. */
typedef struct Depth {
    int count;
    Sym extents[MAX_RANK], strides[MAX_RANK];
    /* If a run of bytes is not a whole number of words, its last step moves back by this many bytes to stay in bounds.
     * The bytes that it reads twice are multiplied by weights of 0. */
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

/* While `sharers` tiles use one panel, they prefetch the next, which follows it. This one takes part `share`. */
void tile_prefetch_panel(const Tile *tile, TileOperands *operands, Sym sharers, Sym share);
/* A vector that a primitive makes of the memory at buffer[offset]. */
Expr tile_read(const Tile *tile, const char *primitive, const Buffer *buffer, Sym offset);
void tile_accumulate(const Tile *tile, const TileOperands *operands);

#endif
