/* The outline of a model: its layers and values as the user knows them. It holds only until the first pass runs. */
#ifndef TENON_IR_OUTLINE_H
#define TENON_IR_OUTLINE_H

#include "ir/graph.h"

typedef struct NamedValue {
    const char *name;
    Value *value; /* NULL for an input that the import did not get as far as */
} NamedValue;

typedef LIST(NamedValue) NamedValues;

/* An attribute as the model file states it, in words for the user. */
typedef struct SourceAttribute {
    const char *name, *text;
} SourceAttribute;

typedef LIST(SourceAttribute) SourceAttributes;

/* A layer outside any region. One that failed to import has no outputs. */
struct OutlineLayer {
    const Location *location;
    NamedValues inputs, outputs;
    Node *last; /* of the graph's body, once the layer was built; NULL if that was still empty */
    /* The importer's own node, and a function that lists its attributes. Only a report calls it, so other imports
     * format nothing. Both are NULL if the format has no attributes of its own. */
    const void *source;
    SourceAttributes (*list_attributes)(Arena *arena, const void *source);
    /* The same for the path of its module, such as "layer1.0.conv1", where the layer's name does not hold that. The
     * function and its result may each be NULL. */
    const char *(*find_module)(Arena *arena, const void *source);
};

/* For list_attributes: "[1, 2, 3]", or the start of a long list and its length. `item` formats one element. */
const char *outline_list_text(Arena *arena, const void *list, int count,
                              const char *(*item)(Arena *arena, const void *list, int index));
/* For list_attributes: with no more digits than it takes to identify the float32 or float64. */
const char *outline_float_text(Arena *arena, double number, DType dtype);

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
