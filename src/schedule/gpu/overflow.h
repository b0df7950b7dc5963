/* Under --precision float16, a float32 activation that float16 cannot hold stops the run. It would otherwise become an
 * infinity, and then a NaN or, behind a ReLU or a softmax, a plausible wrong number. */
#ifndef TENON_SCHEDULE_GPU_OVERFLOW_H
#define TENON_SCHEDULE_GPU_OVERFLOW_H

#include "schedule/kernel.h"

/* The element of a value of type `own`, with a check if it is to be rounded to `format` and could overflow. */
Expr overflow_check(const Kernel *kernel, Expr element, DType own, DType format);
/* The same for an element that is to be stored in `destination`. Only the kernel's output can be narrower than it. */
Expr overflow_check_stored(const Kernel *kernel, Expr element, const Buffer *destination);

#endif
