/* Layers that need to know where each tap of a sliding window falls. Tensors are [batch, channels, spatial...]. */
#ifndef TENON_LAYERS_SPATIAL_PATCHES_H
#define TENON_LAYERS_SPATIAL_PATCHES_H

#include "layers/spatial/sliding.h"

/* The offset in `x` of each window's first element that equals `peaks`, its maximum. With `column_major`, the spatial
 * axes count in reverse order. */
Value *patches_peak_offsets(Builder *builder, Value *x, Value *peaks, const Sliding *sliding, bool column_major);
/* Zeros, with the elements of `x` at `offsets`. The result has `shape`, or if that is NULL the smallest that pools to
 * the shape of `x`. */
Value *patches_unpool(Builder *builder, Value *x, Value *offsets, const Sliding *sliding, const Shape *shape);
/* The windows of `x`, as columns[batch, channels * taps, windows]. */
Value *patches_unfold(Builder *builder, Value *x, const Sliding *sliding);
/* Sums columns[batch, channels * taps, windows] into images with the spatial sizes `image`. */
Value *patches_fold(Builder *builder, Value *columns, const Sliding *sliding, const Shape *image);

#endif
