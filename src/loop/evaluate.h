/* The evaluator of expressions, for constant folding and for packing weights. It works a row at a time. */
#ifndef TENON_LOOP_EVALUATE_H
#define TENON_LOOP_EVALUATE_H

#include "loop/tabulation.h"

/* Writes elements [begin, end) of the row-major tensor to `out`. The shape and the extents of reductions are static,
 * `element` has no free symbol but the index, and each buffer that it loads has data. Returns the failure of a check
 * in a row that it touches, or NULL. It frees all that it allocates, and neither interns anything nor touches the
 * pool's arena, unless memory runs out. */
const Failure *tabulate(const Tabulation *table, int64_t begin, int64_t end, void *out);

#endif
