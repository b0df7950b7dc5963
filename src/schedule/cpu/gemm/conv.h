/* What the schedules of convolution share. */
#ifndef TENON_SCHEDULE_CPU_GEMM_CONV_H
#define TENON_SCHEDULE_CPU_GEMM_CONV_H

#include "schedule/cpu/gemm/operand.h"

typedef struct Conv {
    const Value *input, *weights;
    const Shape *shape; /* of the result */
    const Window *window;
    const Value *fill; /* of the padding; NULL for 0 */
    int64_t groups;
    int64_t group_inputs, group_outputs; /* channels */
    int64_t taps;
} Conv;

Conv conv_describe(const Node *node);
Padding conv_padding(Kernel *kernel, const Conv *conv);
Sym conv_flops(const Conv *conv);
/* Whether strides or dilations skip so much padding that making a padded copy of the input would dominate the work. */
bool conv_is_mostly_padding(const Node *node);

#endif
