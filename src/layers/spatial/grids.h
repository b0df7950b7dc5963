/* Reads images [batch, channels, spatial...] over grids of points, and over regions. */
#ifndef TENON_LAYERS_SPATIAL_GRIDS_H
#define TENON_LAYERS_SPATIAL_GRIDS_H

#include "layers/spatial/sampling.h"
#include "ops/routines/routines.h"

/* A grid is [batch, spatial..., axes]. Its positions run from -1 to 1, which are the centers of the outer pixels if
 * `aligned` and else their outer sides. A reflection is about the same places. */
Value *grids_sample(Builder *builder, Value *x, Value *grid, ResizeFilter filter, Beyond beyond, bool aligned);
/* The grid for images of shape `size`, moved by theta[batch, axes, axes + 1]. */
Value *grids_affine(Builder *builder, Value *theta, const Shape *size, bool aligned);

typedef struct Regions {
    Value *first, *last; /* [count, 2]: two corners, in pixels */
    Value *owners;       /* [count]: which image each is in */
} Regions;

/* With `shifted`, a corner's whole numbers lie between pixels, and a region may be smaller than a pixel. */
Value *grids_align_regions(Builder *builder, Value *x, const Regions *regions, const RegionAttributes *attributes,
                           bool shifted);
/* Calls op_region_align or op_region_max. */
Value *grids_pool_regions(Builder *builder, const OpDef *op, Value *x, Value *start, Value *extent, Value *owners,
                          const RegionAttributes *attributes);

#endif
