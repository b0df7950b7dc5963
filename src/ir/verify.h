/* Checks the invariants of a graph. */
#ifndef TENON_IR_VERIFY_H
#define TENON_IR_VERIFY_H

#include "ir/graph.h"

/* Fails with the code "invalid-ir" unless the links are consistent, every value is defined and every symbol bound
 * before its uses, and every node has the results that its type rule gives. */
MUST_CHECK Status graph_verify(Context *context, const Graph *graph);

/* Whether `inner` is `outer` or lies within it, and so can read its values. */
bool region_encloses(const Region *outer, const Region *inner);

#endif
