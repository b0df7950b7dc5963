/* Layers that choose elements by their values, through the runtime's routines. Indices are int64. */
#ifndef TENON_LAYERS_SELECTION_H
#define TENON_LAYERS_SELECTION_H

#include "layers/broadcasting.h"

/* The indices of the first `k` elements along `axis` in sorted order. The sort is stable. */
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

typedef struct NmsOptions {
    bool centered;                      /* a box is its center and its size, and otherwise two opposite corners */
    Sym most;                           /* boxes to keep of each class; any number */
    Value *overlap_limit, *score_limit; /* float32 of rank 0; the second may be NULL */
} NmsOptions;

/* Non-maximum suppression (NMS) of boxes[batch, n, 4] with scores[batch, classes, n]. Returns a row of batch, class
 * and box index for each box that is kept. */
Value *selection_nms(Builder *builder, Value *boxes, Value *scores, const NmsOptions *options);

#endif
