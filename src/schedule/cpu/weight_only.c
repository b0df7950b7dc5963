/* Weights that stay 4-bit or 8-bit integers in memory. */
#include "schedule/cpu/weight_only.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "ops/constant.h"
#include "schedule/cpu/long_sum.h"

#include <math.h>

enum { WORD_BITS = 32, PARAMETER_ROWS = 2, MIN_BLOCK = 16, MAX_BLOCK = 256, PREFETCH_FLOATS = 1024 };

/* A weight is (level - zero) * scale, where `level` is a load of `stored` integers. */
typedef struct Weight {
    Expr level, zero, scale;
    DType stored;
} Weight;

static Weight read_weight(Pool *pool, const Gemm *product, Sym channel, Sym column) {
    Sym first = sym_const(pool, 0);
    Index index = product->right_index(product->node, first, first, channel, column);
    Expr element = constant_read(pool, product->node->operands[1], &index);
    if (element->op != EXPR_MUL)
        return (Weight){0};
    Weight weight = {element->args[0], expr_number(pool, DTYPE_F32, 0), element->args[1], DTYPE_NONE};
    if (weight.level->op == EXPR_SUB) {
        weight.zero = weight.level->args[1];
        weight.level = weight.level->args[0];
    }
    if (weight.level->op != EXPR_CAST || weight.level->format != DTYPE_F32)
        return (Weight){0};
    weight.level = weight.level->args[0];
    weight.stored = weight.level->op == EXPR_LOAD ? weight.level->buffer->dtype : DTYPE_NONE;
    return weight.stored && dtype_is_integer(weight.stored) && dtype_bits(weight.stored) <= 8 ? weight : (Weight){0};
}

static WeightOnly try_block(Pool *pool, const Gemm *product, int64_t block) {
    Sym step = sym_variable("step", sym_const(pool, block));
    Sym start = sym_times(sym_variable("block", sym_over(product->sizes.channels, block)), block);
    Weight weight = read_weight(pool, product, sym_add(start, step), product->column);
    /* A level that is the same in every column would be read as a constant while packing, not as a load. */
    if (!weight.level || !symset_has(weight.level->symbols, product->column) ||
        symset_has(weight.zero->symbols, step) || symset_has(weight.scale->symbols, step))
        return (WeightOnly){0};
    return (WeightOnly){dtype_bits(weight.stored) <= 4 ? 4 : 8, block};
}

WeightOnly weight_only_find(const Kernel *kernel, const Gemm *product) {
    const GemmSizes *sizes = &product->sizes;
    WeightOnly narrow = {0};
    if (!sizes->has_weights || product->node->op != &op_matmul || !sym_is(product->right_batches, 1))
        return narrow;
    for (int64_t block = MAX_BLOCK; block >= MIN_BLOCK && !narrow.bits; block /= 2)
        narrow = sizes->channels->value % block ? narrow : try_block(kernel->pool, product, block);
    return narrow;
}

static int64_t block_rows(WeightOnly narrow) {
    return PARAMETER_ROWS + narrow.block * narrow.bits / WORD_BITS;
}

/* Unpacking a vector of weights takes about as long as multiplying it by two more rows. Symbolic rows are planned for
 * as the few of token generation, for which these weights are meant. */
double weight_only_cycles(const Target *target, const Gemm *product, TileShape tile) {
    const GemmSizes *sizes = &product->sizes;
    WeightOnly narrow = product->narrow;
    if (!narrow.bits || (tile.rows + 2) * tile.vectors + 3 > target->registers || tile.rows > MAX_SCATTERED_ROWS ||
        tile.rows > sizes->rows->high)
        return INFINITY;
    int64_t steps = sizes->channels->value, width = (int64_t)tile.vectors * target->lanes;
    double panels = (double)int_ceil_div(sizes->columns->value, width);
    double computing = panels * tile_cycles((TileShape){tile.rows + 2, tile.vectors}, steps);
    double words = (double)steps / (double)narrow.block * (double)block_rows(narrow);
    double streaming = panels * words * (double)width * 4 / MEMORY_BYTES_PER_CYCLE;
    if (!sym_is_const(sizes->rows))
        return computing / tile.rows + streaming;
    return fmax(computing * (double)int_ceil_div(sizes->rows->value, tile.rows), streaming) *
           (double)sym_typical(sizes->batches);
}

/* Signed levels are stored with this added. */
static double bias_of(const Weight *weight, WeightOnly narrow) {
    return dtype_is_signed(weight->stored) ? 1 << (narrow.bits - 1) : 0;
}

