/* A block's tile of a GEMM, with double buffering:
 *
 *     for each step, and once more:
 *         fetch the step's operands into registers
 *         multiply the last step's, from one half of shared memory
 *         commit the registers to the other half
 *         barrier
 *     apply the epilogue to each run of sums, and store it
 *
 * So a fetch is under way while the threads multiply. A tile that overhangs repeats the last row or column, and drops
 * those sums; only terms past the end need zeros. */
#include "schedule/gpu/block.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "schedule/gpu/thread_sums.h"

#include <math.h>

enum {
    PADDING_WORDS = 4, /* after each line of a tile, so that lines start in different banks and stay aligned */
    FETCH_CYCLES = 500,
    FETCHED_BYTES = 32, /* by one multiprocessor in a cycle, from L2 */
    UNIT_REGISTERS = 65536,
};

Block block_first(const Arithmetic *arithmetic) {
    const Multiplier *multiplier = arithmetic->uses_mma ? &warp_multiplier : &thread_multiplier;
    return (Block){.multiplier = multiplier, .shape = multiplier->shapes, .arithmetic = *arithmetic};
}

static DType tile_dtype(const Block *block, Side side) {
    return block->arithmetic.uses_mma ? block->arithmetic.formats[side] : block->arithmetic.sum;
}

static int per_word(const Block *block) {
    return 32 / dtype_bits(tile_dtype(block, LEFT));
}

int block_threads(const Block *block) {
    return block->shape->workers[LEFT] * block->shape->workers[RIGHT] * block->multiplier->worker_threads;
}

int block_depth(const Block *block) {
    return block->shape->words * per_word(block);
}

static int line_length(const Block *block, Side side) {
    return (block->multiplier->is_row_major ? block_depth(block) : block->shape->sizes[side]) +
           PADDING_WORDS * per_word(block);
}

static int tile_elements(const Block *block, Side side) {
    return line_length(block, side) *
           (block->multiplier->is_row_major ? block->shape->sizes[side] : block_depth(block));
}

static int sums_per_thread(const Block *block) {
    return block->shape->sizes[LEFT] * block->shape->sizes[RIGHT] / block_threads(block);
}

int64_t block_shared_bytes(const Block *block) {
    return 2 * dtype_bytes(tile_dtype(block, LEFT), tile_elements(block, LEFT) + tile_elements(block, RIGHT));
}

Sym block_tiles(const Block *block, const Contraction *contraction, Side side) {
    return sym_ceil_div(contraction->sizes[side], sym_const(contraction->terms->pool, block->shape->sizes[side]));
}

Sym block_steps(const Block *block, const Contraction *contraction) {
    return sym_ceil_div(contraction->terms, sym_const(contraction->terms->pool, block_depth(block)));
}

/* Blocks on one multiprocessor hide each other's fetches. Its registers limit how many are resident at once. */
double block_cycles(const Block *block, const Gpu *gpu, double blocks, double steps) {
    const BlockShape *shape = block->shape;
    double fetched = 4.0 * shape->words * (shape->sizes[LEFT] + shape->sizes[RIGHT]);
    double step = fmax(block->multiplier->step_cycles(gpu, shape), fetched / FETCHED_BYTES);
    double together = floor((double)UNIT_REGISTERS / block_threads(block) / (64 + sums_per_thread(block)));
    double per_unit = ceil(blocks / gpu->units);
    return (steps + 2) * fmax(per_unit * step, ceil(per_unit / together) * (FETCH_CYCLES + step / 2));
}

const char *block_describe(Arena *arena, const Block *block) {
    DType format = block->arithmetic.formats[LEFT];
    const char *kind = !block->arithmetic.uses_mma ? NULL
                       : format == DTYPE_F32       ? "tf32"
                       : format == DTYPE_U8        ? "int8"
                                                   : dtype_name(format);
    return arena_format(arena, "tile %dx%d%s%s", block->shape->sizes[LEFT], block->shape->sizes[RIGHT],
                        kind ? ", tensor cores in " : "", kind ? kind : "");
}

Sym block_offset(const Block *block, Side side, Sym outer, Sym term) {
    bool along = block->multiplier->is_row_major;
    return sym_add(sym_times(along ? outer : term, line_length(block, side)), along ? term : outer);
}

