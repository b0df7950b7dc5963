/* The evaluator's form of a Tabulation: blocks of instructions that each work on a row of elements.
 *
 * A row runs along the innermost axis whose size is not 1. Each instruction sits in the outermost block that binds all
 * it depends on, so nothing is computed again until one of its inputs has changed. */
#ifndef TENON_LOOP_ROWS_H
#define TENON_LOOP_ROWS_H

#include "loop/tabulation.h"

enum { ROW_LENGTH = 256 }; /* a longer axis is cut into several rows */

typedef struct RowBlock RowBlock;

typedef struct RowRegister {
    DType dtype;
    int lane_mask;   /* all ones if it varies along the row; 0 if lane 0 stands for every lane */
    float *floats;   /* the lanes of a float32, padded to a multiple of 4 */
    Scalar *scalars; /* the lanes of any other type */
    bool any, all;   /* of a mask */
    int first, end;  /* of a mask that has any lane: they all lie in [first, end) */
    RowBlock *block; /* that sets it */
    RowBlock *scope; /* where it may be reused: `block`, or a branch if only that branch's lanes are valid */
} RowRegister;

typedef enum {
    ROW_COPY,         /* args[0] */
    ROW_MULTIPLY_ADD, /* args[0] * number + args[1], on indices */
    ROW_ATOM,         /* the operator of `sym` */
    ROW_LOAD,         /* lane i is the buffer at args[0] + i * number, under `mask` */
    ROW_OPERATOR,     /* the operator of `expr` */
    ROW_SELECT,       /* args[0] ? args[1] : args[2]; `mask`, if set, has no lane that args[0] lacks */
    ROW_MASK,         /* the lanes of `mask` in which args[0] is `number` */
    ROW_RUN,          /* runs `body`, unless `mask` has no lane */
    ROW_REDUCE,       /* runs `body` with args[1] counting up to `number`, and combines args[0] */
    ROW_CHECK,        /* fails unless args[0] holds in each lane of `mask` */
} RowOpcode;

typedef struct RowInstruction {
    RowOpcode opcode;
    RowRegister *result, *args[3];
    const RowRegister *mask; /* NULL for all lanes */
    int64_t number;
    Sym sym;
    Expr expr;
    const RowBlock *body;
} RowInstruction;

struct RowBlock {
    LIST(RowInstruction) instructions;
    int order;   /* among blocks that are open together, the greater is the inner */
    bool closed; /* compiling has left it, so its registers are out of scope */
};

/* A loop around the rows. */
typedef struct RowLoop {
    int64_t extent, stride; /* the stride is in elements of the result */
    RowRegister *counter;
    RowBlock *block; /* runs when this counter or an outer one changes */
} RowLoop;

typedef struct RowProgram {
    RowBlock *prologue;
    RowLoop loops[MAX_RANK]; /* from the outermost in, which need not be the order of their axes */
    int loop_count;
    /* The row's axis. If it fits in one row, the prologue stands for its block and all rows are whole. Its counter is
     * the first of `columns`. */
    RowLoop row;
    RowRegister *columns;
    const RowRegister *result;
} RowProgram;

RowProgram rows_compile(Arena *arena, const Tabulation *table);

#endif