static Expr pack_word(Pool *pool, const Gemm *product, Sym first, Sym column) {
    WeightOnly narrow = product->narrow;
    Expr word = NULL;
    for (int i = 0; i < WORD_BITS / narrow.bits; i++) {
        Weight weight = read_weight(pool, product, sym_plus(first, i), column);
        Expr level =
            expr_add(expr_cast(weight.level, DTYPE_U32), expr_number(pool, DTYPE_U32, bias_of(&weight, narrow)));
        word =
            i ? expr_binary(EXPR_OR, word, expr_binary(EXPR_SHL, level, expr_number(pool, DTYPE_U32, i * narrow.bits)))
              : level;
    }
    return word;
}

const Buffer *weight_only_pack(Kernel *kernel, const Gemm *product, int64_t width) {
    Pool *pool = kernel->pool;
    WeightOnly narrow = product->narrow;
    const GemmSizes *sizes = &product->sizes;
    const int64_t dims[] = {int_ceil_div(sizes->columns->value, width), sizes->channels->value / narrow.block,
                            block_rows(narrow), width};
    Tabulation table = {.dtype = DTYPE_U32, .shape = shape_from_ints(pool, dims, COUNT_OF(dims))};
    table.index = index_variables(&table.shape);
    const Sym *at = table.index.at;
    Sym start = sym_times(at[1], narrow.block);
    Sym column = sym_min(sym_add(sym_times(at[0], width), at[3]), sym_plus(sizes->columns, -1));
    Sym word = sym_max(sym_plus(at[2], -PARAMETER_ROWS), sym_const(pool, 0));

    Weight weight = read_weight(pool, product, start, column);
    Expr zero = expr_add(weight.zero, expr_number(pool, DTYPE_F32, bias_of(&weight, narrow)));
    Expr parameter = expr_if(sym_eq(at[2], sym_const(pool, 0)), weight.scale, zero);
    table.element = expr_if(sym_lt(at[2], sym_const(pool, PARAMETER_ROWS)), expr_bitcast(parameter, DTYPE_U32),
                            pack_word(pool, product, sym_add(start, sym_times(word, WORD_BITS / narrow.bits)), column));
    return kernel_packed(kernel, &table);
}

static void load_row(const Tile *tile, const Buffer *block, Sym row, Expr *vectors) {
    for (int vector = 0; vector < tile->shape.vectors; vector++) {
        Sym offset = sym_times(sym_plus(sym_times(row, tile->shape.vectors), vector), tile->lanes);
        loop_prefetch(tile->function, block, sym_plus(offset, PREFETCH_FLOATS));
        vectors[vector] = loop_define(tile->function, expr_load_vector(block, offset, tile->lanes, NULL));
    }
}

void weight_only_accumulate(const Tile *tile, const Gemm *product, const TileOperands *operands, Sym panel) {
    Function *function = tile->function;
    Pool *pool = function->pool;
    WeightOnly narrow = product->narrow;
    int per_word = WORD_BITS / narrow.bits;
    LongSum sum = long_sum_begin(tile, product->sizes.channels);
    Sym blocks = sym_over(product->sizes.channels, narrow.block), number = loop_for(function, "block", blocks);
    if (sum.totals) {
        loop_if(function, expr_condition(sym_eq(sym_mod(number, sym_const(pool, MAX_RUN_STEPS / narrow.block)),
                                                sym_const(pool, 0))));
        long_sum_carry(&sum, number);
        loop_end(function);
    }
    int64_t block_floats = block_rows(narrow) * tile->shape.vectors * tile->lanes;
    const Buffer *block =
        loop_view(function, operands->panel, sym_times(sym_add(sym_mul(panel, blocks), number), block_floats));
    Expr scales[MAX_TILE_VECTORS], zeros[MAX_TILE_VECTORS], words[MAX_TILE_VECTORS], weights[MAX_TILE_VECTORS];
    load_row(tile, block, sym_const(pool, 0), scales);
    load_row(tile, block, sym_const(pool, 1), zeros);
    Sym word = loop_for(function, "word", sym_const(pool, narrow.block / per_word));
    load_row(tile, block, sym_plus(word, PARAMETER_ROWS), words);
    for (int i = 0; i < per_word; i++) {
        for (int vector = 0; vector < tile->shape.vectors; vector++) {
            /* One FMA would leave a weight of 0 as the rounding of zero * scale, for an outlier to multiply. */
            Expr level = expr_field(words[vector], i * narrow.bits, narrow.bits);
            weights[vector] =
                loop_define(function, expr_mul(expr_binary(EXPR_SUB, level, zeros[vector]), scales[vector]));
        }
        Sym step = sym_plus(sym_add(sym_times(number, narrow.block), sym_times(word, per_word)), i);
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
