/* The graph IR: typed SSA values, and nodes in regions. A region's nodes run in order and may read outer values. */
#ifndef TENON_IR_GRAPH_H
#define TENON_IR_GRAPH_H

#include "base/status.h"
#include "ir/kind.h"

typedef struct Node Node;
typedef struct OpDef OpDef;
typedef struct Region Region;

/* No loop gets this far, so it stands for no limit. */
#define MAX_TRIPS (INT64_C(1) << 48)

/* Where a node came from in the user's model. Rewrites chain the locations of the nodes that they merge. */
typedef struct Location {
    const char *layer; /* never NULL */
    const char *op;    /* never NULL */
    const struct Location *also;
} Location;

typedef struct Value {
    int id; /* dense within a Context, for side tables */
    Kind kind;
    DType dtype;
    Shape shape;
    Node *node;              /* its producer; NULL for a region's parameter */
    const char *name;        /* of a graph input */
    const Node *folded_from; /* the node that was folded into this value, for tracing errors; or NULL */
    int uses;                /* as of the last graph_count_uses; a region's results count */
    /* 0 for a run-time value and 1 for a `constant`. A large value computed from constants by cheap ops is a lazy
     * constant, one deeper than its operands: it is evaluated only as the artifact is written, so weights are
     * transposed and scaled without being copied. */
    int constant_depth;
    const void *data;    /* the elements of a `constant`; borrowed, and perhaps not aligned */
    const Sym *elements; /* the elements of a small integer or bool tensor, if they are known symbolically */
} Value;

struct Node {
    const OpDef *op;
    const void *attributes; /* the op's own struct */
    Value **operands, **results;
    Region **regions;
    int operand_count, result_count, region_count;
    SymSet binds; /* the symbols that get their values when it runs */
    const Location *location;
    bool fused; /* its result is never stored: each kernel that needs it computes it */
    Region *parent;
    Node *previous, *next;
};

typedef LIST(Value *) ValueList;

struct Region {
    Region *parent;
    ValueList parameters, results;
    Node *first, *last;
    Map guarded; /* the conditions that its guards have checked so far */
    /* Of a loop's body, which runs with `counter` at 0, 1, ... while that is below `trips`; otherwise NULL. */
    Sym counter, trips;
    SymSet binds; /* the sizes of its parameters that change from one iteration to the next */
};

/* The body's parameters are the inputs and then the states; each of their dimensions is a constant or a symbol. Its
 * results are the outputs and then the states' next values. A state is such as a PyTorch buffer. One with a dynamic
 * shape starts empty. */
typedef struct Graph {
    Region *body;
    LIST(const char *) output_names; /* of all results; a state's has the name of its parameter */
    LIST(const void *) states;       /* the elements that each starts with, or NULL for zeros */
} Graph;

typedef struct OpTable OpTable;
typedef struct OutlineLayer OutlineLayer;

/* What one compilation shares. */
typedef struct Context {
    Arena *arena;
    Pool *pool;
    const OpTable *ops;
    Diagnostic diagnostic;
    LIST(OutlineLayer *) outline; /* of the model last imported, as far as that got; see outline.h */
    Map *notes;                   /* of layers/notes.h, by value; NULL unless they are wanted */
    bool has_calls;               /* IR text has been parsed into the graph, which must therefore be verified */
    int value_count;
    int value_limit; /* while a model is imported; otherwise 0 */
    int bound_count; /* of the symbols that nodes bind, which names them */
} Context;

#define FOR_EACH_NODE(node, region) for (Node *node = (region)->first; node; node = node->next)
#define FOR_EACH_NODE_REVERSED(node, region) for (Node *node = (region)->last; node; node = node->previous)

Context *context_create(Arena *arena, const OpTable *ops);
Graph *graph_create(Context *context);
void graph_add_output(Context *context, Graph *graph, const char *name, Value *value);
/* Whether `next` can be the next value of that input. */
bool graph_can_keep(const Value *state, const Value *next);
/* Makes a parameter a state, whose next value is `next`. */
void graph_add_state(Context *context, Graph *graph, Value *parameter, Value *next, const void *initial);
void graph_add_input(Context *context, Graph *graph, Value *value);
int graph_input_count(const Graph *graph);
int graph_output_count(const Graph *graph);
void graph_count_uses(Graph *graph);

Region *region_create(Context *context, Region *parent);
Value *region_add_parameter(Context *context, Region *region, DType dtype, const Shape *shape);
/* Makes the region a loop's body. */
void region_add_counter(Context *context, Region *region, Sym trips);
/* A new symbol for a size of one of its parameters. */
Sym region_bind_size(Context *context, Region *region);
/* Whether `size` uses a symbol that has a value only inside the region. */
bool region_binds_any(const Region *region, Sym size);
/* The pattern as seen from outside the region: sizes that the region binds become ANY_SIZE. */
Shape region_export_pattern(const Region *region, const Shape *pattern);
void region_append(Region *region, Node *node);
void region_remove(Region *region, Node *node);

Value *value_create(Context *context, DType dtype, const Shape *shape);
/* The producer of `value` if it is an `op`, else NULL. */
Node *value_producer(const Value *value, const OpDef *op);
/* For messages: "float32[1x3]" or "float32[n,3]". */
const char *value_type_text(Arena *arena, const Value *value);

const Location *location_create(Arena *arena, const char *layer, const char *op);
/* The locations of `first`, then those of `second` that are new. Long chains are cut short. */
const Location *location_merge(Arena *arena, const Location *first, const Location *second);

#endif
