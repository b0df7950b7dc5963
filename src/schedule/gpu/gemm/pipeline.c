/* A block's software pipeline. Shared memory is a ring of stages, each of which holds the operands of one step:
 *
 *     for each step, and `stages` - 1 turns more:
 *         start to copy the step's operands to its stage, or fetch them into registers
 *         multiply those of the oldest stage
 *         commit the registers to the step's stage
 *         wait for the copies that the next turn multiplies, and then for all threads
 *     apply the epilogue to each run of sums, and store it
 *
 * A tile that overhangs repeats the last row or column, and drops those sums; only terms past the end need zeros. */
#include "schedule/gpu/gemm/pipeline.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "schedule/gpu/overflow.h"
#include "schedule/gpu/schedule.h"
#include "schedule/gpu/thread_sums.h"

Destination destination_of_result(Kernel *kernel, const Contraction *contraction) {
    Epilogue epilogue =
        kernel_epilogue(kernel, contraction->node, kernel->result, &contraction->result, contraction->column);
    return (Destination){epilogue, kernel->output, kernel_output_offset(kernel, contraction->result.flat)};
}

void destination_map(Kernel *kernel, const Destination *destination, const Contraction *contraction, Expr sum,
                     const char *purpose) {
    Tabulation table = {kernel->result->dtype,
                        {3, {contraction->batches, contraction->rows, contraction->columns}},
                        {{contraction->batch, contraction->row, contraction->column}, NULL},
                        expr_replace(destination->epilogue.element, destination->epilogue.sum, sum)};
    gpu_schedule_map(kernel, &table, destination->buffer, destination->offset, purpose);
}

void pipeline_start(Block *block, const Kernel *kernel, Function *function) {
    block->function = function;
    function->residents = block->residents;
    block->kernel = kernel;
    for (Side side = LEFT; side < SIDES; side++)
        block->tiles[side] = loop_shared(function, block_tile_dtype(block, side),
                                         (int64_t)block->stages * block_tile_elements(block, side));
    block->sums = loop_local(function, block->arithmetic.sum, block_thread_sums(block));
}

/* Loading. */

