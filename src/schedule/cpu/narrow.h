/* Weights that stay 4-bit or 8-bit integers in memory, and become floats in registers. A product with few rows is
 * bound by the memory that its weights take.
 *
 * A panel is a series of blocks of the depth. A block has a row of scales, a row of zero points, and then rows of
 * words, each of which holds the levels of several steps, low bits first. A weight is (level - zero) * scale. */
#ifndef TENON_SCHEDULE_CPU_NARROW_H
#define TENON_SCHEDULE_CPU_NARROW_H

#include "schedule/cpu/product.h"

/* What the product's weights are, found from their meaning. `bits` is 0 if they are not narrow. */
NarrowWeights narrow_find(const Kernel *kernel, const Product *product);
double narrow_cycles(const Target *target, const Product *product, TileShape tile);
const Buffer *narrow_pack(Kernel *kernel, const Product *product, int64_t width);
/* In place of tile_accumulate, with panel number `panel`. */
void narrow_accumulate(const Tile *tile, const Product *product, const TileOperands *operands, Sym panel);

#endif
