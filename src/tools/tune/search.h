/* The search for faster choices, which a tuner takes a step at a time. */
#ifndef TENON_TOOLS_TUNE_SEARCH_H
#define TENON_TOOLS_TUNE_SEARCH_H

#include "driver/source.h"
#include "driver/tuning_records.h"
#include "tools/tune/paired_timing.h"

/* The kernels that share a key. */
typedef struct KernelGroup {
    Record *record;
    Choices candidates;
    bool is_idle; /* these inputs do not reach it */
} KernelGroup;

typedef enum { PHASE_SURVEY, PHASE_ROUNDS, PHASE_CHECK, PHASE_DONE } Phase;

struct tenon_tuner {
    const tenon_source *source;
    tenon_options options; /* its arena also holds the rest */
    const tenon_tensor **inputs;
    int threads;
    bool rounds_operands;
    Records *records;
    LIST(KernelGroup) groups;
    Build untuned;
    Phase phase;
    int rounds, checks;
    double budget, start;
    double untuned_seconds, tuned_seconds;
};

/* Does the work of the current phase, or one round of it, and saves the records. */
MUST_CHECK Status search_step(Context *context, tenon_tuner *tuner);
int group_untried(const KernelGroup *group);
/* The rounds that it would take to try every candidate. */
int search_rounds_left(const tenon_tuner *tuner);

#endif
