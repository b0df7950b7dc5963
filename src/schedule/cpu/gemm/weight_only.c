/* Matmul with weight-only quantization. */
#include "schedule/cpu/gemm/weight_only.h"

#include "base/integer.h"
#include "loop/evaluate.h"
#include "passes/quantized/blocks.h"
#include "schedule/cpu/gemm/long_sum.h"

enum { PREFETCH_WORDS = 1024, PREFETCH_PARAMETERS = 256, LINE_BYTES = 64 };

bool weight_only_is_bounded(Pool *pool, const Gemm *gemm) {
    const Contraction *contraction = &gemm->contraction;
    WeightOnly format = gemm->weight_only;
    if (format.bits != 8 || format.block % WEIGHT_BLOCK || format.zero != expr_number(pool, DTYPE_F32, 128))
        return false;
    Tabulation table = {.dtype = DTYPE_I8,
                        .shape = {3, {contraction->right_batches, contraction->columns, contraction->channels}}};
    table.index = index_variables(&table.shape);
    QuantizedWeight weight =
        quantized_weight(contraction->right, table.index.at[0], table.index.at[2], table.index.at[1]);
    table.element = weight.quantized;
    int8_t integers[128 * WEIGHT_BLOCK];
    bool is_bounded = weight.stored == DTYPE_I8;
    for (int64_t begin = 0, count = shape_static_count(&table.shape); begin < count && is_bounded;
         begin += COUNT_OF(integers)) {
        int64_t end = int_min(begin + COUNT_OF(integers), count);
        tabulate(&table, begin, end, integers);
        for (int64_t at = 0; at < end - begin; at += WEIGHT_BLOCK)
            is_bounded &= block_is_bounded(integers + at);
    }
    return is_bounded;
}

static int64_t word_rows(WeightOnly format) {
    return format.block * format.bits / WORD_BITS;
}

int64_t weight_only_column_bytes(const Gemm *gemm) {
    WeightOnly format = gemm->weight_only;
    return gemm->contraction.channels->value / format.block *
           ((word_rows(format) + !format.zero) * WORD_BYTES + dtype_bytes(format.scale, 1));
}

/* [matrix, panel, block, row, column of the panel]. Columns beyond the last repeat it. */
static const Buffer *pack_part(Kernel *kernel, const Gemm *gemm, int64_t width, QuantizedPart part, DType read_as) {
    Pool *pool = kernel->pool;
    WeightOnly format = gemm->weight_only;
    const Contraction *matmul = &gemm->contraction;
    const int64_t dims[] = {matmul->right_batches->value, int_ceil_div(matmul->columns->value, width),
                            matmul->channels->value / format.block, part == PART_WORDS ? word_rows(format) : 1, width};
    Tabulation table = {.dtype = part == PART_WORDS ? DTYPE_U32 : read_as,
                        .shape = shape_from_ints(pool, dims, COUNT_OF(dims))};
    table.index = index_variables(&table.shape);
    const Sym *at = table.index.at;
    Sym column = sym_min(sym_add(sym_times(at[1], width), at[4]), sym_plus(matmul->columns, -1));
    Sym channel = sym_add(sym_times(at[2], format.block), sym_times(at[3], WORD_BITS / format.bits));
    table.element = quantized_part(matmul->right, format, part, at[0], channel, column);
    return kernel_shared(kernel, &table, read_as, (Origin){matmul->right, (int)part});
}

static QuantizedPanels pack_panels(Kernel *kernel, const Gemm *gemm, int64_t width, DType words) {
    QuantizedPanels panels = {.words = pack_part(kernel, gemm, width, PART_WORDS, words)};
    panels.scales = pack_part(kernel, gemm, width, PART_SCALES, gemm->weight_only.scale);
    panels.zeros = gemm->weight_only.zero ? NULL : pack_part(kernel, gemm, width, PART_ZEROS, DTYPE_F32);
    return panels;
}

QuantizedPanels weight_only_pack(Kernel *kernel, const Gemm *gemm, int64_t width) {
    return pack_panels(kernel, gemm, width, DTYPE_F32);
}

Expr weight_only_read(Kernel *kernel, const Gemm *gemm, int64_t width, Sym channel, Sym column) {
    Pool *pool = kernel->pool;
    WeightOnly format = gemm->weight_only;
    QuantizedPanels panels = pack_panels(kernel, gemm, width, DTYPE_U8);
    Sym four = sym_const(pool, WORD_BYTES), lane = sym_mod(column, sym_const(pool, width));
    Sym step = sym_add(sym_mul(sym_over(column, width), gemm->contraction.channels), channel);
    Sym word = sym_add(sym_times(sym_over(step, WORD_BITS / format.bits), width), lane);
    Expr byte = expr_load(panels.words, sym_add(sym_times(word, WORD_BYTES), sym_mod(channel, four)));
    if (format.bits == 4) {
        Sym shift = sym_times(sym_mod(sym_over(channel, WORD_BYTES), sym_const(pool, 2)), 4);
        byte = expr_binary(EXPR_SHR, byte, expr_cast(expr_index(shift), DTYPE_U8));
        byte = expr_binary(EXPR_AND, byte, expr_number(pool, DTYPE_U8, 15));
    }
    Sym block = sym_add(sym_times(sym_over(step, format.block), width), lane);
    Expr zero = format.zero ? format.zero : expr_load(panels.zeros, block);
    return expr_mul(expr_sub(expr_cast(byte, DTYPE_F32), zero), expr_load(panels.scales, block));
}

