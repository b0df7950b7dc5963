/* Weight-only quantization: weights stay 4-bit or 8-bit integers in memory. A matmul with few rows is bound by the
 * bandwidth of reading them, and dequantizes them in registers. With more rows, a task dequantizes its panel once.
 *
 * A panel is a series of blocks of the depth. A block has rows of words. It also has a row of scales and, unless they
 * are all the same, one of zero points, each in an array of their own. */
#ifndef TENON_SCHEDULE_CPU_GEMM_WEIGHT_ONLY_H
#define TENON_SCHEDULE_CPU_GEMM_WEIGHT_ONLY_H

#include "schedule/cpu/gemm/gemm.h"

/* Whether the weights are int8s with no zero point, whose blocks are within MAX_HALF_NORM. */
bool weight_only_is_bounded(Pool *pool, const Gemm *gemm);
int64_t weight_only_column_bytes(const Gemm *gemm);

typedef struct QuantizedPanels {
    const Buffer *words, *scales, *zeros;
} QuantizedPanels;

QuantizedPanels weight_only_pack(Kernel *kernel, const Gemm *gemm, int64_t width);
/* One weight of the first matrix, read from such panels. */
Expr weight_only_read(Kernel *kernel, const Gemm *gemm, int64_t width, Sym channel, Sym column);

/* Consecutive blocks of a panel. */
typedef struct QuantizedChunk {
    WeightOnly format;
    QuantizedPanels panels;
    Sym first; /* counted over all panels */
    int64_t count;
} QuantizedChunk;

/* One of those, for `vectors` vectors of columns. */
typedef struct QuantizedBlock {
    Function *function;
    WeightOnly format;
    int vectors, lanes;
    QuantizedPanels rows;
} QuantizedBlock;

QuantizedBlock quantized_block_at(Function *function, const QuantizedChunk *chunk, Sym number, int vectors, int lanes);
void quantized_block_parameters(const QuantizedBlock *block, Expr *scales, Expr *zeros);
void quantized_block_words(const QuantizedBlock *block, Sym row, Expr *words);

/* In place of tile_accumulate. */
void weight_only_accumulate(const Tile *tile, const QuantizedChunk *chunk, const TileOperands *operands);
/* Makes a panel of floats. */
void weight_only_dequantize(Function *function, const QuantizedChunk *chunk, int vectors, int lanes, const Buffer *to);

#endif
