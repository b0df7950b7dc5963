/* A kernel's loops take a hundred times the memory of its nodes, and are needed only until they are printed. While a
 * ScratchPool is open, a pool allocates its Syms, Exprs and statements in a scratch arena, which can then be freed. */
#ifndef TENON_LOOP_SCRATCH_POOL_H
#define TENON_LOOP_SCRATCH_POOL_H

#include "loop/tabulation.h"

typedef struct ScratchPool {
    Pool *pool;
    int first_id; /* the id of the first node that was made while it was open */
    Map exprs;    /* the pool's own table, restored on closing */
    Map kept;     /* the copies made so far */
} ScratchPool;

/* Scratch pools do not nest. */
ScratchPool scratch_pool_open(Pool *pool, Arena *arena);
/* Later nodes are permanent again. The scratch nodes can be read and copied until their arena is freed. */
void scratch_pool_close(ScratchPool *scratch);

/* These make permanent copies, after closing; NULL gives NULL. They are not interned, so a later Sym of the same value
 * may have a different address. */
Sym scratch_pool_keep_sym(ScratchPool *scratch, Sym sym);
void scratch_pool_keep_table(ScratchPool *scratch, Tabulation *table);

#endif
