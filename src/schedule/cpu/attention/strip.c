/* The matmuls of a strip of queries, and its ways into and out of the transposed layout. */
#include "schedule/cpu/attention/strip.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "schedule/cpu/gemm/accumulate.h"

#include <math.h>

enum { PLANNED_QUERIES = 128, PLANNED_STEPS = 64 };

static TileShape choose_tile(const Target *target, Sym queries) {
    const MicroKernel *micro = micro_kernel_plain(DTYPE_F32);
    TileShape best = {1, 1};
    double least = INFINITY;
    for (TileShape tile = {1, 1}; tile.vectors <= MAX_TILE_VECTORS; tile.vectors++) {
        int64_t width = (int64_t)tile.vectors * target->lanes;
        double strips = sym_is_const(queries) ? (double)int_ceil_div(queries->value, width)
                                              : (double)sym_planned(queries, PLANNED_QUERIES) / (double)width + 0.5;
        for (tile.rows = 1; tile.rows <= MAX_SCATTERED_ROWS && tile_fits(target, micro, tile); tile.rows++) {
            double cycles = strips * tile_cycles(target, micro, tile, PLANNED_STEPS) / tile.rows;
            best = cycles < least ? tile : best;
            least = fmin(cycles, least);
        }
    }
    return best;
}

/* The transpose of the matmul's right matrix. */
static InPlace locate(Kernel *kernel, const Contraction *matmul, bool is_keys) {
    Operand operand = operand_locate_anywhere(kernel, matmul->right, is_keys);
    Sym zero = sym_const(kernel->pool, 0);
    Index start = contraction_right_index(matmul, matmul->right_batch, (Term){zero, zero}, matmul->column);
    return (InPlace){operand.buffer, matmul->column, operand_offset(&operand, &start),
                     operand_stride(&operand, operand.shape.rank - 2)};
}

Strips strips_create(const Attention *attention) {
    Kernel *kernel = attention->kernel;
    Strips s = {.attention = attention,
                .tile = choose_tile(kernel->target, attention->scores.rows),
                .lanes = kernel->target->lanes};
    s.width = (int64_t)s.tile.vectors * s.lanes;
    s.keys = locate(kernel, &attention->scores, true);
    s.values = locate(kernel, &attention->mixing, false);
    return s;
}

Sym strip_floats(const Strips *s, Sym rows) {
    return sym_times(sym_plus(rows, int_max(s->lanes, s->tile.rows)), s->width);
}

Sym strip_offset(const Strips *s, Sym row, int vector) {
    return sym_plus(sym_times(row, s->width), (int64_t)vector * s->lanes);
}

Expr strip_load(const Strips *s, const Buffer *array, Sym row, int vector) {
    return loop_define(s->function, expr_load_vector(array, strip_offset(s, row, vector), s->lanes, NULL));
}

Scope *strip_scope(const Strips *s, Sym first) {
    const Contraction *scores = &s->attention->scores;
    bool is_whole = sym_is(sym_mod(scores->rows, sym_const(first->pool, s->width)), 0);
    Scope *scope = scope_nest(s->scope);
    scope_bind_lanes(scope, scores->row, first, is_whole ? NULL : lanes_below(first, scores->rows, s->lanes));
    return scope;
}

/* A square of vectors, in loops over those of an array's first `rows` rows. */
typedef struct Square {
    Sym row, lane; /* its first, in the array */
    const Buffer *vectors;
} Square;

static Square for_each_square(const Strips *s, Sym rows) {
    Function *function = s->function;
    Sym lanes = sym_const(function->pool, s->lanes);
    Square square = {.row = sym_mul(loop_for(function, "square", sym_ceil_div(rows, lanes)), lanes)};
    square.lane = sym_mul(loop_for(function, "vector", sym_const(function->pool, s->tile.vectors)), lanes);
    square.vectors = loop_local(function, DTYPE_F32, (int64_t)s->lanes * s->lanes);
    return square;
}

static Sym place_of_square(const Strips *s, const Square *square, int row) {
    return sym_add(strip_offset(s, sym_plus(square->row, row), 0), square->lane);
}

/* The lanes beyond the last query repeat it. */
void strip_gather(const Strips *s, Sym first_query, Expr element, Sym variable, Keys range, const Buffer *array) {
    Function *function = s->function;
    Pool *pool = function->pool;
    const Contraction *scores = &s->attention->scores;
    Square square = for_each_square(s, range.count);
    Sym active = lanes_below(square.row, range.count, s->lanes);
    Sym i = loop_for(function, "i", sym_const(pool, s->lanes)), query = sym_variable("query", scores->rows);
    loop_bind_symbol(function, query,
                     expr_index(sym_min(sym_add(first_query, sym_add(square.lane, i)), sym_plus(query->extent, -1))));
    Scope *scope = scope_nest(s->scope);
    scope_bind(scope, scores->row, query);
    scope_bind_lanes(scope, variable, sym_add(range.first, square.row), active);
    loop_store(function, square.vectors, sym_times(i, s->lanes), expr_splat(lower(scope, element), s->lanes), NULL);
    loop_end(function);
    loop_transpose(function, square.vectors);
    for (int row = 0; row < s->lanes; row++)
        loop_store(function, array, place_of_square(s, &square, row),
                   expr_load_vector(square.vectors, sym_const(pool, (int64_t)row * s->lanes), s->lanes, NULL), NULL);
    loop_end(function);
    loop_end(function);
}

