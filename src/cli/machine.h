/* The machine's limits, which a profile holds each step against. */
#ifndef TENON_CLI_MACHINE_H
#define TENON_CLI_MACHINE_H

#include "cli/job.h"

/* For each second, on all the threads together. */
typedef struct Limits {
    double flops, bfloat16_flops, bytes; /* the second is 0 if the model has no such step */
} Limits;

/* Takes about a tenth of a second. Arithmetic is in the model's instruction set, and reading is of as much memory as a
 * run goes through. */
Limits measure_limits(Job *job, const tenon_model *model, const tenon_context *context);
bool step_uses_bfloat16(const tenon_step *step);

#endif
