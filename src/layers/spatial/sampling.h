/* Reads images at positions that the model computes. */
#ifndef TENON_LAYERS_SPATIAL_SAMPLING_H
#define TENON_LAYERS_SPATIAL_SAMPLING_H

#include "layers/spatial/resize.h"
#include "layers/spatial/sliding.h"

/* What lies beyond the edge. A reflection is about the center of the last pixel, or about its outer side. */
typedef enum { BEYOND_ZEROS, BEYOND_EDGE, BEYOND_REFLECT_AT_CENTER, BEYOND_REFLECT_AT_SIDE } Beyond;

/* images[batch, spatial..., channels] at `positions`, one float [batch, points] for each spatial axis, in pixels. The
 * result is [batch, points, channels]. */
Value *sampling_read(Builder *builder, Value *images, Value *const *positions, ResizeFilter filter, Beyond beyond);

typedef struct Deformation {
    Value *offsets; /* [batch, groups * taps * spatial rank, result...] */
    Value *mask;    /* [batch, groups * taps, result...], or NULL */
    int64_t groups;
    bool ends_sharply; /* the edge pixels hold from 0 up to the size, and all else is 0; otherwise they fade out */
} Deformation;

/* A convolution whose taps are each moved by an offset. */
Value *sampling_deformed_conv(Builder *builder, Value *x, const Convolution *conv, const Deformation *deformation);

#endif
