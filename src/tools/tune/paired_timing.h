/* A duel: two builds of one model take turns on the same inputs, so that the machine's noise falls on both alike. */
#ifndef TENON_TOOLS_TUNE_PAIRED_TIMING_H
#define TENON_TOOLS_TUNE_PAIRED_TIMING_H

#include "ir/graph.h"
#include "tenon/compiler.h"

typedef struct Build {
    const tenon_model *model;
    const int *groups; /* for each step, the group that its time counts for, or -1 */
} Build;

typedef struct Duel {
    Build untuned, rival;
    const tenon_tensor *const *inputs;
    int threads, group_count;
    double seconds;   /* to go on for, past the fewest turns that can decide anything */
    double tolerance; /* of an output's relative L2 error */
} Duel;

/* A time is the sum of its steps' medians. The ratios are of the rival's time to the untuned build's. */
typedef struct Score {
    double untuned_seconds; /* 0 for a group that did not run */
    double ratio;
    double cautious_ratio; /* three in four pairs of adjacent turns were at least this good */
} Score;

typedef struct Outcome {
    bool agrees;                           /* on every output; if not, nothing was timed */
    double untuned_seconds, rival_seconds; /* of a whole run */
    Score *groups;
} Outcome;

MUST_CHECK Status duel_run(Context *context, const Duel *duel, Outcome *outcome);

#endif
