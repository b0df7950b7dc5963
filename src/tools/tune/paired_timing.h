/* Paired timing: two builds of a model take turns on the same inputs, so that noise affects both alike. */
#ifndef TENON_TOOLS_TUNE_PAIRED_TIMING_H
#define TENON_TOOLS_TUNE_PAIRED_TIMING_H

#include "ir/graph.h"
#include "tenon/compiler.h"

typedef struct Build {
    const tenon_model *model;
    const int *groups; /* for each step, the group that its time counts for, or -1 */
} Build;

typedef struct BuildPair {
    Build untuned, candidate;
    const tenon_tensor *const *inputs;
    int threads, group_count;
    double seconds;   /* how long to keep timing once the minimum number of turns is done */
    double tolerance; /* of an output's relative L2 error */
} BuildPair;

/* A time is the sum of its steps' medians. The ratios are of the candidate's time to the untuned build's. */
typedef struct Score {
    double untuned_seconds; /* 0 for a group that did not run */
    double ratio;
    double upper_quartile; /* of the ratios of adjacent turns */
} Score;

typedef struct Outcome {
    bool agrees;                               /* on every output; if not, nothing was timed */
    double untuned_seconds, candidate_seconds; /* of a whole run */
    Score *groups;
} Outcome;

MUST_CHECK Status time_pair(Context *context, const BuildPair *pair, Outcome *outcome);

#endif
