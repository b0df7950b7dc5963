/* The best way to compute a contraction depends on its real sizes. Where those are dynamic, a few ways are compiled,
 * and the host program picks one at each launch. */
#ifndef TENON_SCHEDULE_GPU_GEMM_VARIANTS_H
#define TENON_SCHEDULE_GPU_GEMM_VARIANTS_H

#include "schedule/contraction.h"

/* A contraction's sizes in one run. */
typedef struct Extents {
    double batches, sizes[SIDES], terms;
} Extents;

Extents extents_typical(const Contraction *contraction);

/* Numbered ways to compute it. One that cannot be used at some sizes takes infinite cycles there. */
typedef struct Candidates {
    const void *user;
    int count;
    double (*cycles)(const void *user, int number, const Extents *extents);
} Candidates;

int candidates_best(const Candidates *candidates, const Extents *extents);

typedef struct Variant {
    int candidate;
    Sym condition; /* exactly one holds in each run */
} Variant;

enum { MAX_VARIANTS = 7 };

typedef struct Variants {
    Variant at[MAX_VARIANTS];
    int count;
} Variants;

/* The first is the best at typical sizes. The others are for smaller and larger ones, where they gain enough. */
Variants variants_choose(const Contraction *contraction, const Candidates *candidates);

#endif
