/* Matmul with weight-only quantization. */
#include "schedule/cpu/weight_only.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "ops/constant.h"
#include "schedule/cpu/long_sum.h"

#include <math.h>

enum { WORD_BITS = 32, PARAMETER_ROWS = 2, MIN_BLOCK = 16, MAX_BLOCK = 256, PREFETCH_FLOATS = 1024 };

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

static WeightOnly try_block(Pool *pool, const Gemm *gemm, int64_t block) {
    Sym step = sym_variable("step", sym_const(pool, block));
    Sym start = sym_times(sym_variable("block", sym_over(gemm->sizes.channels, block)), block);
    Weight weight = read_weight(pool, gemm, sym_add(start, step), gemm->column);
    /* A value that is the same in every column would be read as a constant while packing, not as a load. */
    if (!weight.quantized || !symset_has(weight.quantized->symbols, gemm->column) ||
        symset_has(weight.zero->symbols, step) || symset_has(weight.scale->symbols, step))
        return (WeightOnly){0};
    return (WeightOnly){dtype_bits(weight.stored) <= 4 ? 4 : 8, block};
}

WeightOnly weight_only_find(const Kernel *kernel, const Gemm *gemm) {
    const GemmSizes *sizes = &gemm->sizes;
    WeightOnly format = {0};
    if (!sizes->has_weights || gemm->node->op != &op_matmul || !sym_is(gemm->right_batches, 1))
        return format;
    for (int64_t block = MAX_BLOCK; block >= MIN_BLOCK && !format.bits; block /= 2)
        format = sizes->channels->value % block ? format : try_block(kernel->pool, gemm, block);
    return format;
}

static int64_t block_rows(WeightOnly format) {
    return PARAMETER_ROWS + format.block * format.bits / WORD_BITS;
}

/* Unpacking a vector of weights takes about as long as multiplying it by two more rows. A dynamic number of rows is
 * assumed to be small, as in an LLM's token generation, for which these weights are meant. */
double weight_only_cycles(const Target *target, const Gemm *gemm, TileShape tile) {
    const GemmSizes *sizes = &gemm->sizes;
    WeightOnly format = gemm->weight_only;
    if (!format.bits || (tile.rows + 2) * tile.vectors + 3 > target->registers || tile.rows > MAX_SCATTERED_ROWS ||
        tile.rows > sizes->rows->high)
        return INFINITY;
    int64_t steps = sizes->channels->value, width = (int64_t)tile.vectors * target->lanes;
    double panels = (double)int_ceil_div(sizes->columns->value, width);
    double computing = panels * tile_cycles((TileShape){tile.rows + 2, tile.vectors}, steps);
    double words = (double)steps / (double)format.block * (double)block_rows(format);
    double streaming = panels * words * (double)width * 4 / MEMORY_BYTES_PER_CYCLE;
    if (!sym_is_const(sizes->rows))
        return computing / tile.rows + streaming;
    return fmax(computing * (double)int_ceil_div(sizes->rows->value, tile.rows), streaming) *
           (double)sym_typical(sizes->batches);
}

/* Signed values are stored with this added. */
static double bias_of(const Weight *weight, WeightOnly format) {
    return dtype_is_signed(weight->stored) ? 1 << (format.bits - 1) : 0;
}

