/* Finds the concatenations that need no copy, because their operands can be computed in place in the result. */
#ifndef TENON_PASSES_ANALYSIS_PLACEMENT_H
#define TENON_PASSES_ANALYSIS_PLACEMENT_H

#include "ir/graph.h"

/* How a value is stored. One that has no memory of its own is a slice of `whole`, at `start` along `axis`. */
typedef struct Placement {
    const Value *whole; /* NULL for any other value */
    int axis;
    Sym start;
    /* Of an output that appends to an input along `axis`, as a KV cache does: the size that the axis has in memory,
     * which the runtime gives. On a CPU it puts the input's rows there too. On a GPU the kernel does, unless the
     * input's own capacity is 0. NULL for any other value. */
    Sym capacity;
    const Node *tied; /* of an embedding table: a matmul that multiplies by its transpose, and packs it */
    bool is_decoded;  /* of a lazy constant: kernels compute its elements from the smaller ones that it is made of */
    bool stored_as_float16; /* though it is float32 */
    bool stored_as_float32; /* though it is float16 or bfloat16 */
} Placement;

static inline DType stored_dtype(const Placement *placements, const Value *value) {
    const Placement *placement = &placements[value->id];
    return placement->stored_as_float16 ? DTYPE_F16 : placement->stored_as_float32 ? DTYPE_F32 : value->dtype;
}

/* Returns a placement for each value, by id. Below -O2, every value has memory of its own. */
Placement *placements_find(Context *context, const Graph *graph, int level);
/* Finds the outputs that append to an input. With `kernels_move`, the input has a capacity too. */
void placements_add_appends(Context *context, const Graph *graph, int level, bool kernels_move, Placement *placements);
/* The shape that a value has in memory. */
Shape stored_shape(const Placement *placements, const Value *value);

#endif
