/* Raises a graph that has just been imported to Relay's text. raise.c decides what becomes a parameter and what an
 * opaque call, and calls.c knows the operators. */
#ifndef TENON_IMPORT_RELAY_RAISE_RAISER_H
#define TENON_IMPORT_RELAY_RAISE_RAISER_H

#include "import/import.h"
#include "ops/ops.h"

typedef struct Raiser {
    Context *context;
    Arena *arena;
    Map weights;  /* NamedWeights by the address of their elements */
    Map symbols;  /* the label of each of the inputs' symbols */
    Map weighted; /* whether each constant that has been asked about comes from a named weight */
} Raiser;

/* An expression. `form` has a `$` for each operand, and `rest`, in which that sign means nothing, follows it. */
typedef struct Raised {
    const char *form, *rest;
    ValueList operands;
} Raised;

/* The node that computes a value, or that would if named weights had not been folded. NULL for any other constant. */
const Node *raise_origin(Raiser *raiser, const Value *value);
/* The named weight that has the elements of `value`, perhaps in another shape; or NULL. */
const NamedWeight *raise_weight(const Raiser *raiser, const Value *value);
/* A constant that borrows `data`, and belongs to no region. */
Value *raise_constant(Raiser *raiser, DType dtype, const Shape *shape, const void *data);

/* The form is NULL if Relay has no name for it. */
Raised raise_call(Raiser *raiser, const Value *value);

#endif
