/* Matmul with weight-only quantization. */
#include "schedule/cpu/gemm/weight_only.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "loop/evaluate.h"
#include "ops/constant.h"
#include "schedule/cpu/gemm/long_sum.h"

#include <float.h>
#include <string.h>

enum { WORD_BITS = 32, MIN_BLOCK = 16, MAX_BLOCK = 256, PREFETCH_FLOATS = 1024, LINE_FLOATS = 16 };

/* A weight is (quantized - zero) * scale, where `quantized` is a load of `stored` integers. */
typedef struct Weight {
    Expr quantized, zero, scale;
    DType stored;
} Weight;

static Weight read_weight(Pool *pool, const Gemm *gemm, Sym channel, Sym column) {
    Sym first = sym_const(pool, 0);
    Index index = gemm->right_index(gemm->node, first, first, channel, column);
    Expr element = constant_read(pool, gemm->node->operands[1], &index);
    if (element->op != EXPR_MUL)
        return (Weight){0};
    Weight weight = {element->args[0], expr_number(pool, DTYPE_F32, 0), element->args[1], DTYPE_NONE};
    if (weight.quantized->op == EXPR_SUB) {
        weight.zero = weight.quantized->args[1];
        weight.quantized = weight.quantized->args[0];
    }
    if (weight.quantized->op != EXPR_CAST || weight.quantized->format != DTYPE_F32)
        return (Weight){0};
    weight.quantized = weight.quantized->args[0];
    weight.stored = weight.quantized->op == EXPR_LOAD ? weight.quantized->buffer->dtype : DTYPE_NONE;
    return weight.stored && dtype_is_integer(weight.stored) && dtype_bits(weight.stored) <= 8 ? weight : (Weight){0};
}

/* Signed values are stored with this added. */
static double bias_of(const Weight *weight, int bits) {
    return dtype_is_signed(weight->stored) ? 1 << (bits - 1) : 0;
}

static Expr unsigned_zero(Pool *pool, const Weight *weight, int bits) {
    return expr_add(weight->zero, expr_number(pool, DTYPE_F32, bias_of(weight, bits)));
}

static WeightOnly try_block(Pool *pool, const Gemm *gemm, int64_t block) {
    Sym step = sym_variable("step", sym_const(pool, block));
    Sym start = sym_times(sym_variable("block", sym_over(gemm->sizes.channels, block)), block);
    Weight weight = read_weight(pool, gemm, sym_add(start, step), gemm->column);
    /* A value that is the same in every column would be read as a constant while packing, not as a load. */
    if (!weight.quantized || !symset_has(weight.quantized->symbols, gemm->column) ||
        symset_has(weight.zero->symbols, step) || symset_has(weight.scale->symbols, step))
        return (WeightOnly){0};
    int bits = dtype_bits(weight.stored) <= 4 ? 4 : 8;
    return (WeightOnly){bits, block, weight.zero->op == EXPR_CONSTANT ? unsigned_zero(pool, &weight, bits) : NULL};
}

/* A kernel would flush such a scale to zero, and with it weights that are not subnormal. */
static bool has_subnormal_scale(Pool *pool, const Gemm *gemm, int64_t block) {
    const int64_t dims[] = {gemm->sizes.columns->value, gemm->sizes.channels->value / block};
    Tabulation table = {.dtype = DTYPE_BOOL, .shape = shape_from_ints(pool, dims, COUNT_OF(dims))};
    table.index = index_variables(&table.shape);
    Expr scale =
        expr_unary(EXPR_ABS, read_weight(pool, gemm, sym_times(table.index.at[1], block), table.index.at[0]).scale);
    table.element = expr_binary(EXPR_AND, expr_binary(EXPR_LT, expr_number(pool, DTYPE_F32, 0), scale),
                                expr_binary(EXPR_LT, scale, expr_number(pool, DTYPE_F32, FLT_MIN)));
    int64_t count = dims[0] * dims[1];
    char *found = arena_alloc(pool->nodes, (size_t)count);
    tabulate(&table, 0, count, found);
    return memchr(found, 1, (size_t)count) != NULL;
}

WeightOnly weight_only_find(const Kernel *kernel, const Gemm *gemm) {
    const GemmSizes *sizes = &gemm->sizes;
    WeightOnly format = {0};
    if (!sizes->has_weights || gemm->node->op != &op_matmul || !sym_is(gemm->right_batches, 1))
        return format;
    for (int64_t block = MAX_BLOCK; block >= MIN_BLOCK && !format.bits; block /= 2)
        format = sizes->channels->value % block ? format : try_block(kernel->pool, gemm, block);
    return format.bits && has_subnormal_scale(kernel->pool, gemm, format.block) ? (WeightOnly){0} : format;
}

