/* The Multiplier for tensor cores. Each warp multiplies 16 rows by 8 columns by 8 words at a time.
 *
 * Counted in 32-bit words, PTX lays out the fragments of float16, bfloat16, TF32 and int8 alike. Thread 4g + t holds:
 *
 *     of the left     (row g, word t)   (row g + 8, word t)   (row g, word t + 4)   (row g + 8, word t + 4)
 *     of the right    (column g, word t)   (column g, word t + 4)
 *     of the sums     (row g, columns 2t and 2t + 1)   (row g + 8, the same)
 *
 * One ldmatrix gives it the left's four, or the right's two for each of two neighbouring groups of columns. It can
 * also transpose 16-bit elements, whose tiles may therefore lie either way. */
#include "schedule/gpu/gemm/block.h"

#include <math.h>

enum { FRAGMENT_ROWS = 16, FRAGMENT_COLUMNS = 8, FRAGMENT_WORDS = 8, MATRIX_ROWS = 8, MATRIX_WORDS = 4 };
enum { SHARED_WORDS = 32 }; /* that a multiprocessor moves in a cycle */

static const BlockShape shapes[] = {
    {{128, 128}, 16, {2, 4}}, {{128, 64}, 16, {4, 2}}, {{64, 64}, 16, {2, 2}},
    {{128, 32}, 16, {4, 1}},  {{32, 64}, 16, {2, 2}},  {{128, 16}, 16, {4, 1}},
    {{32, 32}, 32, {2, 2}},   {{16, 64}, 16, {1, 4}},  {{0}, 0, {0}},
};

/* The rows or columns of one warp. */
static int own_count(const BlockShape *shape, Side side) {
    return shape->sizes[side] / shape->workers[side];
}

static Sym warp_start(const Block *block, Side side) {
    Sym warp = sym_over(block->function->thread, WARP_THREADS);
    Sym across = sym_const(warp->pool, block->shape->workers[RIGHT]);
    return sym_times(side == LEFT ? sym_div(warp, across) : sym_mod(warp, across), own_count(block->shape, side));
}

/* The thread's number in its warp, as digits of the given bases. */
static Index lane_digits(const Block *block, const int64_t *bases, int count) {
    Pool *pool = block->function->pool;
    Shape shape = shape_from_ints(pool, bases, count);
    return index_unflatten(sym_mod(block->function->thread, sym_const(pool, WARP_THREADS)), &shape);
}

/* The words of every 16 rows or columns of the warp, four in each thread. */
static const Buffer *load_fragments(const Block *block, Side side, Sym start, Sym first_word) {
    Function *function = block->function;
    int groups = own_count(block->shape, side) / FRAGMENT_ROWS;
    const Buffer *words = loop_local(function, DTYPE_U32, 4 * groups);
    Index lane = lane_digits(block, (int64_t[]){2, 2, MATRIX_ROWS}, 3);
    Sym lower_half = lane.at[side == LEFT ? 1 : 0], later_words = lane.at[side == LEFT ? 0 : 1];
    Sym group = loop_unroll(function, "group", groups);
    Sym outer =
        sym_add(warp_start(block, side), sym_add(sym_times(group, FRAGMENT_ROWS), sym_times(lower_half, MATRIX_ROWS)));
    Sym term =
        sym_times(sym_add(first_word, sym_times(later_words, MATRIX_WORDS)), block_depth(block) / block->shape->words);
    Sym *line = block->is_row_major[side] ? &outer : &term;
    *line = sym_add(*line, lane.at[2]);
    loop_load_matrices(function, expr_load(words, sym_times(group, 4)),
                       expr_load(block->tiles[side], sym_add(start, block_offset(block, side, outer, term))),
                       !block->is_row_major[side]);
    loop_end(function);
    return words;
}

static void multiply_fragments(const Block *block, const Sym *offsets, const Buffer *held) {
    Function *function = block->function;
    int across = own_count(block->shape, RIGHT) / FRAGMENT_COLUMNS;
    Sym part = loop_unroll(function, "part", block->shape->words / FRAGMENT_WORDS),
        first_word = sym_times(part, FRAGMENT_WORDS);
    const Buffer *left = held ? held : load_fragments(block, LEFT, offsets[LEFT], first_word);
    const Buffer *right = load_fragments(block, RIGHT, offsets[RIGHT], first_word);
    Sym row = loop_unroll(function, "row", own_count(block->shape, LEFT) / FRAGMENT_ROWS);
    Sym column = loop_unroll(function, "column", across);
    loop_mma(function, block->arithmetic.formats[LEFT],
             expr_load(block->sums, sym_times(sym_add(sym_times(row, across), column), 4)),
             expr_load(left, sym_times(held ? part : row, 4)), expr_load(right, sym_times(column, 2)));
    loop_end(function);
    loop_end(function);
    loop_end(function);
}

static void multiply(const Block *block, const Sym *offsets) {
    multiply_fragments(block, offsets, NULL);
}

void warp_multiply_held(const Block *block, const Buffer *fragments) {
    multiply_fragments(block, (Sym[]){NULL, sym_const(block->function->pool, 0)}, fragments);
}

static int run_length(const BlockShape *shape) {
    (void)shape;
    return 2;
}

static void locate_run(const Block *block, Sym run, Sym *places) {
    const BlockShape *shape = block->shape;
    Shape runs = shape_from_ints(
        run->pool, (int64_t[]){own_count(shape, LEFT) / FRAGMENT_ROWS, own_count(shape, RIGHT) / FRAGMENT_COLUMNS, 2},
        3);
    Index fragment = index_unflatten(run, &runs), lane = lane_digits(block, (int64_t[]){8, 4}, 2);
    places[LEFT] = sym_add(sym_add(warp_start(block, LEFT), sym_times(fragment.at[0], FRAGMENT_ROWS)),
                           sym_add(sym_times(fragment.at[2], MATRIX_ROWS), lane.at[0]));
    places[RIGHT] = sym_add(sym_add(warp_start(block, RIGHT), sym_times(fragment.at[1], FRAGMENT_COLUMNS)),
                            sym_times(lane.at[1], 2));
}

static int operand_registers(const BlockShape *shape) {
    return (own_count(shape, LEFT) + own_count(shape, RIGHT)) * FRAGMENT_WORDS / WARP_THREADS;
}

/* A word of any format takes as long as two float16s. Shared memory is written once, and read by each warp. */
static double step_cycles(const Gpu *gpu, const BlockShape *shape) {
    int warps = shape->workers[LEFT] * shape->workers[RIGHT];
    double lines =
        shape->sizes[LEFT] + shape->sizes[RIGHT] + warps * (own_count(shape, LEFT) + own_count(shape, RIGHT));
    return shape->words *
           fmax(2.0 * shape->sizes[LEFT] * shape->sizes[RIGHT] / gpu->tensor_lanes, lines / SHARED_WORDS);
}

/* An mma adds a whole fragment at once, and truncates, which loses as much as two roundings. */
const Multiplier warp_multiplier = {shapes,     WARP_THREADS, FRAGMENT_WORDS / 2, multiply,
                                    run_length, locate_run,   operand_registers,  step_cycles};