void block_start(Block *block, Function *function) {
    block->function = function;
    for (Side side = LEFT; side < SIDES; side++)
        block->tiles[side] = loop_shared(function, tile_dtype(block, side), 2 * tile_elements(block, side));
    block->sums = loop_local(function, block->arithmetic.sum, sums_per_thread(block));
}

/* Loading. */

/* How the threads share the fetching of one side's tile: in strips, along the axis that is consecutive in memory. */
typedef struct Loader {
    const Block *block;
    const Work *work;
    Side side;
    bool along_terms;
    int width, strips; /* of each thread */
    const Buffer *registers;
} Loader;

static bool is_consecutive(Expr element, Sym variable) {
    ExprList nodes = expr_nodes(element);
    for (int i = 0; i < nodes.count && !sym_is_const(variable); i++) {
        Sym stride = nodes.at[i]->op == EXPR_LOAD ? sym_stride(nodes.at[i]->sym, variable) : NULL;
        if (stride && sym_is(stride, 1))
            return true;
    }
    return false;
}

static Loader loader_create(const Block *block, const Work *work, Side side) {
    const Contraction *contraction = work->contraction;
    Expr element = contraction->elements[side];
    Loader loader = {.block = block, .work = work, .side = side};
    loader.along_terms =
        is_consecutive(element, contraction->term) || !is_consecutive(element, contraction->outer[side]);
    int count = block->shape->sizes[side] * block_depth(block) / block_threads(block);
    loader.width = strip_width(loader.along_terms ? contraction->terms : contraction->sizes[side],
                               (int)int_min(count, MOVE_BYTES / 4 * per_word(block)));
    loader.strips = count / loader.width;
    loader.registers = loop_local(block->function, tile_dtype(block, side), count);
    return loader;
}

/* One of a thread's strips. Along its own axis, it is counted in strips. */
typedef struct Piece {
    Strip strip;
    Sym outer, term;
    Sym held; /* the offset in the loader's registers */
} Piece;

static Piece open_pieces(const Loader *loader, const Scope *scope) {
    const Block *block = loader->block;
    Function *function = block->function;
    Sym iteration = loop_unroll(function, "piece", loader->strips);
    Sym number = sym_add(sym_times(iteration, block_threads(block)), function->thread);
    int length = loader->along_terms ? block_depth(block) : block->shape->sizes[loader->side];
    Sym per_line = sym_const(function->pool, length / loader->width);
    Sym line = loop_bind(function, "line", sym_div(number, per_line));
    Sym along = loop_bind(function, "strip", sym_mod(number, per_line));
    Piece piece = {strip_create(function, scope, loader->width), loader->along_terms ? line : along,
                   loader->along_terms ? along : line, NULL};
    piece.held = strip_place(&piece.strip, iteration);
    return piece;
}

static void fetch(const Loader *loader, const Scope *scope, Sym step) {
    const Block *block = loader->block;
    const Contraction *contraction = loader->work->contraction;
    Function *function = block->function;
    Side side = loader->side;
    int term_unit = loader->along_terms ? loader->width : 1, outer_unit = loader->width / term_unit;
    Piece piece = open_pieces(loader, scope);
    Sym outer = sym_add(sym_times(loader->work->tile[side], block->shape->sizes[side] / outer_unit), piece.outer);
    Sym term = sym_add(sym_times(step, block_depth(block) / term_unit), piece.term);
    Sym last = sym_plus(sym_over(contraction->sizes[side], outer_unit), -1);
    outer = loop_bind(function, "outer", sym_max(sym_min(outer, last), sym_const(function->pool, 0)));
    scope_bind(piece.strip.scope, contraction->outer[side],
               loader->along_terms ? outer : strip_place(&piece.strip, outer));
    scope_bind(piece.strip.scope, contraction->term, loader->along_terms ? strip_place(&piece.strip, term) : term);
    Expr element = contraction->elements[side];
    strip_store(&piece.strip, loader->registers, piece.held,
                expr_if(sym_lt(term, sym_over(contraction->terms, term_unit)), element,
                        expr_number(function->pool, element->dtype, 0)));
    loop_end(function);
}

