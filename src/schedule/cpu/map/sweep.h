/* The loop nest of ops that walk one axis in order. The tensor is seen as [rows, steps, width]: rows and blocks of
 * columns are independent, and so are parallel. */
#ifndef TENON_SCHEDULE_CPU_MAP_SWEEP_H
#define TENON_SCHEDULE_CPU_MAP_SWEEP_H

#include "loop/lower.h"
#include "schedule/kernel.h"

enum { SWEEP_COLUMNS = 1024 }; /* in a block */

typedef struct Sweep {
    Function *function;
    Scope *scope;
    int lanes;
    Sym row, width;
    Sym first, count; /* the block's columns */
    Sym column;       /* a variable for meanings, which counts within the block */
} Sweep;

/* Adds a stage, and opens its loop over rows. The steps are the `rank` axes of `shape` from `axis` on. */
Sweep sweep_open(Kernel *kernel, const Shape *shape, int axis, int rank, const char *algorithm);
/* Opens a loop over the block, and returns a scope in which `column` is bound. */
Scope *sweep_open_columns(const Sweep *sweep);
/* The current row and column of such a tensor, at `step`. */
Index sweep_index(const Sweep *sweep, const Shape *shape, int axis, int rank, Sym step);

#endif
