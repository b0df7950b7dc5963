/* The stated limits on a model, which docs/reference/limits.md explains. Each is well above what real models need. */
#ifndef TENON_IR_BOUNDS_H
#define TENON_IR_BOUNDS_H

#include <stdint.h>

enum {
    MAX_RANK = 12,
    MAX_GRAPH_NESTING = 64,         /* of branches and loops in a source model */
    MAX_EXPANDED_NODES = 1000000,   /* after a model's functions are inlined */
    MAX_IMPORTED_VALUES = 2000000,  /* of core ops, including those that are folded or rebuilt */
    MAX_IMPLIED_ELEMENTS = 1 << 28, /* of a constant whose file does not list every element, such as a sparse one */
};

#define MAX_CONSTANT_ELEMENTS (INT64_C(1) << 36)
/* Keeps every byte count and offset far from overflow. */
#define MAX_ELEMENTS (INT64_C(1) << 48)

#endif
