/* Functions of the loop IR, and the builder that schedules write them with.
 *
 * A function is the body of one parallel loop. Its statements hold only plain expressions: lowering has turned
 * conditionals, bindings and reductions into statements. On a GPU a task is a block of threads, and each runs the body.
 */
#ifndef TENON_LOOP_FUNCTION_H
#define TENON_LOOP_FUNCTION_H

#include "loop/expr.h"

typedef enum {
    STATEMENT_FOR,       /* symbol runs from 0 to its extent over `body` */
    STATEMENT_IF,        /* `value` chooses `body` or `otherwise` */
    STATEMENT_BREAK,     /* leaves the innermost loop, whose extent is not the constant 1 */
    STATEMENT_BIND,      /* symbol = value */
    STATEMENT_DEFINE,    /* declares the variable `target` as `value` */
    STATEMENT_ASSIGN,    /* `target`, a variable or a lane of one, becomes `value` */
    STATEMENT_STORE,     /* `value` goes where the load `target` would read */
    STATEMENT_COPY,      /* of `symbol` elements, from where the load `value` would read to where `target` would */
    STATEMENT_PREFETCH,  /* of what the load `target` would read, which may be out of range */
    STATEMENT_VIEW,      /* `buffer` starts where the load `target` would read */
    STATEMENT_LOCAL,     /* `buffer` is `count` elements in its space */
    STATEMENT_TRANSPOSE, /* of `buffer`, a local square of vectors, in place */
    STATEMENT_SPILL,     /* what follows needs every vector register */
    STATEMENT_FAIL,      /* records `failure`, and goes on */
    /* These appear only on a GPU. Their `target`, `value` and `other` are loads, which stand for addresses. */
    STATEMENT_BARRIER,    /* waits for all threads of the block, and sees what they stored */
    STATEMENT_MOVE,       /* copies `count` elements from `value` to `target` in one access */
    STATEMENT_ASYNC_MOVE, /* see loop_move_async */
    STATEMENT_COMMIT,     /* see loop_commit */
    STATEMENT_WAIT,       /* see loop_wait */
    STATEMENT_MATRICES,   /* see loop_load_matrices */
    STATEMENT_TRANSPOSED_MATRICES,
    STATEMENT_MMA, /* see loop_mma */
} StatementKind;

typedef struct Statements {
    struct Statement *first, *last;
    struct Statement *owner; /* NULL for a function's body */
    struct Statements *parent;
} Statements;

typedef struct Statement {
    StatementKind kind;
    Sym symbol;
    Expr target, value, other;
    bool is_unrolled;
    DType format;
    const Buffer *buffer;
    int64_t count;
    const Failure *failure;
    Statements body, otherwise;
    struct Statement *next;
} Statement;

typedef struct Function {
    Pool *pool;
    Sym task;      /* a variable; its extent is the number of tasks */
    Sym thread;    /* on a GPU, a variable; its extent is the number of threads in a block */
    int residents; /* on a GPU, the blocks that a multiprocessor must have registers for at once */
    Statements body;
    Statements *current;
    Buffer scratch; /* float32, each thread's own */
    Sym scratch_count;
    bool flushes_subnormals; /* on a CPU */
    bool has_32_bit_addresses;
} Function;

Function *function_create(Sym tasks);
/* `count` more floats of the thread's scratch memory, aligned to a cache line. */
const Buffer *function_scratch(Function *function, Sym count);

/* loop_for and loop_if open a block, and loop_end closes it. */
Sym loop_for(Function *function, const char *name, Sym extent);
Sym loop_range(Function *function, const char *name, Sym begin, Sym end);
void loop_if(Function *function, Expr condition);
void loop_else(Function *function);
void loop_end(Function *function);
/* Leaves the innermost loop if `condition` holds. It must be the last statement of that loop. */
void loop_break_if(Function *function, Expr condition);

/* A symbol for `value`, so that it is computed once. */
Sym loop_bind(Function *function, const char *name, Sym value);
void loop_bind_symbol(Function *function, Sym symbol, Expr value);
Expr loop_define(Function *function, Expr value);
void loop_assign(Function *function, Expr target, Expr value);
/* A vector `value` fills its first `active` lanes, or all if that is NULL. The elements of a packed byte must be
 * stored in order, by one task. */
void loop_store(Function *function, const Buffer *buffer, Sym offset, Expr value, Sym active);
void loop_copy(Function *function, Expr to, Expr from, Sym count);
void loop_prefetch(Function *function, const Buffer *buffer, Sym offset);
const Buffer *loop_view(Function *function, const Buffer *buffer, Sym offset);
/* The same memory, as elements of another type. C's aliasing rules allow that only for vector accesses and bytes. */
const Buffer *loop_view_as(Function *function, const Buffer *buffer, Sym offset, DType dtype);
const Buffer *loop_local(Function *function, DType dtype, int64_t count);
void loop_transpose(Function *function, const Buffer *square);
void loop_spill(Function *function);
void loop_fail(Function *function, const Failure *failure);

/* For GPUs. A local array stays in registers if only unrolled loops index it. */

/* Opens an unrolled loop over a variable that exists already, or runs once if that is the constant 0. */
void loop_unroll_over(Function *function, Sym variable);
Sym loop_unroll(Function *function, const char *name, int64_t extent);
const Buffer *loop_shared(Function *function, DType dtype, int64_t count);
/* Every thread of the block must reach it. */
void loop_barrier(Function *function);
/* Both addresses are aligned to the size of the `count` elements, which is 2 to 16 bytes and a power of two. */
void loop_move(Function *function, Expr to, Expr from, int count);
/* PTX's cp.async: starts such a move, of at least 4 bytes, from global memory to shared. */
void loop_move_async(Function *function, Expr to, Expr from, int count);
/* Makes a group of the moves that the thread has started since the last group. There may be none. */
void loop_commit(Function *function);
/* Waits for all the thread's groups but the last `pending`. */
void loop_wait(Function *function, int pending);
/* PTX's ldmatrix.x4, by a whole warp. Thread 8m + r gives the address of row r of matrix m: 16 aligned bytes of shared
 * memory. Thread 4r + w gets word w of row r of each matrix, in four words from `to` on. With `transposes`, each
 * matrix is first transposed, as 8x8 elements of 16 bits. */
void loop_load_matrices(Function *function, Expr to, Expr row, bool transposes);
/* PTX's mma, by a whole warp: adds the product of 16 rows and 8 columns, each of 32 bytes in `format`, to four sums in
 * each thread. `left` is four words and `right` two. Float32 stands for TF32, and uint8 for uint8 by int8. */
void loop_mma(Function *function, DType format, Expr sums, Expr left, Expr right);

#endif
