/* Quantized weights by activations that are quantized too, in integer dot products. */
#include "schedule/cpu/gemm/quantized_dot.h"

#include "base/integer.h"
#include "passes/quantized/blocks.h"

enum { MAX_RECORD_STEPS = 32, MIN_LANES = 4, TASK_RECORDS = 256, LARGEST = 127 };
enum { SCALE_WORD, SUM_WORD, FIRST_BYTES_WORD };

static int record_steps(WeightOnly format) {
    return (int)int_min(format.block, MAX_RECORD_STEPS);
}

static int record_words(WeightOnly format) {
    return FIRST_BYTES_WORD + record_steps(format) / WORD_BYTES;
}

static bool is_bounded(const MicroKernel *micro) {
    return micro->needs & WEIGHTS_BOUNDED;
}

/* The activations of a record. */
typedef struct Steps {
    Function *function;
    int count, lanes;
    bool is_bounded;
    Expr vectors[MAX_RECORD_STEPS / MIN_LANES];
} Steps;

static Expr constant(const Steps *steps, double value) {
    return expr_number(steps->function->pool, DTYPE_F32, value);
}

/* With bounded weights, two neighbours together must be within LARGEST, or else vpmaddubsw would saturate. A NaN or an
 * infinity makes the peak one too, and so reaches the row's results. */
static Expr find_peak(const Steps *steps) {
    Expr peaks = NULL, one = expr_number(steps->function->pool, DTYPE_I32, 1);
    for (int i = 0; i < steps->count; i++) {
        Expr sizes = expr_unary(EXPR_ABS, steps->vectors[i]);
        sizes =
            steps->is_bounded ? expr_primitive("tn_add_partners", DTYPE_F32, steps->lanes, sizes, one, NULL) : sizes;
        peaks = peaks ? expr_binary(EXPR_MAX, peaks, sizes) : sizes;
    }
    Expr peak = loop_define(steps->function, expr_fold(EXPR_MAX, peaks));
    return loop_define(steps->function, expr_binary(EXPR_MAX, peak, constant(steps, 0x1p-118)));
}

/* The norm of the longer half. Where squares would overflow or vanish, its eight pairs bound it instead. */
static Expr find_norm(const Steps *steps, Expr peak) {
    Expr squares = expr_mul(steps->vectors[0], steps->vectors[0]);
    for (int i = 1; i < steps->count; i++)
        squares = expr_fma(steps->vectors[i], steps->vectors[i], squares);
    squares = expr_primitive("tn_sum_halves", DTYPE_F32, steps->lanes, squares, NULL, NULL);
    Expr norm = expr_unary(EXPR_SQRT, loop_define(steps->function, expr_fold(EXPR_MAX, squares)));
    Expr is_usual = expr_binary(EXPR_AND, expr_binary(EXPR_LT, constant(steps, 0x1p-40), peak),
                                expr_binary(EXPR_LT, peak, constant(steps, 0x1p40)));
    return expr_select(is_usual, norm, expr_mul(peak, constant(steps, 2.83)));
}

/* With bounded weights, the sum's word instead holds the int16s that cancel the weights' offset of 128. */
static void store_record(const Steps *steps, const Buffer *record) {
    Function *function = steps->function;
    Pool *pool = function->pool;
    Expr peak = find_peak(steps), scale = expr_mul(peak, constant(steps, 1.0 / LARGEST)), sums = NULL;
    if (steps->is_bounded)
        scale =
            expr_binary(EXPR_MAX, scale, expr_mul(find_norm(steps, peak), constant(steps, 1.0 / UNROUNDED_HALF_NORM)));
    scale = loop_define(function, scale);
    Expr factor = loop_define(function, expr_splat(expr_binary(EXPR_DIV, constant(steps, 1), scale), steps->lanes));
    const Buffer *bytes = loop_view_as(function, record, sym_const(pool, FIRST_BYTES_WORD), DTYPE_I8);
    for (int i = 0; i < steps->count; i++) {
        Expr rounded = loop_define(function, expr_unary(EXPR_ROUND, expr_mul(steps->vectors[i], factor)));
        loop_store(function, bytes, sym_const(pool, (int64_t)i * steps->lanes), rounded, NULL);
        sums = sums ? expr_add(sums, rounded) : rounded;
    }
    loop_store(function, record, sym_const(pool, SCALE_WORD), scale, NULL);
    Expr offsets = expr_mul(sums, expr_splat(constant(steps, -128), steps->lanes));
    if (steps->is_bounded)
        loop_store(function, loop_view_as(function, record, sym_const(pool, SUM_WORD), DTYPE_I32), sym_const(pool, 0),
                   expr_primitive("tn_pack_halves", DTYPE_I32, 1, offsets, NULL, NULL), NULL);
    else
        loop_store(function, record, sym_const(pool, SUM_WORD), expr_fold(EXPR_ADD, sums), NULL);
}

