/* Builds a loop from a function that builds one iteration. */
#ifndef TENON_LAYERS_REPEAT_H
#define TENON_LAYERS_REPEAT_H

#include "layers/broadcasting.h"

/* One iteration, in the builder's region. */
typedef struct Iteration {
    Sym counter;
    Value *const *carried;
    /* What the body sets. */
    ValueList results; /* the next carried values, and then the tensors to stack */
    Value *condition;  /* whether to continue; NULL means true */
} Iteration;

typedef struct Repeat {
    Sym trips;        /* NULL for no limit */
    Value *condition; /* whether to run the first iteration; NULL means true */
    ValueList initial;
    /* It is called again, in a new region, whenever a carried value proves to change its type. */
    void (*body)(Builder *builder, void *user, Iteration *iteration);
    void *user;
} Repeat;

/* The last carried values and then the stacks, or NULL. */
Value *const *repeat_build(Builder *builder, const Repeat *repeat);
/* A copy of the body for each of a constant number of trips, with no condition. It stacks nothing: the results are
 * those of the last copy. */
Value *const *repeat_unrolled(Builder *builder, const Repeat *repeat);
/* What iteration `counter` reads of `x`, without that axis. Backwards, the first one reads the last element. */
Value *repeat_element(Builder *builder, Value *x, int axis, Sym counter, bool backwards);
/* `x` reversed along its first axis. */
Value *repeat_reverse(Builder *builder, Value *x);

#endif
