/* A choice is one way to compute a matmul or a convolution: an algorithm and a tile, with its estimated cost. */
#ifndef TENON_SCHEDULE_CHOICE_H
#define TENON_SCHEDULE_CHOICE_H

#include "base/arena.h"

typedef struct TileShape {
    int rows, vectors;
} TileShape;

typedef enum {
    METHOD_DIRECT,
    METHOD_BFLOAT16,
    METHOD_WINOGRAD_2,
    METHOD_WINOGRAD_4,
    METHOD_INT8,
    METHOD_WEIGHT_ONLY,
    /* The GPU's methods, whose tile is rows by columns. METHOD_BLOCKS_N is split-K: N blocks share each tile's sum. */
    METHOD_THREADS,
    METHOD_BLOCKS,
    METHOD_BLOCKS_2,
    METHOD_BLOCKS_4,
    METHOD_BLOCKS_8,
    METHOD_BLOCKS_16,
    METHOD_COUNT
} Method;

typedef struct Choice {
    Method method;
    TileShape tile;
    double cycles;
    const struct MicroKernel *micro; /* on a CPU; it follows from the method and the operands */
} Choice;

typedef LIST(Choice) Choices;

/* Keeps them ordered by cost. */
void choices_insert(Arena *arena, Choices *choices, Choice choice);

#endif
