/* Finds where flushing subnormal floats to zero would change a result visibly.
 *
 * A matmul or a convolution may flush them, since each costs x86 about 150 cycles. But the mode belongs to the
 * thread, so it would also apply to every op that is fused into that kernel. */
#ifndef TENON_PASSES_ANALYSIS_SUBNORMALS_H
#define TENON_PASSES_ANALYSIS_SUBNORMALS_H

#include "ir/graph.h"

typedef struct Subnormals Subnormals;

Subnormals *subnormals_analyze(Context *context, const Graph *graph);
/* Whether a subnormal in `value` could be told from zero, in an output or by an op such as a logarithm. It is true of
 * any value that was built after the analysis. */
bool subnormals_matter_in(const Subnormals *subnormals, const Value *value);
/* Whether `node` may run with subnormal operands and results taken as zero. */
bool subnormals_may_flush(const Subnormals *subnormals, const Node *node);

#endif
