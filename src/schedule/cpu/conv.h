/* What the schedules of convolution share. */
#ifndef TENON_SCHEDULE_CPU_CONV_H
#define TENON_SCHEDULE_CPU_CONV_H

#include "ops/ops.h"
#include "schedule/kernel.h"

typedef struct Conv {
    const Value *input, *weights;
    const Shape *shape; /* of the result */
    const Window *window;
    int64_t groups;
    int64_t group_inputs, group_outputs; /* channels */
    int64_t taps;
} Conv;

Conv conv_describe(const Node *node);
Sym conv_flops(const Conv *conv);
/* Whether strides or dilations leap over so much padding that a padded copy of the input would dwarf the work. */
bool conv_pads_vastly(const Node *node);

#endif
