/* Whether all of a program's memory is known before it runs, and how much that is. */
#ifndef TENON_ARTIFACT_EMIT_FIXED_H
#define TENON_ARTIFACT_EMIT_FIXED_H

#include "codegen/program.h"
#include "runtime/standalone/linked.h"

typedef struct FixedPlan {
    const char *obstacle; /* why it is not known, in the user's terms; NULL if it is */
    FixedLayout layout;
    bool is_random;
} FixedPlan;

FixedPlan fixed_plan(const Program *program);

#endif
