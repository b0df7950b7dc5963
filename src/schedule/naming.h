/* Names the algorithm of a kernel that has reductions, for profiles and reports. The name does not affect its code. */
#ifndef TENON_SCHEDULE_NAMING_H
#define TENON_SCHEDULE_NAMING_H

#include "ir/graph.h"

/* For the kernel that computes `value` and all that is fused into it: "layer norm" or the like if it is a whole
 * normalization, "group norm (mean)" if it is one of several kernels that make one, and otherwise "reduction". */
const char *name_reduction(Arena *arena, const Value *value);

#endif