/* How the threads share the fetching of one side's tile: in strips, along the axis that is consecutive in memory. */
typedef struct Loader {
    const Block *block;
    const Contraction *contraction;
    Side side;
    bool along_terms;
    int width, strips;       /* of each thread */
    const Buffer *registers; /* NULL if it copies asynchronously */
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

static Loader loader_create(const Block *block, const Contraction *contraction, Side side) {
    Expr element = contraction->elements[side];
    Loader loader = {.block = block, .contraction = contraction, .side = side};
    loader.along_terms =
        is_consecutive(element, contraction->term) || !is_consecutive(element, contraction_variable(contraction, side));
    int count = block->shape->sizes[side] * block_depth(block) / block_threads(block);
    loader.width = strip_width(loader.along_terms ? contraction->terms : contraction_size(contraction, side),
                               (int)int_min(count, MOVE_BYTES * 8 / dtype_bits(block_tile_dtype(block, side))));
    loader.strips = count / loader.width;
    return loader;
}

/* Whether the side's tile is a plain copy of global memory, which the GPU can make asynchronously. */
static bool can_copy(Loader loader, const Gpu *gpu) {
    const Block *block = loader.block;
    const Contraction *contraction = loader.contraction;
    Side side = loader.side;
    if (!gpu_copies_asynchronously(gpu) || loader.along_terms != block->is_row_major[side] || loader.width == 1)
        return false;
    Sym along = loader.along_terms ? contraction->term : contraction_variable(contraction, side);
    Function *trial = function_create(sym_const(along->pool, 1));
    Strip strip = strip_create(trial, scope_create(trial, 1), loader.width);
    scope_bind(strip.scope, along, strip_place(&strip, sym_variable("strip", sym_over(along->extent, loader.width))));
    return strip_is_copy(&strip, block_tile_dtype(block, side), contraction->elements[side]);
}

void pipeline_survey(Block *block, const Gpu *gpu, const Contraction *contraction) {
    for (Side side = LEFT; side < SIDES; side++) {
        Loader loader = loader_create(block, contraction, side);
        if (block->arithmetic.uses_mma && dtype_is_half(block_tile_dtype(block, side)))
            block->is_row_major[side] = loader.along_terms;
        block->is_async[side] = can_copy(loader, gpu);
        block->strips[side] = loader.strips;
    }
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

/* Where the step that a turn fetches lies in the ring. */
static Sym stage_offset(const Block *block, Side side, Sym turn) {
    return sym_times(sym_mod(turn, sym_const(turn->pool, block->stages)), block_tile_elements(block, side));
}

static Sym piece_offset(const Loader *loader, Piece piece, Sym turn) {
    Sym *along = loader->along_terms ? &piece.term : &piece.outer;
    *along = strip_place(&piece.strip, *along);
    return sym_add(stage_offset(loader->block, loader->side, turn),
                   block_offset(loader->block, loader->side, piece.outer, piece.term));
}

static void fetch(const Loader *loader, const Work *work, const Scope *scope, Sym turn) {
    const Block *block = loader->block;
    const Contraction *contraction = loader->contraction;
    Function *function = block->function;
    Side side = loader->side;
    int term_unit = loader->along_terms ? loader->width : 1, outer_unit = loader->width / term_unit;
    Piece piece = open_pieces(loader, scope);
    Sym outer = sym_add(sym_times(work->tile[side], block->shape->sizes[side] / outer_unit), piece.outer);
    Sym term = sym_add(sym_times(sym_add(work->first_step, turn), block_depth(block) / term_unit), piece.term);
    Sym last = sym_plus(sym_over(contraction_size(contraction, side), outer_unit), -1);
    outer = loop_bind(function, "outer", sym_max(sym_min(outer, last), sym_const(function->pool, 0)));
    scope_bind(piece.strip.scope, contraction_variable(contraction, side),
               loader->along_terms ? outer : strip_place(&piece.strip, outer));
    scope_bind(piece.strip.scope, contraction->term, loader->along_terms ? strip_place(&piece.strip, term) : term);
    Expr element = contraction->elements[side];
    element = expr_if(sym_lt(term, sym_over(contraction->terms, term_unit)), element,
                      expr_number(function->pool, element->dtype, 0));
    if (loader->registers)
        strip_store(&piece.strip, loader->registers, piece.held, element);
    else
        strip_store_async(&piece.strip, block->tiles[side], piece_offset(loader, piece, turn), element);
    loop_end(function);
}

static void commit(const Loader *loader, const Scope *scope, Sym turn) {
    Piece piece = open_pieces(loader, scope);
    strip_store(&piece.strip, loader->block->tiles[loader->side], piece_offset(loader, piece, turn),
                expr_load(loader->registers, piece.held));
    loop_end(loader->block->function);
}

static Scope *scope_of_batch(const Block *block, const Work *work) {
    Scope *scope = scope_create(block->function, 1);
    scope_bind(scope, work->contraction->batch, work->batch);
    return scope;
}

/* Opens the branch of the turns that have a step to fetch, and returns its number. */
static Sym open_step(Function *function, const Work *work, Sym turn) {
    loop_if(function, expr_condition(sym_lt(turn, work->steps)));
    Sym step = sym_variable("step", work->steps);
    loop_bind_symbol(function, step, expr_index(turn));
    return step;
}

static void put_turn(const Block *block, const Work *work, const Loader *loaders, Sym turn) {
    Function *function = block->function;
    const Scope *scope = scope_of_batch(block, work);
    int ahead = block->stages - 1;
    Sym step = open_step(function, work, turn);
    for (Side side = LEFT; side < SIDES; side++)
        fetch(&loaders[side], work, scope, step);
    loop_end(function);
    bool has_copies = !loaders[LEFT].registers || !loaders[RIGHT].registers;
    if (has_copies)
        loop_commit(function);

    loop_if(function, expr_condition(sym_le(sym_const(function->pool, ahead), turn)));
    Sym oldest = sym_plus(turn, 1);
    block->multiplier->multiply(block, (Sym[]){stage_offset(block, LEFT, oldest), stage_offset(block, RIGHT, oldest)});
    loop_end(function);

    step = open_step(function, work, turn);
    for (Side side = LEFT; side < SIDES; side++)
        if (loaders[side].registers)
            commit(&loaders[side], scope, step);
    loop_end(function);
    if (has_copies)
        loop_wait(function, ahead - 1);
    loop_barrier(function);
}

void pipeline_copy(const Block *block, const Work *work, Side side) {
    Loader loader = loader_create(block, work->contraction, side);
    fetch(&loader, work, scope_of_batch(block, work), sym_const(block->function->pool, 0));
}

void pipeline_accumulate(const Block *block, const Work *work) {
    Function *function = block->function;
    block_clear(block, block->sums);
    Loader loaders[SIDES];
    for (Side side = LEFT; side < SIDES; side++) {
        Loader *loader = &loaders[side];
        *loader = loader_create(block, work->contraction, side);
        if (!can_copy(*loader, block->kernel->target->gpu))
            loader->registers =
                loop_local(function, block_tile_dtype(block, side), (int64_t)loader->width * loader->strips);
    }
    ThreadSums sum = {function, block->sums, block_thread_sums(block), block_step_roundings(block), NULL};
    thread_sums_start(&sum, EXPR_ADD, work->steps);
    Sym turn = loop_for(function, "turn", sym_plus(work->steps, block->stages - 1));
    put_turn(block, work, loaders, turn);
    thread_sums_carry(&sum, turn);
    loop_end(function);
    thread_sums_finish(&sum);
}

/* Opens the loop over a thread's strips of sums, and the branch of those within the contraction. `*offset` is where the
 * strip's elements lie among the sums. */
static Strip open_sums(const Block *block, const Work *work, Sym *offset) {
    Function *function = block->function;
    const Contraction *contraction = work->contraction;
    int length = block->multiplier->run_length(block->shape), width = strip_width(contraction->columns, length);
    Sym number = loop_unroll(function, "strip", block_thread_sums(block) / width), places[SIDES];
    Sym per_run = sym_const(function->pool, length / width);
    block->multiplier->locate_run(block, sym_div(number, per_run), places);
    for (Side side = LEFT; side < SIDES; side++)
        places[side] = sym_add(sym_times(work->tile[side], block->shape->sizes[side]), places[side]);
    Sym row = loop_bind(function, "row", places[LEFT]);
    Sym column = loop_bind(function, "column", sym_add(sym_over(places[RIGHT], width), sym_mod(number, per_run)));
    loop_if(function, expr_condition(sym_and(sym_lt(row, contraction->rows),
                                             sym_lt(column, sym_over(contraction->columns, width)))));
    Strip strip = strip_create(function, scope_of_batch(block, work), width);
    scope_bind(strip.scope, contraction->row, row);
    scope_bind(strip.scope, contraction->column, strip_place(&strip, column));
    *offset = strip_place(&strip, number);
    return strip;
}

void pipeline_apply(const Block *block, const Work *work, const Epilogue *epilogue, Expr beyond) {
    Sym offset;
    Strip strip = open_sums(block, work, &offset);
    strip_store(&strip, block->sums, offset,
                expr_replace(epilogue->element, epilogue->sum, expr_load(block->sums, offset)));
    loop_else(block->function);
    strip.scope = scope_create(block->function, 1);
    strip_store(&strip, block->sums, offset, beyond);
    loop_end(block->function);
    loop_end(block->function);
}

void pipeline_store(const Block *block, const Work *work, const Buffer *sums, const Destination *destination) {
    Sym offset;
    Strip strip = open_sums(block, work, &offset);
    Expr element = expr_replace(destination->epilogue.element, destination->epilogue.sum, expr_load(sums, offset));
    strip_store(&strip, destination->buffer, destination->offset,
                overflow_check_stored(block->kernel, element, destination->buffer));
    loop_end(block->function);
    loop_end(block->function);
}
