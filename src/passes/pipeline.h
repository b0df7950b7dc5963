/* The passes that passes.c orders. Each keeps the graph's inputs, outputs and guards, and leaves no dead code. */
#ifndef TENON_PASSES_PIPELINE_H
#define TENON_PASSES_PIPELINE_H

#include "ir/graph.h"

MUST_CHECK Status pass_dead_code(Context *context, Graph *graph);
MUST_CHECK Status pass_hoist(Context *context, Graph *graph);
MUST_CHECK Status pass_cse(Context *context, Graph *graph);
MUST_CHECK Status pass_simplify(Context *context, Graph *graph);
MUST_CHECK Status pass_layout(Context *context, Graph *graph);
MUST_CHECK Status pass_integers(Context *context, Graph *graph);
MUST_CHECK Status pass_reassociate(Context *context, Graph *graph);
MUST_CHECK Status pass_fold_scales(Context *context, Graph *graph);
MUST_CHECK Status pass_clean_up(Context *context, Graph *graph);
/* Decides which values are stored, by setting Node.fused. It runs last, from -O1 on. */
MUST_CHECK Status pass_fuse(Context *context, Graph *graph);

#endif
