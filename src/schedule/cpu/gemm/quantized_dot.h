/* Quantized weights by activations that are quantized too, in integer dot products. A model must ask for this.
 *
 * Each row of the left matrix becomes a series of records, one for each 32 elements, or fewer if the weights' blocks
 * are shorter. A record holds the elements as int8s from -127 to 127, their scale, and the sum of the int8s. For
 * weights within MAX_HALF_NORM, the int8s are within it too. */
#ifndef TENON_SCHEDULE_CPU_GEMM_QUANTIZED_DOT_H
#define TENON_SCHEDULE_CPU_GEMM_QUANTIZED_DOT_H

#include "schedule/cpu/gemm/weight_only.h"

/* In place of the GEMM's locate_left: adds the stage that makes the records. */
void quantized_dot_locate_left(Kernel *kernel, Gemm *gemm, const MicroKernel *micro);
/* In place of tile_accumulate. */
void quantized_dot_accumulate(const Tile *tile, const QuantizedChunk *chunk, const TileOperands *operands);

#endif