static void commit(const Loader *loader, const Scope *scope, Sym start) {
    Piece piece = open_pieces(loader, scope);
    Sym *along = loader->along_terms ? &piece.term : &piece.outer;
    *along = strip_place(&piece.strip, *along);
    Sym offset = sym_add(start, block_offset(loader->block, loader->side, piece.outer, piece.term));
    strip_store(&piece.strip, loader->block->tiles[loader->side], offset, expr_load(loader->registers, piece.held));
    loop_end(loader->block->function);
}

/* The start of a side's tile in the double buffer, in this iteration. */
static Sym buffer_offset(const Block *block, Side side, Sym iteration) {
    return sym_times(sym_mod(iteration, sym_const(iteration->pool, 2)), tile_elements(block, side));
}

static void accumulate(const Block *block, const Work *work, const Scope *scope) {
    Function *function = block->function;
    Pool *pool = function->pool;
    loop_store(function, block->sums, loop_unroll(function, "i", sums_per_thread(block)),
               expr_number(pool, block->arithmetic.sum, 0), NULL);
    loop_end(function);
    Loader loaders[] = {loader_create(block, work, LEFT), loader_create(block, work, RIGHT)};
    ThreadSums sum = {function, block->sums, sums_per_thread(block), block_depth(block), NULL};
    thread_sums_start(&sum, EXPR_ADD, work->steps);
    Sym iteration = loop_for(function, "turn", sym_plus(work->steps, 1));
    Expr has_step = expr_condition(sym_lt(iteration, work->steps));

    loop_if(function, has_step);
    Sym step = sym_variable("step", work->steps);
    loop_bind_symbol(function, step, expr_index(iteration));
    for (Side side = LEFT; side < SIDES; side++)
        fetch(&loaders[side], scope, sym_add(work->first_step, step));
    loop_end(function);

    loop_if(function, expr_condition(sym_lt(sym_const(pool, 0), iteration)));
    Sym previous = sym_plus(iteration, 1);
    block->multiplier->multiply(block,
                                (Sym[]){buffer_offset(block, LEFT, previous), buffer_offset(block, RIGHT, previous)});
    loop_end(function);

    loop_if(function, has_step);
    for (Side side = LEFT; side < SIDES; side++)
        commit(&loaders[side], scope, buffer_offset(block, side, iteration));
    loop_end(function);
    thread_sums_carry(&sum, iteration);
    loop_barrier(function);
    loop_end(function);
    thread_sums_finish(&sum);
}

static void finish(const Block *block, const Work *work, const Scope *scope, const Destination *destination) {
    Function *function = block->function;
    const Contraction *contraction = work->contraction;
    int length = block->multiplier->run_length(block->shape), width = strip_width(contraction->sizes[RIGHT], length);
    Sym number = loop_unroll(function, "strip", sums_per_thread(block) / width), places[SIDES];
    Sym per_run = sym_const(function->pool, length / width);
    block->multiplier->locate_run(block, sym_div(number, per_run), places);
    for (Side side = LEFT; side < SIDES; side++)
        places[side] = sym_add(sym_times(work->tile[side], block->shape->sizes[side]), places[side]);
    Sym row = loop_bind(function, "row", places[LEFT]);
    Sym column = loop_bind(function, "column", sym_add(sym_over(places[RIGHT], width), sym_mod(number, per_run)));
    loop_if(function, expr_condition(sym_and(sym_lt(row, contraction->sizes[LEFT]),
                                             sym_lt(column, sym_over(contraction->sizes[RIGHT], width)))));
    Strip strip = strip_create(function, scope, width);
    scope_bind(strip.scope, contraction->outer[LEFT], row);
    scope_bind(strip.scope, contraction->outer[RIGHT], strip_place(&strip, column));
    Expr sum = expr_load(block->sums, strip_place(&strip, number));
    strip_store(&strip, destination->buffer, destination->offset,
                expr_replace(destination->epilogue.element, destination->epilogue.sum, sum));
    loop_end(function);
    loop_end(function);
}

void block_compute(const Block *block, const Work *work, const Destination *destination) {
    Scope *scope = scope_create(block->function, 1);
    scope_bind(scope, work->contraction->batch, work->batch);
    accumulate(block, work, scope);
    finish(block, work, scope, destination);
}
