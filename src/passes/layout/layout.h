/* What the parts of the layout pass share. */
#ifndef TENON_PASSES_LAYOUT_LAYOUT_H
#define TENON_PASSES_LAYOUT_LAYOUT_H

#include "passes/rewrite.h"

/* How a value descends from a convolution or a pool, through ops that a transpose can sink below. */
typedef enum {
    ORIGIN_OTHER,
    ORIGIN_WINDOW,     /* with no transpose since */
    ORIGIN_TRANSPOSED, /* with one */
} Origin;

/* A value's producers and users, in the graph as it was when the pass started. */
typedef struct LayoutFact {
    Origin origin;
    const Ints *wanted; /* a transpose that will be applied to it further on, or NULL */
    bool for_window;    /* and that leads into a convolution or a pool */
    bool is_pinned;     /* some use needs it as it is */
    bool reads_pinned;  /* an operand of its size is pinned */
} LayoutFact;

typedef struct LayoutFacts {
    LayoutFact *of; /* by Value.id */
    int count;
} LayoutFacts;

LayoutFacts layout_analyse(Arena *arena, const Context *context, const Graph *graph);
/* For rules: the fact of a node's result, or NULL for a node that the pass has built. */
const LayoutFact *layout_fact(const Builder *builder, const Node *node);
/* How many of the first operands of `node` have the axes of its result, if a transpose can sink below it; else 0. */
int layout_operand_count(const Node *node);
/* Whether an element-wise op or a broadcast stretches `operand`, which is then cheap to transpose. */
bool layout_is_stretched(const Node *node, const Value *operand);

extern const Rule layout_reshape_rules[];

#endif
