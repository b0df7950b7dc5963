/* A thread group is the threads of a block that compute one row or column together: its reductions, then its
 * elements. */
#ifndef TENON_SCHEDULE_GPU_THREAD_GROUP_H
#define TENON_SCHEDULE_GPU_THREAD_GROUP_H

#include "loop/analysis.h"
#include "schedule/gpu/axes.h"

typedef struct ThreadGroup {
    Function *function;
    Scope *scope; /* binds what the members have in common */
    int size;
    int spacing;        /* between the thread numbers of its members: 1 along a row, and more down a column */
    Sym number, member; /* of the group in the block, and of the thread in the group */
    /* Two shared arrays, used alternately. One is free again once all threads have passed the other's barrier. */
    const Buffer *exchanges[2];
} ThreadGroup;

ThreadGroup thread_group_create(Function *function, const Scope *outer, int size, bool is_column);

/* The reductions in `meaning` that can be computed before it and have `least` terms or more, each after those that it
 * needs. A reduction of a reduction counts as one. */
ExprList thread_group_find_reductions(Expr meaning, int64_t least);
/* The axes of such a reduction, and its innermost term. */
Axes thread_group_reduced_axes(Expr reduction, Expr *term);

/* Gives every member the reduction, or share number `part` of `parts` of it. The whole block must take part. */
Expr thread_group_reduce(ThreadGroup *group, Expr reduction, Sym part, int64_t parts);
/* Computes the reductions that thread_group_find_reductions finds, and returns `meaning` in terms of their values. */
Expr thread_group_reduce_all(ThreadGroup *group, Expr meaning, int64_t least);
/* destination[offset] = meaning, all over `axes`. */
void thread_group_store(const ThreadGroup *group, const Axes *axes, const Buffer *destination, Sym offset,
                        Expr meaning);

#endif
