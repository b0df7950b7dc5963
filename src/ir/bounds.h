/* The stated limits on a model, which docs/reference/limits.md explains. Each is well above what real models need. */
#ifndef TENON_IR_BOUNDS_H
#define TENON_IR_BOUNDS_H

#include <stdint.h>

enum {
    MAX_RANK = 12,
    MAX_GRAPH_NESTING = 64,         /* of branches and loops in a source model */
    MAX_EXPANDED_NODES = 1000000,   /* that a model's functions stand for */
    MAX_IMPORTED_VALUES = 2000000,  /* of core ops, those that are folded or built again included */
    MAX_IMPLIED_ELEMENTS = 1 << 28, /* of a constant that its file does not spell out, such as a sparse one */
};

#define MAX_CONSTANT_ELEMENTS (INT64_C(1) << 36)
/* Keeps every byte count and offset far from overflow. */
#define MAX_ELEMENTS (INT64_C(1) << 48)

#endif