void quantized_dot_locate_left(Kernel *kernel, Gemm *gemm, const MicroKernel *micro) {
    Pool *pool = kernel->pool;
    const Contraction *matmul = &gemm->contraction;
    int steps = record_steps(gemm->weight_only), words = record_words(gemm->weight_only), lanes = kernel->target->lanes;
    Shape records = {3, {matmul->batches, matmul->rows, sym_over(matmul->channels, steps)}};
    Sym count = shape_count(pool, &records), each = sym_const(pool, TASK_RECORDS);
    gemm->left = kernel_temporary(kernel, DTYPE_F32, &(Shape){2, {count, sym_const(pool, words)}});
    gemm->left_offset =
        sym_times(sym_mul(sym_add(sym_mul(matmul->batch, matmul->rows), matmul->row), records.dims[2]), words);

    Expr element = contraction_read(kernel, matmul, LEFT);
    Function *function = kernel_add_stage(kernel, sym_ceil_div(count, each), NULL, "quantize blocks");
    Sym begin = sym_mul(function->task, each), number = sym_variable("record", count);
    loop_bind_symbol(function, number,
                     expr_index(loop_range(function, "record", begin, sym_min(sym_add(begin, each), count))));
    Index place = index_unflatten(number, &records);
    Steps values = {function, steps / lanes, lanes, .is_bounded = is_bounded(micro)};
    for (int i = 0; i < values.count; i++) {
        Scope *scope = scope_create(function, lanes);
        scope_bind(scope, matmul->batch, place.at[0]);
        scope_bind(scope, matmul->row, place.at[1]);
        scope_bind_lanes(scope, matmul->term, sym_plus(sym_times(place.at[2], steps), (int64_t)i * lanes), NULL);
        values.vectors[i] = loop_define(function, expr_splat(lower(scope, element), lanes));
    }
    store_record(&values, loop_view(function, gemm->left, sym_times(number, words)));
    loop_end(function);
}

/* The integer sums of one record of each row. */
typedef struct Partial {
    const Tile *tile;
    bool is_nibbles;
    const Buffer *records[MAX_TILE_ROWS];
    Expr sums[MAX_TILE_ROWS][MAX_TILE_VECTORS];
} Partial;

/* Adds four steps: `weights` by word number `word` of each record's bytes. */
static void add_steps(const Partial *partial, const Expr *weights, int word) {
    const Tile *tile = partial->tile;
    for (int row = 0; row < tile->shape.rows; row++) {
        Expr activations = tile_read(tile, tile->micro->broadcast, partial->records[row],
                                     sym_const(tile->function->pool, FIRST_BYTES_WORD + word));
        for (int vector = 0; vector < tile->shape.vectors; vector++) {
            Expr sum = partial->sums[row][vector];
            loop_assign(
                tile->function, sum,
                expr_primitive(tile->micro->multiply_add, DTYPE_I32, tile->lanes, weights[vector], activations, sum));
        }
    }
}

