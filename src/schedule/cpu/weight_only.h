/* Weight-only quantization: weights stay 4-bit or 8-bit integers in memory, and are dequantized in registers. A matmul
 * with few rows is bound by the bandwidth of reading its weights.
 *
 * A panel is a series of blocks of the depth. A block has a row of scales, a row of zero points, and then rows of
 * words, each of which holds the quantized values of several steps, low bits first. A weight is (quantized - zero) *
 * scale. */
#ifndef TENON_SCHEDULE_CPU_WEIGHT_ONLY_H
#define TENON_SCHEDULE_CPU_WEIGHT_ONLY_H

#include "schedule/cpu/gemm.h"

/* The format of the GEMM's weights, found from their meaning. `bits` is 0 if they are not quantized. */
WeightOnly weight_only_find(const Kernel *kernel, const Gemm *gemm);
double weight_only_cycles(const Target *target, const Gemm *gemm, TileShape tile);
const Buffer *weight_only_pack(Kernel *kernel, const Gemm *gemm, int64_t width);
/* In place of tile_accumulate, with panel number `panel`. */
void weight_only_accumulate(const Tile *tile, const Gemm *gemm, const TileOperands *operands, Sym panel);

#endif
