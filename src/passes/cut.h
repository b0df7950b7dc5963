/* Cuts a graph that has just been imported down to some of its layers. */
#ifndef TENON_PASSES_CUT_H
#define TENON_PASSES_CUT_H

#include "ir/outline.h"

/* The layers `first` to `last` of the outline. Their values that later layers read become the outputs, so a cut that
 * holds every layer is the whole model. The values that they read from earlier layers become inputs where possible, and
 * are otherwise still computed. */
typedef struct Cut {
    int first, last;
    bool exposes_all; /* instead of cutting, it makes an output of every named value but the weights */
} Cut;

MUST_CHECK Status graph_cut(Context *context, Graph *graph, const Cut *cut);

#endif