static Sym row_offset(const Strips *s, const InPlace *matrix, Sym row) {
    Scope *scope = scope_nest(s->scope);
    scope_bind(scope, matrix->row, row);
    return scope_resolve(scope, matrix->offset);
}

static Tile multiply(const Strips *s, int rows, TileOperands *operands, const InPlace *matrix, Sym steps) {
    operands->left = matrix->buffer;
    operands->panel_offset = sym_const(steps->pool, 0);
    depth_add(&operands->depth, steps, matrix->stride);
    Tile tile = tile_create(s->function, micro_kernel_plain(DTYPE_F32), (TileShape){rows, s->tile.vectors}, s->lanes);
    tile_accumulate(&tile, operands);
    return tile;
}

/* The rows beyond the last key repeat it. */
void strip_score(const Strips *s, const Buffer *queries, Keys keys, const Buffer *scores) {
    const Contraction *matmul = &s->attention->scores;
    Sym height = sym_const(keys.count->pool, s->tile.rows);
    Sym slot = sym_mul(loop_for(s->function, "tile", sym_ceil_div(keys.count, height)), height);
    TileOperands operands = {.panel = queries};
    for (int row = 0; row < s->tile.rows; row++)
        operands.row_offsets[row] =
            row_offset(s, &s->keys, sym_min(sym_plus(sym_add(keys.first, slot), row), sym_plus(matmul->columns, -1)));
    Tile tile = multiply(s, s->tile.rows, &operands, &s->keys, matmul->channels);
    tile_store(&tile, scores, strip_offset(s, slot, 0));
    loop_end(s->function);
}

/* Some tiles of equal height, down the channels of the values. */
typedef struct Band {
    Sym first, tiles;
    int height;
} Band;

static void mix_band(const Strips *s, Band band, const Buffer *weights, Keys keys, const Buffer *decay,
                     const Buffer *outputs) {
    if (sym_is(band.tiles, 0))
        return;
    Sym channel = sym_add(band.first, sym_times(loop_for(s->function, "tile", band.tiles), band.height));
    TileOperands operands = {.panel = weights};
    for (int row = 0; row < band.height; row++)
        operands.row_offsets[row] =
            sym_add(row_offset(s, &s->values, sym_plus(channel, row)), sym_mul(keys.first, s->values.stride));
    Tile tile = multiply(s, band.height, &operands, &s->values, keys.count);
    for (int vector = 0; vector < s->tile.vectors && decay; vector++) {
        Expr factor = strip_load(s, decay, sym_const(channel->pool, 0), vector);
        for (int row = 0; row < band.height; row++)
            loop_assign(
                s->function, tile.sums[row][vector],
                expr_fma(strip_load(s, outputs, sym_plus(channel, row), vector), factor, tile.sums[row][vector]));
    }
    tile_store(&tile, outputs, strip_offset(s, channel, 0));
    loop_end(s->function);
}

/* A known number of channels goes to tiles whose heights differ by at most 1. */
void strip_mix(const Strips *s, const Buffer *weights, Keys keys, const Buffer *decay, const Buffer *outputs) {
    Sym channels = s->attention->mixing.columns;
    Band tall = {sym_const(channels->pool, 0), sym_over(channels, s->tile.rows), s->tile.rows}, low = {.height = 1};
    if (sym_is_const(channels)) {
        int64_t tiles = int_ceil_div(channels->value, s->tile.rows);
        tall.height = (int)int_ceil_div(channels->value, tiles);
        tall.tiles = sym_plus(channels, -tiles * (tall.height - 1));
        low.height = (int)int_max(tall.height - 1, 1);
    }
    low.first = sym_times(tall.tiles, tall.height);
    low.tiles = sym_over(sym_sub(channels, low.first), low.height);
    mix_band(s, tall, weights, keys, decay, outputs);
    mix_band(s, low, weights, keys, decay, outputs);
}

void strip_finish(const Strips *s, Sym first_query, const Buffer *outputs, const Buffer *factors) {
    Function *function = s->function;
    const Contraction *mixing = &s->attention->mixing;
    Finish finish = finish_result(s->attention->kernel, mixing);
    Square square = for_each_square(s, mixing->columns);
    for (int row = 0; row < s->lanes; row++) {
        Expr sums = expr_load_vector(outputs, place_of_square(s, &square, row), s->lanes, NULL);
        loop_store(function, square.vectors, sym_const(function->pool, (int64_t)row * s->lanes),
                   factors ? expr_mul(sums, expr_load_vector(factors, square.lane, s->lanes, NULL)) : sums, NULL);
    }
    loop_transpose(function, square.vectors);
    Sym first = sym_add(first_query, square.lane), query = sym_variable("query", mixing->rows);
    Sym i = loop_for(function, "i", lanes_below(first, mixing->rows, s->lanes));
    loop_bind_symbol(function, query, expr_index(sym_add(first, i)));
    finish_vector(&finish, s->scope, query, square.row,
                  loop_define(function, expr_load_vector(square.vectors, sym_times(i, s->lanes), s->lanes, NULL)));
    loop_end(function);
    loop_end(function);
    loop_end(function);
}
