/* The passes over the graph IR, and the pipeline that orders them. */
#ifndef TENON_PASSES_PASSES_H
#define TENON_PASSES_PASSES_H

#include "ir/graph.h"

/* The stages that can be switched off, in the order in which they run: the passes, and last the schedules of the code
 * generator. A StageSet has a bit for each. */
typedef unsigned StageSet;

int stage_count(void);
const char *stage_name(int stage);
MUST_CHECK Status stage_find(Context *context, const char *name, int *stage);
/* Those that run at an optimisation level. */
StageSet stages_at_level(int level);
bool stages_have_schedules(StageSet stages);

/* Runs the passes among `stages`. `stop_after` is NULL, a pass's name, or "import" to run none; an
 * unknown name is an error that lists the known ones. Debug builds verify the graph after each pass. */
MUST_CHECK Status passes_run(Context *context, Graph *graph, StageSet stages, const char *stop_after);

/* Rounds the weights of matmuls and embeddings to 4 or 8 bits, and counts those layers. */
MUST_CHECK Status weights_quantize(Context *context, Graph *graph, int bits, int *count);

/* Why a matmul or convolution with a quantized operand does not run in integers; NULL if it has no such operand. */
const char *integers_obstacle(const Node *contraction);

#endif
