/* Follows a size back through the layers of a model to where it came from. */
#ifndef TENON_IMPORT_EXPLAIN_ORIGIN_H
#define TENON_IMPORT_EXPLAIN_ORIGIN_H

#include "ir/builder.h"
#include "ir/outline.h"

/* A value that the user's model has a name for. Those that an importer made inside a layer have none. */
typedef struct Known {
    const char *name;
    const OutlineLayer *layer; /* that yields it; NULL for an input or a weight */
} Known;

/* Maps each value of the outline to its Known. */
Map origin_index(const Context *context);

typedef LIST(const OutlineLayer *) Layers;

typedef struct Origin {
    const Known *known;    /* the earliest named value that has the size, or one that it follows from; may be NULL */
    ValueAxis at;          /* in that value */
    Layers moved, resized; /* the layers since then that gave it another axis or another size, latest first */
    /* If the layer of `known` made the size by merging axes: those that are not of size 1. */
    ValueAxis factors[MAX_RANK];
    int factor_count;
} Origin;

Origin origin_trace(const Map *index, ValueAxis size);

static inline Sym axis_size(ValueAxis at) {
    return at.value->shape.dims[at.axis];
}

#endif
