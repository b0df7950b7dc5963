/* What `tenon bench` measured, and the two ways to print it. */
#ifndef TENON_CLI_REPORT_TIMING_H
#define TENON_CLI_REPORT_TIMING_H

#include "cli/formats/arrays.h"

/* The machine's peak compute and memory bandwidth, per second, on all the threads together. */
typedef struct Roofline {
    double flops, bfloat16_flops, bytes; /* bfloat16_flops is 0 if no step uses that type */
} Roofline;

/* Averages for one run of the model. */
typedef struct StepTiming {
    const tenon_step *step;
    double seconds, calls, tasks, flops, bytes;
    double roofline_seconds; /* the time at the roofline; 0 if its shapes are dynamic */
    const char *bound;       /* "compute", "memory" or NULL */
} StepTiming;

typedef struct Timing {
    const char *path;
    const tenon_model *model;
    const char *device; /* NULL for the CPU */
    NamedArrays inputs;
    int threads, runs;
    size_t memory_bytes;
    double least, median, mean, most; /* seconds */
    StepTiming *steps;                /* NULL without --profile */
    int step_count;
    Roofline roofline;
} Timing;

void print_timing(Job *job, const Timing *timing);
tenon_status print_timing_json(Job *job, const Timing *timing);

#endif
