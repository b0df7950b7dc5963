/* A block's tile of a GEMM: its sizes, what it takes of a multiprocessor, and its cost. */
#include "schedule/gpu/gemm/block.h"

#include "base/integer.h"
#include "schedule/gpu/thread_sums.h"

#include <math.h>

enum {
    PADDING_WORDS = 4, /* after each line of a tile, so that lines start in different banks and stay aligned */
    FETCH_CYCLES = 500,
    FETCHED_BYTES = 32, /* by one multiprocessor in a cycle, from L2 */
    UNIT_QUARTERS = 4,
    QUARTER_REGISTERS = 16384,    /* a warp's all lie in one quarter */
    RESERVED_SHARED_BYTES = 1024, /* by the driver, for each block */
    /* What ptxas needs beyond the sums and the operands, for addresses and the epilogue, so as not to spill. */
    ADDRESS_REGISTERS = 36,
    DYNAMIC_ADDRESS_REGISTERS = 60,
    STRIP_REGISTERS = 2, /* for the address of each that a thread fetches */
    DYNAMIC_STRIP_REGISTERS = 6,
    COVERED_STRIPS = 2, /* asynchronous ones, whose addresses are among those */
    FEWEST_ASYNC_STAGES = 3,
    MOST_STAGES = 4,
};

Block block_first(const Arithmetic *arithmetic) {
    const Multiplier *multiplier = arithmetic->uses_mma ? &warp_multiplier : &thread_multiplier;
    return (Block){.multiplier = multiplier,
                   .shape = multiplier->shapes,
                   .arithmetic = *arithmetic,
                   .is_row_major = {arithmetic->uses_mma, arithmetic->uses_mma}};
}

DType block_tile_dtype(const Block *block, Side side) {
    return block->arithmetic.uses_mma ? block->arithmetic.formats[side] : block->arithmetic.sum;
}

static int per_word(const Block *block) {
    return 32 / dtype_bits(block_tile_dtype(block, LEFT));
}

int block_threads(const Block *block) {
    return block->shape->workers[LEFT] * block->shape->workers[RIGHT] * block->multiplier->worker_threads;
}

int block_depth(const Block *block) {
    return block->shape->words * per_word(block);
}

static int line_length(const Block *block, Side side) {
    return (block->is_row_major[side] ? block_depth(block) : block->shape->sizes[side]) +
           PADDING_WORDS * per_word(block);
}

int block_tile_elements(const Block *block, Side side) {
    return line_length(block, side) * (block->is_row_major[side] ? block->shape->sizes[side] : block_depth(block));
}

int block_thread_sums(const Block *block) {
    return block->shape->sizes[LEFT] * block->shape->sizes[RIGHT] / block_threads(block);
}

int block_step_roundings(const Block *block) {
    return block->shape->words / block->multiplier->words_per_rounding;
}

static int64_t step_bytes(const Block *block) {
    return dtype_bytes(block_tile_dtype(block, LEFT),
                       block_tile_elements(block, LEFT) + block_tile_elements(block, RIGHT));
}

int64_t block_shared_bytes(const Block *block) {
    return block->stages * step_bytes(block);
}

Sym block_tiles(const Block *block, const Contraction *contraction, Side side) {
    return sym_ceil_div(contraction_size(contraction, side),
                        sym_const(contraction->terms->pool, block->shape->sizes[side]));
}

Sym block_steps(const Block *block, const Contraction *contraction) {
    return sym_ceil_div(contraction->terms, sym_const(contraction->terms->pool, block_depth(block)));
}

static int count_registers(const Block *block, Sym steps) {
    const BlockShape *shape = block->shape;
    bool is_long = thread_sums_are_long(block->arithmetic.sum, block_step_roundings(block), steps);
    int count = (1 + is_long) * block_thread_sums(block) + block->multiplier->operand_registers(shape);
    for (Side side = LEFT; side < SIDES; side++) { /* words on their way to shared memory, and each strip's address */
        int words = shape->sizes[side] * shape->words / block_threads(block);
        int addresses = (block->is_dynamic ? DYNAMIC_STRIP_REGISTERS : STRIP_REGISTERS) *
                        (block->strips[side] - (block->is_async[side] ? COVERED_STRIPS : 0));
        count += (int)(block->is_async[side] ? int_max(addresses, 0) : words + int_max(words, addresses));
    }
    return count;
}

int block_residents(const Block *block, const Gpu *gpu, Load load) {
    int threads = block_threads(block), addresses = block->is_dynamic ? DYNAMIC_ADDRESS_REGISTERS : ADDRESS_REGISTERS;
    int warps = UNIT_QUARTERS * (QUARTER_REGISTERS / WARP_THREADS / (addresses + load.registers));
    int64_t most = int_min((int64_t)warps * WARP_THREADS, gpu->unit_threads) / threads;
    return (int)int_max(int_min(most, gpu->unit_shared_bytes / (load.shared_bytes + RESERVED_SHARED_BYTES)), 1);
}

/* An operand that passes through registers is awaited in the turn that fetches it, so more stages would gain nothing.
 */
void block_fit(Block *block, const Gpu *gpu, Sym steps, Load others) {
    Load load = {others.registers + count_registers(block, steps), others.shared_bytes};
    block->stages = 2;
    if (block->is_async[LEFT] && block->is_async[RIGHT] && steps->high > 1) {
        int64_t room = gpu->unit_shared_bytes / block_residents(block, gpu, load) - RESERVED_SHARED_BYTES;
        room = int_min(room, gpu->shared_bytes) - others.shared_bytes;
        block->stages = (int)int_min(int_max(room / step_bytes(block), FEWEST_ASYNC_STAGES), MOST_STAGES);
    }
    load.shared_bytes += block_shared_bytes(block);
    block->residents = block_residents(block, gpu, load);
}

/* A fetch is hidden by the later steps that are under way, and by the multiprocessor's other blocks. */
double block_cycles(const Block *block, const Gpu *gpu, double blocks, double steps) {
    const BlockShape *shape = block->shape;
    double fetched = 4.0 * shape->words * (shape->sizes[LEFT] + shape->sizes[RIGHT]);
    double step = fmax(block->multiplier->step_cycles(gpu, shape), fetched / FETCHED_BYTES);
    double per_unit = ceil(blocks / gpu->units), latency = (double)FETCH_CYCLES / (block->stages - 1);
    return (steps + block->stages) * fmax(per_unit * step, ceil(per_unit / block->residents) * (latency + step / 2));
}

const char *block_describe(Arena *arena, const Block *block) {
    DType format = block->arithmetic.formats[LEFT];
    const char *kind = !block->arithmetic.uses_mma ? NULL
                       : format == DTYPE_F32       ? "tf32"
                       : format == DTYPE_U8        ? "int8"
                                                   : dtype_name(format);
    return arena_format(arena, "tile %dx%d%s%s%s", block->shape->sizes[LEFT], block->shape->sizes[RIGHT],
                        kind ? ", tensor cores in " : "", kind ? kind : "",
                        block->stages > 2 ? arena_format(arena, ", %d stages", block->stages) : "");
}

Sym block_offset(const Block *block, Side side, Sym outer, Sym term) {
    bool along = block->is_row_major[side];
    return sym_add(sym_times(along ? outer : term, line_length(block, side)), along ? term : outer);
}

void block_clear(const Block *block, const Buffer *sums) {
    Function *function = block->function;
    loop_store(function, sums, loop_unroll(function, "i", block_thread_sums(block)),
               expr_number(function->pool, sums->dtype, 0), NULL);
    loop_end(function);
}
