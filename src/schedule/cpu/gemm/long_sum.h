/* Sums of any length in a register tile.
 *
 * A float32 accumulator can lose 2^-24 of its total with each term, so a tile adds at most MAX_RUN_STEPS terms in a
 * run. Between runs its sums move to totals in memory, and the rounding error of that addition starts the next run. */
#ifndef TENON_SCHEDULE_CPU_GEMM_LONG_SUM_H
#define TENON_SCHEDULE_CPU_GEMM_LONG_SUM_H

#include "schedule/cpu/gemm/tile.h"

/* A run then loses under 8e-5 of its terms' magnitudes, and a plain sum of MAX_PLAIN_PARTS runs 2e-5 more. */
enum { MAX_RUN_STEPS = 1280, MAX_PLAIN_PARTS = 256 };

typedef struct LongSum {
    const Tile *tile;
    Sym is_long;          /* whether there is more than one run */
    const Buffer *totals; /* NULL if there never is */
} LongSum;

LongSum long_sum_begin(const Tile *tile, Sym steps);
/* Goes before each run, which starts at `step`. */
void long_sum_carry(const LongSum *sum, Sym step);
/* Leaves the whole sums in the tile. */
void long_sum_end(const LongSum *sum);

#endif
