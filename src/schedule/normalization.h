/* Recognises softmax and the norms in the core ops that they were decomposed into, by structure alone. */
#ifndef TENON_SCHEDULE_NORMALIZATION_H
#define TENON_SCHEDULE_NORMALIZATION_H

#include "ir/graph.h"

/* How many nodes of a region, at most, are searched for what follows from a value. */
enum { NORMALIZATION_REACH = 64 };

/* One of a normalization's reductions, and what it finds: "mean", "variance", "max" and so on. */
typedef struct Statistic {
    const Node *reduce;
    const char *role;
} Statistic;

typedef struct Normalization {
    const char *name;
    Statistic statistics[2];
    int count;
} Normalization;

/* Whether the result of `node` is a normalized tensor, perhaps times constants. It ignores which values are fused. */
bool normalization_match(const Node *node, Normalization *found);

#endif
