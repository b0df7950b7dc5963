/* Layers that choose elements by their values, through the runtime's routines. Indices are int64. */
#ifndef TENON_LAYERS_SELECTION_H
#define TENON_LAYERS_SELECTION_H

#include "layers/broadcasting.h"

/* Where the `k` first elements along `axis` are, in sorted order. Equal ones keep theirs. */
Value *selection_top(Builder *builder, Value *x, int axis, Sym k, bool largest);
/* The row-major offsets of the elements that are not zero, or not empty strings. */
Value *selection_nonzero(Builder *builder, Value *x);

/* Equal slices form groups. */
typedef struct Groups {
    Value *firsts, *sizes; /* for each group: its first slice, and how many it has */
    Value *of_slices;
} Groups;

/* The groups are in rising order, or else in that of their first slices. */
Groups selection_unique(Builder *builder, Value *x, int axis, bool sorted);

typedef struct Suppression {
    bool centered;                      /* a box is its center and its size, and otherwise two opposite corners */
    Sym most;                           /* boxes to keep of each class; any number */
    Value *overlap_limit, *score_limit; /* float32 of rank 0; the second may be NULL */
} Suppression;

/* Of boxes[batch, n, 4] with scores[batch, classes, n]: a row of batch, class and box for each that is kept. */
Value *selection_nms(Builder *builder, Value *boxes, Value *scores, const Suppression *suppression);

#endif
