/* A block's tile of a GEMM. Its operands go through shared memory a step at a time, and its sums stay in
 * registers. A Multiplier says how the threads multiply them: each on its own, or a warp at a time on tensor cores. */
#ifndef TENON_SCHEDULE_GPU_BLOCK_H
#define TENON_SCHEDULE_GPU_BLOCK_H

#include "schedule/gpu/contraction.h"
#include "schedule/gpu/strip.h"

typedef struct BlockShape {
    int sizes[SIDES];   /* rows and columns */
    int words;          /* the 32-bit words of a row in one step */
    int workers[SIDES]; /* threads or warps, along each */
} BlockShape;

typedef struct Block Block;

typedef struct Multiplier {
    const BlockShape *shapes; /* largest first; ends with a zeroed one */
    int worker_threads;
    bool is_row_major; /* a tile in shared memory is [row][term], and otherwise [term][row] */
    /* Adds the products of one step to the sums. Each side's tile starts at its offset. */
    void (*multiply)(const Block *block, const Sym *offsets);
    /* The sums come in runs of consecutive columns. These give their length, and where one starts in the tile. */
    int (*run_length)(const BlockShape *shape);
    void (*locate_run)(const Block *block, Sym run, Sym *places);
    /* The cycles that a multiprocessor needs for one step. */
    double (*step_cycles)(const Gpu *gpu, const BlockShape *shape);
} Multiplier;

extern const Multiplier thread_multiplier, warp_multiplier;

struct Block {
    const Multiplier *multiplier;
    const BlockShape *shape;
    Arithmetic arithmetic;
    /* Set by block_start. */
    Function *function;
    const Buffer *tiles[SIDES]; /* shared; each holds two steps */
    const Buffer *sums;
};

/* Where the sums go: buffer[offset] = the epilogue's element. */
typedef struct Destination {
    Epilogue epilogue;
    const Buffer *buffer;
    Sym offset;
} Destination;

/* Some steps of one tile. */
typedef struct Work {
    const Contraction *contraction;
    Sym batch, tile[SIDES];
    Sym first_step, steps;
} Work;

/* The first of the shapes that the arithmetic can use. */
Block block_first(const Arithmetic *arithmetic);
int block_threads(const Block *block);
int block_depth(const Block *block); /* terms in a step */
int64_t block_shared_bytes(const Block *block);
Sym block_tiles(const Block *block, const Contraction *contraction, Side side);
Sym block_steps(const Block *block, const Contraction *contraction);
/* The time of a stage with so many blocks, each of so many steps. */
double block_cycles(const Block *block, const Gpu *gpu, double blocks, double steps);
/* Such as "tile 128x64, tensor cores in float16". */
const char *block_describe(Arena *arena, const Block *block);

/* Of an element within one step's tile. */
Sym block_offset(const Block *block, Side side, Sym outer, Sym term);

void block_start(Block *block, Function *function);
/* All threads of the block must do this. Other work may follow it. */
void block_compute(const Block *block, const Work *work, const Destination *destination);

#endif
