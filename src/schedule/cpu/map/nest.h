/* The loop nest of a map, as the files that schedule maps see it. */
#ifndef TENON_SCHEDULE_CPU_MAP_NEST_H
#define TENON_SCHEDULE_CPU_MAP_NEST_H

#include "loop/lower.h"
#include "schedule/kernel.h"

/* A loop, in which the meaning's `variable` counts. */
typedef struct Axis {
    Sym variable, extent;
} Axis;

typedef struct Nest {
    Function *function;
    Expr element;
    const Buffer *destination;
    Sym offset;
    Axis axes[MAX_RANK];
    int axis_count;
    LIST(Sym) merged;                       /* variables whose loops have joined the next one; they stay 0 */
    int lanes;                              /* of the innermost loop */
    Sym begins[MAX_RANK], counts[MAX_RANK]; /* the task's part of each axis */
    const struct Nest *ahead; /* if set, its row is written next, and its operands' next rows are read after that */
} Nest;

/* The outermost scope of the nest's function. */
Scope *nest_scope(const Nest *nest, int lanes);
/* Schedules a nest that reads along one axis and writes along another. Returns the condition under which that runs,
 * which is 0 if it is no such nest. */
Sym schedule_transposing(Kernel *kernel, Nest *nest, const char *purpose);

#endif
