/* Adaptive pooling, whose windows follow from the size of the result. */
#ifndef TENON_LAYERS_SPATIAL_BINS_H
#define TENON_LAYERS_SPATIAL_BINS_H

#include "ops/ops.h"

/* Pools x[batch, channels, spatial...] to the spatial `sizes`. REDUCE_SUM stands for the average. */
Value *bins_pool(Builder *builder, Value *x, ReduceKind kind, const Shape *sizes);
/* For each maximum, its row-major offset among the spatial axes of `x`. */
Value *bins_peak_offsets(Builder *builder, Value *x, const Shape *sizes);

#endif
