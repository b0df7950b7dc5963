/* A block's tile of a GEMM. Its operands go through shared memory a step at a time, and its sums stay in
 * registers. A Multiplier says how the threads multiply them: each on its own, or a warp at a time on tensor cores. */
#ifndef TENON_SCHEDULE_GPU_GEMM_BLOCK_H
#define TENON_SCHEDULE_GPU_GEMM_BLOCK_H

#include "schedule/gpu/gemm/arithmetic.h"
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
    int words_per_rounding; /* that it adds to a sum for each 2^-24 of that which may be lost */
    /* Adds the products of one step to the sums. Each side's tile starts at its offset. */
    void (*multiply)(const Block *block, const Sym *offsets);
    /* The sums come in runs of consecutive columns. These give their length, and where one starts in the tile. */
    int (*run_length)(const BlockShape *shape);
    void (*locate_run)(const Block *block, Sym run, Sym *places);
    /* The registers in which a thread holds operands as it multiplies. */
    int (*operand_registers)(const BlockShape *shape);
    /* The cycles that a multiprocessor needs for one step. */
    double (*step_cycles)(const Gpu *gpu, const BlockShape *shape);
} Multiplier;

extern const Multiplier thread_multiplier, warp_multiplier;

/* As the latter's `multiply`, where each warp has 16 rows and holds their fragments already, in the order of the terms.
 */
void warp_multiply_held(const Block *block, const Buffer *fragments);

struct Block {
    const Multiplier *multiplier;
    const BlockShape *shape;
    Arithmetic arithmetic;
    bool is_dynamic; /* its indices take 64 bits, or are divided by sizes of the launch */
    /* pipeline_survey may change these. */
    bool is_row_major[SIDES]; /* a tile in shared memory is [row][term], and otherwise [term][row] */
    bool is_async[SIDES];     /* the side is copied straight to shared memory */
    int strips[SIDES];        /* that a thread fetches in a step */
    /* Set by block_fit. */
    int stages;    /* the steps that shared memory holds */
    int residents; /* the blocks that a multiprocessor holds at once */
    /* Set by pipeline_start. */
    const Kernel *kernel;
    Function *function;
    const Buffer *tiles[SIDES]; /* shared */
    const Buffer *sums;
};

/* What each thread, and the whole block, takes of a multiprocessor. */
typedef struct Load {
    int registers;
    int64_t shared_bytes;
} Load;

/* The first of the shapes that the arithmetic can use. */
Block block_first(const Arithmetic *arithmetic);
int block_threads(const Block *block);
int block_depth(const Block *block); /* terms in a step */
int block_thread_sums(const Block *block);
int block_step_roundings(const Block *block);
DType block_tile_dtype(const Block *block, Side side);
int block_tile_elements(const Block *block, Side side); /* of one step */
int64_t block_shared_bytes(const Block *block);
Sym block_tiles(const Block *block, const Contraction *contraction, Side side);
Sym block_steps(const Block *block, const Contraction *contraction);
/* Of an element within one step's tile. */
Sym block_offset(const Block *block, Side side, Sym outer, Sym term);
/* Zeroes an array that is laid out as its sums are. */
void block_clear(const Block *block, const Buffer *sums);
/* Such as "tile 128x64, tensor cores in float16, 4 stages". */
const char *block_describe(Arena *arena, const Block *block);

/* Decides how many steps are under way at once and how many blocks are resident, for sums of so many steps. */
void block_fit(Block *block, const Gpu *gpu, Sym steps, Load others);
/* The blocks that a multiprocessor holds, if each takes this much, beside registers for its addresses. */
int block_residents(const Block *block, const Gpu *gpu, Load load);
/* The time of a stage with so many blocks, each of so many steps. */
double block_cycles(const Block *block, const Gpu *gpu, double blocks, double steps);

#endif
