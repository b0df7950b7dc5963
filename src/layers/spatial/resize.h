/* Resampling, one axis at a time. */
#ifndef TENON_LAYERS_SPATIAL_RESIZE_H
#define TENON_LAYERS_SPATIAL_RESIZE_H

#include "layers/broadcasting.h"

typedef enum { RESIZE_NEAREST, RESIZE_LINEAR, RESIZE_CUBIC } ResizeFilter;

/* How a position in the result maps to one in the input. They have ONNX's meanings. */
typedef enum {
    RESIZE_HALF_PIXEL,
    RESIZE_HALF_PIXEL_SYMMETRIC,
    RESIZE_PYTORCH_HALF_PIXEL,
    RESIZE_ALIGN_CORNERS,
    RESIZE_ASYMMETRIC,
    RESIZE_TF_HALF_PIXEL,
    RESIZE_CROP,
} ResizeTransform;

typedef enum {
    RESIZE_HALF_DOWN,
    RESIZE_HALF_UP,
    RESIZE_FLOOR,
    RESIZE_CEIL,
    RESIZE_CEIL_IF_SHRINKING, /* and floor otherwise */
} ResizeRounding;

typedef struct Resize {
    ResizeFilter filter;
    ResizeTransform transform;
    ResizeRounding rounding; /* of RESIZE_NEAREST */
    double cubic_coefficient;
    bool antialias;       /* widens the filter when shrinking */
    bool exclude_outside; /* taps beyond the edge get no weight, instead of repeating the edge */
    double extrapolation; /* the value of what RESIZE_CROP takes from beyond the edge */
} Resize;

/* Its values are floats of rank 0. */
typedef struct ResizeAxis {
    int axis;
    Sym size;           /* in the result */
    Value *scale;       /* NULL for exactly the ratio of the sizes */
    Value *start, *end; /* the part that RESIZE_CROP takes, from 0 to 1 */
} ResizeAxis;

/* A size from a float that the graph computes, rounded down. NULL on failure. */
Sym resize_floor(Builder *builder, Value *count);
/* floor(size * scale), with the product rounded in the scale's type. NULL on failure. */
Sym resize_scaled_size(Builder *builder, Sym size, Value *scale);
Value *resize_axes(Builder *builder, Value *x, const Resize *resize, const ResizeAxis *axes, int count);

#endif