static Expr pack_word(Pool *pool, const Gemm *gemm, Sym first, Sym column) {
    WeightOnly format = gemm->weight_only;
    Expr word = NULL;
    for (int i = 0; i < WORD_BITS / format.bits; i++) {
        Weight weight = read_weight(pool, gemm, sym_plus(first, i), column);
        Expr quantized =
            expr_add(expr_cast(weight.quantized, DTYPE_U32), expr_number(pool, DTYPE_U32, bias_of(&weight, format)));
        word = i ? expr_binary(EXPR_OR, word,
                               expr_binary(EXPR_SHL, quantized, expr_number(pool, DTYPE_U32, i * format.bits)))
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
    Sym word = sym_max(sym_plus(at[2], -PARAMETER_ROWS), sym_const(pool, 0));

    Weight weight = read_weight(pool, gemm, start, column);
    Expr zero = expr_add(weight.zero, expr_number(pool, DTYPE_F32, bias_of(&weight, format)));
    Expr parameter = expr_if(sym_eq(at[2], sym_const(pool, 0)), weight.scale, zero);
    table.element = expr_if(sym_lt(at[2], sym_const(pool, PARAMETER_ROWS)), expr_bitcast(parameter, DTYPE_U32),
                            pack_word(pool, gemm, sym_add(start, sym_times(word, WORD_BITS / format.bits)), column));
    return kernel_packed(kernel, &table);
}

static void load_row(const Tile *tile, const Buffer *block, Sym row, Expr *vectors) {
    for (int vector = 0; vector < tile->shape.vectors; vector++) {
        Sym offset = sym_times(sym_plus(sym_times(row, tile->shape.vectors), vector), tile->lanes);
        loop_prefetch(tile->function, block, sym_plus(offset, PREFETCH_FLOATS));
        vectors[vector] = loop_define(tile->function, expr_load_vector(block, offset, tile->lanes, NULL));
    }
}

void weight_only_accumulate(const Tile *tile, const Gemm *gemm, const TileOperands *operands, Sym panel) {
    Function *function = tile->function;
    Pool *pool = function->pool;
    WeightOnly format = gemm->weight_only;
    int per_word = WORD_BITS / format.bits;
    LongSum sum = long_sum_begin(tile, gemm->sizes.channels);
    Sym blocks = sym_over(gemm->sizes.channels, format.block), number = loop_for(function, "block", blocks);
    if (sum.totals) {
        loop_if(function, expr_condition(sym_eq(sym_mod(number, sym_const(pool, MAX_RUN_STEPS / format.block)),
                                                sym_const(pool, 0))));
        long_sum_carry(&sum, number);
        loop_end(function);
    }
    int64_t block_floats = block_rows(format) * tile->shape.vectors * tile->lanes;
    const Buffer *block =
        loop_view(function, operands->panel, sym_times(sym_add(sym_mul(panel, blocks), number), block_floats));
    Expr scales[MAX_TILE_VECTORS], zeros[MAX_TILE_VECTORS], words[MAX_TILE_VECTORS], weights[MAX_TILE_VECTORS];
    load_row(tile, block, sym_const(pool, 0), scales);
    load_row(tile, block, sym_const(pool, 1), zeros);
    Sym word = loop_for(function, "word", sym_const(pool, format.block / per_word));
    load_row(tile, block, sym_plus(word, PARAMETER_ROWS), words);
    for (int i = 0; i < per_word; i++) {
        for (int vector = 0; vector < tile->shape.vectors; vector++) {
            /* With one FMA, a weight of 0 would become the rounding error of zero * scale, which an outlier would
             * amplify. */
            Expr quantized = expr_field(words[vector], i * format.bits, format.bits);
            weights[vector] =
                loop_define(function, expr_mul(expr_binary(EXPR_SUB, quantized, zeros[vector]), scales[vector]));
        }
        Sym step = sym_plus(sym_add(sym_times(number, format.block), sym_times(word, per_word)), i);
        for (int row = 0; row < tile->shape.rows; row++) {
            Sym offset = sym_add(operands->row_offsets[row], sym_mul(step, operands->depth.strides[0]));
            Expr element = loop_define(function, expr_splat(expr_load(operands->left, offset), tile->lanes));
            for (int vector = 0; vector < tile->shape.vectors; vector++)
                loop_assign(function, tile->sums[row][vector],
                            expr_fma(element, weights[vector], tile->sums[row][vector]));
        }
    }
    loop_end(function);
    loop_end(function);
    long_sum_end(&sum);
}