static int parameter_rows(WeightOnly format) {
    return format.zero ? 1 : 2;
}

static int64_t block_rows(WeightOnly format) {
    return parameter_rows(format) + format.block * format.bits / WORD_BITS;
}

int64_t weight_only_column_bytes(const Gemm *gemm) {
    return gemm->sizes.channels->value / gemm->weight_only.block * block_rows(gemm->weight_only) * WORD_BYTES;
}

/* Where a word holds its step number `i`. */
static int shift_of(int i) {
    return i % WORD_BYTES * 8 + i / WORD_BYTES * 4;
}

static Expr pack_word(Pool *pool, const Gemm *gemm, Sym first, Sym column) {
    WeightOnly format = gemm->weight_only;
    Expr word = NULL;
    for (int i = 0; i < WORD_BITS / format.bits; i++) {
        Weight weight = read_weight(pool, gemm, sym_plus(first, i), column);
        Expr quantized = expr_add(expr_cast(weight.quantized, DTYPE_U32),
                                  expr_number(pool, DTYPE_U32, bias_of(&weight, format.bits)));
        word =
            i ? expr_binary(EXPR_OR, word, expr_binary(EXPR_SHL, quantized, expr_number(pool, DTYPE_U32, shift_of(i))))
              : quantized;
    }
    return word;
}

const Buffer *weight_only_pack(Kernel *kernel, const Gemm *gemm, int64_t width) {
    Pool *pool = kernel->pool;
    WeightOnly format = gemm->weight_only;
    const GemmSizes *sizes = &gemm->sizes;
    const int64_t dims[] = {int_ceil_div(sizes->columns->value, width), sizes->channels->value / format.block,
                            block_rows(format), width};
    Tabulation table = {.dtype = DTYPE_U32, .shape = shape_from_ints(pool, dims, COUNT_OF(dims))};
    table.index = index_variables(&table.shape);
    const Sym *at = table.index.at;
    Sym start = sym_times(at[1], format.block);
    Sym column = sym_min(sym_add(sym_times(at[0], width), at[3]), sym_plus(sizes->columns, -1));
    Sym word = sym_max(sym_plus(at[2], -parameter_rows(format)), sym_const(pool, 0));

    Weight weight = read_weight(pool, gemm, start, column);
    Expr parameter =
        expr_if(sym_eq(at[2], sym_const(pool, 0)), weight.scale, unsigned_zero(pool, &weight, format.bits));
    table.element = expr_if(sym_lt(at[2], sym_const(pool, parameter_rows(format))), expr_bitcast(parameter, DTYPE_U32),
                            pack_word(pool, gemm, sym_add(start, sym_times(word, WORD_BITS / format.bits)), column));
    return kernel_packed(kernel, &table);
}

QuantizedBlock quantized_block_at(Function *function, const QuantizedChunk *chunk, Sym number, int vectors, int lanes) {
    Sym offset = sym_times(sym_add(chunk->first, number), block_rows(chunk->format) * vectors * lanes);
    return (QuantizedBlock){function, chunk->format, vectors, lanes, loop_view(function, chunk->panels, offset)};
}

static void load_row(const QuantizedBlock *block, Sym row, Expr *vectors) {
    for (int vector = 0; vector < block->vectors; vector++) {
        Sym offset = sym_times(sym_plus(sym_times(row, block->vectors), vector), block->lanes);
        if (vector * block->lanes % LINE_FLOATS == 0)
            loop_prefetch(block->function, block->rows, sym_plus(offset, PREFETCH_FLOATS));
        vectors[vector] = loop_define(block->function, expr_load_vector(block->rows, offset, block->lanes, NULL));
    }
}

void quantized_block_parameters(const QuantizedBlock *block, Expr *scales, Expr *zeros) {
    Pool *pool = block->function->pool;
    load_row(block, sym_const(pool, 0), scales);
    if (!block->format.zero)
        load_row(block, sym_const(pool, 1), zeros);
    for (int vector = 0; vector < block->vectors && block->format.zero; vector++)
        zeros[vector] = expr_splat(block->format.zero, block->lanes);
}

void quantized_block_words(const QuantizedBlock *block, Sym row, Expr *words) {
    load_row(block, sym_plus(row, parameter_rows(block->format)), words);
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
    Expr quantized = expr_primitive("tn_field_vf32", DTYPE_F32, row->block->lanes, row->words[vector],
                                    expr_number(function->pool, DTYPE_I32, shift_of(step)),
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
