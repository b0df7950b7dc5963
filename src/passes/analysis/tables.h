/* Finds the constant tables that gathers need no plain copy of. */
#ifndef TENON_PASSES_ANALYSIS_TABLES_H
#define TENON_PASSES_ANALYSIS_TABLES_H

#include "passes/analysis/placement.h"

/* Sets `tied` and `is_decoded` in the placements. */
void tables_find(Context *context, const Graph *graph, Placement *placements);

#endif