QuantizedBlock quantized_block_at(Function *function, const QuantizedChunk *chunk, Sym number, int vectors, int lanes) {
    Sym offset = sym_times(sym_add(chunk->first, number), (int64_t)vectors * lanes);
    QuantizedPanels rows = {.words =
                                loop_view(function, chunk->panels.words, sym_times(offset, word_rows(chunk->format)))};
    rows.scales = loop_view(function, chunk->panels.scales, offset);
    rows.zeros = chunk->panels.zeros ? loop_view(function, chunk->panels.zeros, offset) : NULL;
    return (QuantizedBlock){function, chunk->format, vectors, lanes, rows};
}

static void load_row(const QuantizedBlock *block, const Buffer *rows, Sym row, int64_t ahead, Expr *vectors) {
    for (int vector = 0; vector < block->vectors; vector++) {
        Sym offset = sym_times(sym_plus(sym_times(row, block->vectors), vector), block->lanes);
        if (dtype_bytes(rows->dtype, (int64_t)vector * block->lanes) % LINE_BYTES == 0)
            loop_prefetch(block->function, rows, sym_plus(offset, ahead));
        vectors[vector] = loop_define(block->function, expr_load_vector(rows, offset, block->lanes, NULL));
    }
}

void quantized_block_parameters(const QuantizedBlock *block, Expr *scales, Expr *zeros) {
    Sym first = sym_const(block->function->pool, 0);
    load_row(block, block->rows.scales, first, PREFETCH_PARAMETERS, scales);
    if (block->rows.zeros)
        load_row(block, block->rows.zeros, first, PREFETCH_PARAMETERS, zeros);
    for (int vector = 0; vector < block->vectors && block->format.zero; vector++)
        zeros[vector] = expr_splat(block->format.zero, block->lanes);
}

void quantized_block_words(const QuantizedBlock *block, Sym row, Expr *words) {
    load_row(block, block->rows.words, row, PREFETCH_WORDS, words);
}

/* A row of words, in a loop over those of a block. */
typedef struct WordRow {
    const QuantizedBlock *block;
    Sym first_step; /* within the block */
    int steps;
    Expr scales[MAX_TILE_VECTORS], zeros[MAX_TILE_VECTORS], words[MAX_TILE_VECTORS];
} WordRow;

static WordRow for_each_word_row(const QuantizedBlock *block) {
    WordRow row = {.block = block, .steps = WORD_BITS / block->format.bits};
    quantized_block_parameters(block, row.scales, row.zeros);
    Sym number = loop_for(block->function, "word", sym_const(block->function->pool, block->format.block / row.steps));
    quantized_block_words(block, number, row.words);
    row.first_step = sym_times(number, row.steps);
    return row;
}

/* With one FMA, a weight of 0 would become the rounding error of zero * scale, which an outlier would amplify. */
static Expr dequantize(const WordRow *row, int step, int vector) {
    Function *function = row->block->function;
    Expr quantized = expr_primitive(
        "tn_field_vf32", DTYPE_F32, row->block->lanes, row->words[vector],
        expr_number(function->pool, DTYPE_I32, (double)quantized_shift(sym_const(function->pool, step))->value),
        expr_number(function->pool, DTYPE_I32, row->block->format.bits));
    return loop_define(function, expr_mul(expr_sub(quantized, row->zeros[vector]), row->scales[vector]));
}

void weight_only_accumulate(const Tile *tile, const QuantizedChunk *chunk, const TileOperands *operands) {
    Function *function = tile->function;
    Pool *pool = function->pool;
    int64_t block_steps = chunk->format.block;
    LongSum sum = long_sum_begin(tile, sym_const(pool, chunk->count * block_steps));
    Sym number = loop_for(function, "block", sym_const(pool, chunk->count));
    if (sum.totals) {
        loop_if(function, expr_condition(sym_eq(sym_mod(number, sym_const(pool, MAX_RUN_STEPS / block_steps)),
                                                sym_const(pool, 0))));
        long_sum_carry(&sum, number);
        loop_end(function);
    }
    QuantizedBlock block = quantized_block_at(function, chunk, number, tile->shape.vectors, tile->lanes);
    WordRow words = for_each_word_row(&block);
    for (int i = 0; i < words.steps; i++) {
        Expr weights[MAX_TILE_VECTORS];
        for (int vector = 0; vector < tile->shape.vectors; vector++)
            weights[vector] = dequantize(&words, i, vector);
        Sym step = sym_plus(sym_add(sym_times(number, block_steps), words.first_step), i);
        for (int row = 0; row < tile->shape.rows; row++) {
            Sym offset = sym_add(operands->row_offsets[row], sym_mul(step, operands->depth.strides[0]));
            Expr element = tile_read(tile, tile->micro->broadcast, operands->left, offset);
            for (int vector = 0; vector < tile->shape.vectors; vector++)
                loop_assign(function, tile->sums[row][vector],
                            expr_primitive(tile->micro->multiply_add, DTYPE_F32, tile->lanes, element, weights[vector],
                                           tile->sums[row][vector]));
        }
    }
    loop_end(function);
    loop_end(function);
    long_sum_end(&sum);
}

void weight_only_dequantize(Function *function, const QuantizedChunk *chunk, int vectors, int lanes, const Buffer *to) {
    Sym number = loop_for(function, "block", sym_const(function->pool, chunk->count));
    QuantizedBlock block = quantized_block_at(function, chunk, number, vectors, lanes);
    WordRow words = for_each_word_row(&block);
    for (int i = 0; i < words.steps; i++) {
        Sym step = sym_plus(sym_add(sym_times(number, chunk->format.block), words.first_step), i);
        for (int vector = 0; vector < vectors; vector++)
            loop_store(function, to, sym_times(sym_plus(sym_times(step, vectors), vector), lanes),
                       dequantize(&words, i, vector), NULL);
    }
    loop_end(function);
    loop_end(function);
}