static void add_record(const Partial *partial, const QuantizedBlock *block, Sym record) {
    const Tile *tile = partial->tile;
    int halves = partial->is_nibbles ? 2 : 1, rows = record_steps(block->format) / WORD_BYTES / halves;
    for (int row = 0; row < rows; row++) {
        Expr words[MAX_TILE_VECTORS], weights[MAX_TILE_VECTORS];
        quantized_block_words(block, sym_plus(sym_times(record, rows), row), words);
        for (int half = 0; half < halves; half++) {
            Expr shift = expr_number(tile->function->pool, DTYPE_I32, 4 * half);
            for (int vector = 0; vector < tile->shape.vectors; vector++)
                weights[vector] = partial->is_nibbles
                                      ? loop_define(tile->function, expr_primitive("tn_nibbles", DTYPE_F32, tile->lanes,
                                                                                   words[vector], shift, NULL))
                                      : words[vector];
            add_steps(partial, weights, row * halves + half);
        }
    }
}

/* What the dot products have taken from each weight. */
static int centre_of(const MicroKernel *micro) {
    return micro->needs & HAS_BYTE_PAIRS ? 128 : 0;
}

/* sum((quantized - zero) * activation) = dot + (centre - zero) * sum(activation), which floats hold exactly. */
static void add_scaled(const Partial *partial, const QuantizedBlock *block) {
    const Tile *tile = partial->tile;
    Function *function = tile->function;
    Expr scales[MAX_TILE_VECTORS], zeros[MAX_TILE_VECTORS];
    Expr centre = expr_number(function->pool, DTYPE_F32, centre_of(tile->micro));
    quantized_block_parameters(block, scales, zeros);
    for (int row = 0; row < tile->shape.rows; row++) {
        const char *broadcast = tile->micro->broadcast;
        Expr scale = tile_read(tile, broadcast, partial->records[row], sym_const(function->pool, SCALE_WORD));
        Expr total = tile_read(tile, broadcast, partial->records[row], sym_const(function->pool, SUM_WORD));
        for (int vector = 0; vector < tile->shape.vectors; vector++) {
            Expr dot = partial->sums[row][vector], sum = tile->sums[row][vector];
            if (partial->is_nibbles || is_bounded(tile->micro))
                dot = expr_primitive("tn_end_int16", DTYPE_I32, tile->lanes, dot, NULL, NULL);
            dot = expr_cast(dot, DTYPE_F32);
            if (block->format.zero != centre)
                dot = expr_fma(expr_sub(expr_splat(centre, tile->lanes), zeros[vector]), total, dot);
            loop_assign(function, sum, expr_fma(dot, expr_mul(scale, scales[vector]), sum));
        }
    }
}

void quantized_dot_accumulate(const Tile *tile, const QuantizedChunk *chunk, const TileOperands *operands) {
    Function *function = tile->function;
    Pool *pool = function->pool;
    int64_t records = chunk->format.block / record_steps(chunk->format);
    Sym number = loop_for(function, "block", sym_const(pool, chunk->count));
    QuantizedBlock block = quantized_block_at(function, chunk, number, tile->shape.vectors, tile->lanes);
    Sym record = loop_for(function, "record", sym_const(pool, records));
    Sym offset = sym_times(sym_add(sym_times(number, records), record), record_words(chunk->format));
    Partial partial = {.tile = tile, .is_nibbles = chunk->format.bits == 4};
    for (int row = 0; row < tile->shape.rows; row++) {
        partial.records[row] = loop_view(function, operands->left, sym_add(operands->row_offsets[row], offset));
        Expr start = is_bounded(tile->micro)
                         ? expr_load(loop_view_as(function, partial.records[row], sym_const(pool, SUM_WORD), DTYPE_I32),
                                     sym_const(pool, 0))
                         : expr_number(pool, DTYPE_I32, 0);
        for (int vector = 0; vector < tile->shape.vectors; vector++)
            partial.sums[row][vector] = loop_define(function, expr_splat(start, tile->lanes));
    }
    add_record(&partial, &block, record);
    add_scaled(&partial, &block);
    loop_end(function);
    loop_end(function);
}
