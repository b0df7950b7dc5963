/* Explains why a layer failed: where the conflicting sizes came from, and the path to it from the input. */
#ifndef TENON_IMPORT_EXPLAIN_TRACE_H
#define TENON_IMPORT_EXPLAIN_TRACE_H

#include "import/explain/origin.h"
#include "import/import.h"

/* Adds the trace to the builder's diagnostic. `failed` is the layer of the outline in which it failed. */
void trace_add(const Builder *builder, const ImportOptions *options, const Map *index, const OutlineLayer *failed);

#endif
