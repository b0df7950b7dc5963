/* The passes over the graph IR, and the pipeline that orders them. */
#ifndef TENON_PASSES_PASSES_H
#define TENON_PASSES_PASSES_H

#include "ir/graph.h"

/* Runs the passes of optimisation level 0 to 3. `stop_after` is NULL, a pass's name, or "import" to run none; an
 * unknown name is an error that lists the known ones. Debug builds verify the graph after each pass. */
MUST_CHECK Status passes_run(Context *context, Graph *graph, int level, const char *stop_after);

/* Decides which values are stored, by setting Node.fused. It runs last, from level 1 on. */
MUST_CHECK Status pass_fuse(Context *context, Graph *graph);

#endif
