/* The Multiplier without tensor cores. Each thread multiplies, for each term, a few rows by a few columns.
 *
 * Its rows and columns come in runs of up to four, which it reads from shared memory in one access. A warp is 4 threads
 * tall and 8 wide, so that it reads 32 consecutive words of each side at most, with no conflict between banks. */
#include "base/integer.h"
#include "schedule/gpu/gemm/block.h"

enum { LONGEST_RUN = 4, WARP_HEIGHT = 4, WARP_WIDTH = 8 };

static const BlockShape shapes[] = {
    {{128, 128}, 8, {16, 16}}, {{128, 64}, 16, {16, 16}}, {{64, 64}, 16, {16, 16}},
    {{128, 32}, 16, {32, 8}},  {{32, 64}, 16, {8, 16}},   {{128, 16}, 16, {16, 8}},
    {{32, 32}, 32, {16, 8}},   {{16, 64}, 16, {8, 16}},   {{0}, 0, {0}},
};

static int own_count(const BlockShape *shape, Side side) {
    return shape->sizes[side] / shape->workers[side];
}

static int run_of(const BlockShape *shape, Side side) {
    return (int)int_min(own_count(shape, side), LONGEST_RUN);
}

static int run_length(const BlockShape *shape) {
    return run_of(shape, RIGHT);
}

/* The place in the tile of the thread's own row or column number `own`. */
static Sym locate(const Block *block, Side side, Sym own) {
    const BlockShape *shape = block->shape;
    Pool *pool = own->pool;
    Shape grid = shape_from_ints(
        pool,
        (int64_t[]){shape->workers[LEFT] / WARP_HEIGHT, shape->workers[RIGHT] / WARP_WIDTH, WARP_HEIGHT, WARP_WIDTH},
        4);
    Index place = index_unflatten(block->function->thread, &grid);
    Sym worker = sym_add(sym_mul(place.at[side], grid.dims[2 + side]), place.at[2 + side]);
    Sym run = sym_const(pool, run_of(shape, side));
    return sym_add(sym_mul(sym_add(sym_times(sym_div(own, run), shape->workers[side]), worker), run),
                   sym_mod(own, run));
}

static void multiply(const Block *block, const Sym *offsets) {
    Function *function = block->function;
    const BlockShape *shape = block->shape;
    const Buffer *own[SIDES];
    Sym term = loop_unroll(function, "term", block_depth(block));
    for (Side side = LEFT; side < SIDES; side++) {
        int run = run_of(shape, side);
        own[side] = loop_local(function, block->sums->dtype, own_count(shape, side));
        Sym first = sym_times(loop_unroll(function, "run", own_count(shape, side) / run), run);
        Sym offset = sym_add(offsets[side], block_offset(block, side, locate(block, side, first), term));
        loop_move(function, expr_load(own[side], first), expr_load(block->tiles[side], offset), run);
        loop_end(function);
    }
    Sym row = loop_unroll(function, "row", own_count(shape, LEFT));
    Sym column = loop_unroll(function, "column", own_count(shape, RIGHT));
    Sym sum = sym_add(sym_times(row, own_count(shape, RIGHT)), column);
    loop_store(function, block->sums, sum,
               expr_fma(expr_load(own[LEFT], row), expr_load(own[RIGHT], column), expr_load(block->sums, sum)), NULL);
    loop_end(function);
    loop_end(function);
    loop_end(function);
}

static void locate_run(const Block *block, Sym run, Sym *places) {
    int length = run_length(block->shape);
    Sym per_row = sym_const(run->pool, own_count(block->shape, RIGHT) / length);
    places[LEFT] = locate(block, LEFT, sym_div(run, per_row));
    places[RIGHT] = locate(block, RIGHT, sym_times(sym_mod(run, per_row), length));
}

static int operand_registers(const BlockShape *shape) {
    return own_count(shape, LEFT) + own_count(shape, RIGHT);
}

/* Each element that a thread reads from shared memory takes about as long as a multiplication or two. */
static double step_cycles(const Gpu *gpu, const BlockShape *shape) {
    double rows = own_count(shape, LEFT), columns = own_count(shape, RIGHT);
    return (rows * columns + 1.5 * (rows + columns)) * shape->workers[LEFT] * shape->workers[RIGHT] * shape->words /
           gpu->lanes;
}

const Multiplier thread_multiplier = {shapes, 1, 1, multiply, run_length, locate_run, operand_registers, step_cycles};
