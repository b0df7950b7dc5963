/* Weights that stay 4-bit or 8-bit integers in memory, and become floats in registers. A product with few rows is
 * bound by the memory that its weights take.
 *
 * A panel is a series of blocks of the depth. A block has a row of scales, a row of zero points, and then rows of
 * words, each of which holds the levels of several steps, low bits first. A weight is (level - zero) * scale. */
#ifndef TENON_SCHEDULE_CPU_WEIGHT_ONLY_H
#define TENON_SCHEDULE_CPU_WEIGHT_ONLY_H

#include "schedule/cpu/gemm.h"

/* What the product's weights are, found from their meaning. `bits` is 0 if they are not narrow. */
WeightOnly weight_only_find(const Kernel *kernel, const Gemm *product);
double weight_only_cycles(const Target *target, const Gemm *product, TileShape tile);
const Buffer *weight_only_pack(Kernel *kernel, const Gemm *product, int64_t width);
/* In place of tile_accumulate, with panel number `panel`. */
void weight_only_accumulate(const Tile *tile, const Gemm *product, const TileOperands *operands, Sym panel);

#endif
