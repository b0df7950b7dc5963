/* Attention with an online softmax:
 *
 *     each block, for one batch, one tile of queries and one part of the keys:
 *         for each tile of those keys:
 *             multiply the queries by them, into a tile of scores
 *             raise each query's peak, and turn its scores into weights
 *             add the weights to its total and the weighted values to its outputs, after both decay to the new peak
 *         divide the outputs by the totals
 *
 * The keys are cut into several parts if the queries alone would leave the device idle, as they do in decoding, or if
 * there are so many that rounding errors would add up. A second stage then merges the parts in the same way.
 *
 * This is all but the body of the loop over the keys, which has two forms. */
#ifndef TENON_SCHEDULE_GPU_ATTENTION_ONLINE_H
#define TENON_SCHEDULE_GPU_ATTENTION_ONLINE_H

#include "schedule/gpu/attention/attention.h"

enum { MOST_PANELS = 2, MOST_ONLINE_BLOCKS = 4 };

typedef struct Online {
    const Attention *attention;
    Block block; /* of the outputs */
    int panels;  /* its tiles along the values' columns, which share one pass over the keys */
    Function *function;
    Sym parts, part, batch, tile, first_panel;
    Sym first_keys, end_keys; /* the block's tiles of keys */
    const Buffer *outputs[MOST_PANELS];
    const Buffer *statistics; /* shared */
} Online;

/* The ways to form one body, among which each variant has one. */
typedef struct OnlineForm {
    const Attention *attention;
    const char *name;
    Block blocks[MOST_ONLINE_BLOCKS];
    int count, panels;
    /* Writes the loop over the keys. It sets the outputs, and the statistics of each query. */
    void (*put_loop)(Online *online);
} OnlineForm;

void online_schedule(const OnlineForm *form);

/* The shared memory that the statistics take. */
int64_t online_shared_bytes(const Block *block);
/* Opens the loop, and returns the number of the tile of keys. */
Sym online_for_keys(const Online *online);
/* A finite first peak keeps minus infinity from being subtracted from itself. */
Expr online_first_peak(const Online *online);
/* What every weight is multiplied by. */
Expr online_weight_scale(const Online *online);
/* One thread does this for each query of the tile. */
void online_put_statistics(const Online *online, Sym row, Expr peak, Expr total);
/* The mixing of one tile of keys into one of the outputs. */
Work online_mixing(const Online *online, const Contraction *mixing, int panel, Sym keys);

#endif
