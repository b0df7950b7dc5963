/* A crew is the threads of a block that share the reductions of one row or column, and then its elements. */
#ifndef TENON_SCHEDULE_GPU_THREAD_GROUP_H
#define TENON_SCHEDULE_GPU_THREAD_GROUP_H

#include "loop/analysis.h"
#include "schedule/gpu/axes.h"

typedef struct Crew {
    Function *function;
    Scope *scope; /* binds what the members have in common */
    int size;
    int spacing;        /* between the thread numbers of its members: 1 along a row, and more down a column */
    Sym number, member; /* of the crew in the block, and of the thread in the crew */
    /* Shared arrays that take turns. One is free again once all threads have passed the other's barrier. */
    const Buffer *meetings[2];
} Crew;

Crew crew_create(Function *function, const Scope *outer, int size, bool is_column);

/* The reductions in `meaning` that can be computed before it and have `least` terms or more, each after those that it
 * needs. A reduction of a reduction counts as one. */
ExprList crew_find_reductions(Expr meaning, int64_t least);
/* The axes of such a one, and its innermost term. */
Axes crew_reduced_axes(Expr reduction, Expr *term);

/* Gives every member the reduction, or share number `part` of `parts` of it. The whole block must take part. */
Expr crew_reduce(Crew *crew, Expr reduction, Sym part, int64_t parts);
/* Computes those of `reductions`, and returns `meaning` in terms of their values. */
Expr crew_reduce_all(Crew *crew, Expr meaning, int64_t least);
/* destination[offset] = meaning, all over `axes`. */
void crew_store(const Crew *crew, const Axes *axes, const Buffer *destination, Sym offset, Expr meaning);

#endif
