/* The outline of a model: its layers and values as the user knows them. It holds only until the first pass runs. */
#ifndef TENON_IR_OUTLINE_H
#define TENON_IR_OUTLINE_H

#include "ir/graph.h"

typedef struct NamedValue {
    const char *name;
    Value *value; /* NULL for an input that the import did not get as far as */
} NamedValue;

typedef LIST(NamedValue) NamedValues;

/* A layer outside any region. One that failed to import has no outputs. */
struct OutlineLayer {
    const Location *location;
    NamedValues inputs, outputs;
    Node *last; /* of the graph's body, once the layer was built; NULL if that was still empty */
};

/* Adds a layer, with no inputs or outputs yet, that ends where `body` does now. */
OutlineLayer *outline_add_layer(Context *context, const Region *body, const Location *location);
/* Makes the outline of a graph whose format names no values. Neighbouring nodes from one place make a layer, and a
 * value goes by the name of its output, or else of its layer. */
void outline_infer(Context *context, const Graph *graph);
/* The value with this name, and the index of the layer that yields it; NULL if there is none. `layer` may be NULL. */
Value *outline_find(const Context *context, const char *name, int *layer);
/* Makes the named value an output, unless it is one. A layer's name stands for its first output. */
MUST_CHECK Status outline_expose(Context *context, Graph *graph, const char *name);

#endif
