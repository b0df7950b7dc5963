/* Tells how a model came to fail at a layer: where the conflicting sizes came from, and the path from the input. */
#ifndef TENON_IMPORT_TRAIL_H
#define TENON_IMPORT_TRAIL_H

#include "import/import.h"
#include "import/origin.h"

/* Adds the trail to the builder's diagnostic. `failed` is the layer of the outline in which it failed. */
void trail_add(const Builder *builder, const ImportOptions *options, const Map *index, const OutlineLayer *failed);

#endif
