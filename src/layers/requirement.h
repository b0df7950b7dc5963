/* Requirements: conditions on the inputs' sizes that an exported graph needs in order to match the original model.
 * Each is a guard, which `tenon check` distinguishes from the guards that operators need. */
#ifndef TENON_LAYERS_REQUIREMENT_H
#define TENON_LAYERS_REQUIREMENT_H

#include "layers/checks.h"

typedef struct Requirement {
    Sym holds;
    const char *condition; /* as Python: "x.shape[1] >= 2" */
    const char *found;     /* the sizes that it tests: "x is 2x1x4" */
    const char *remedy;
} Requirement;

bool requirement_add(Builder *builder, const Requirement *requirement);
/* The condition of a node that requirement_add made, or else NULL. */
const char *requirement_condition(Arena *arena, const Node *node);

#endif
