/* The state of one ONNX import, and the walk that translates a graph's nodes. */
#ifndef TENON_IMPORT_ONNX_IMPORTER_H
#define TENON_IMPORT_ONNX_IMPORTER_H

#include "import/onnx/tensor.h"

typedef struct Importer {
    Builder builder;
    OnnxModel model;
    ExternalData external;
    ImportNeeds *needs;
    const TrialEdit *edit; /* or NULL */
    Map operators;         /* name -> its rows that apply to this model; see operators.c */
    bool ranks_differ;     /* the failure is from an If whose branches end with different ranks; see control.c */
    int forks;             /* how often the rest of a graph was copied into the branches of an If */
} Importer;

/* The names that one graph defines. */
typedef struct Scope {
    struct Scope *parent;
    Region *region;
    Map values;
    Map initializers; /* they become values when first read, so that unused ones cost nothing */
} Scope;

/* A place in a graph. */
typedef struct Position {
    const OnnxGraph *graph;
    int next; /* the index of a node */
    Scope *scope;
    /* Where to continue when the graph ends, or NULL. The graph's outputs become those of the node before that
     * position. */
    const struct Position *after;
    const ValueList *carried; /* of a loop's body: each output that has a value here must keep its rank; or NULL */
} Position;

typedef struct Walk {
    Position at;
    bool done;
    ValueList results; /* once it is done: the outputs of the graph in which it ended */
} Walk;

/* The start of `graph`, with a new scope in the builder's region. */
Position onnx_graph_start(Importer *importer, const OnnxGraph *graph, Scope *parent);
/* Translates nodes until the walk is done. */
MUST_CHECK Status onnx_walk(Importer *importer, Walk *walk);

#endif
