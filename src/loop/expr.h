/* Expressions of the loop IR: interned, pure and typed. An op's meaning is one.
 *
 * An expression's type is always one that is computed in (dtype_compute): loads widen and stores narrow. Operands
 * have equal types. Integer arithmetic wraps. What each operator does to a scalar is defined once, in loop/scalar.h,
 * for the evaluator and for generated code. The constructors fold constants, and turn int64 and bool arithmetic on
 * indices into Syms. */
#ifndef TENON_LOOP_EXPR_H
#define TENON_LOOP_EXPR_H

#include "ir/op.h"
#include "loop/operators.h"

/* Who can reach a buffer: all tasks, the threads of one block on a GPU, or one thread. */
typedef enum { SPACE_GLOBAL, SPACE_SHARED, SPACE_LOCAL } Space;

/* Memory that expressions load from. Its identity is its address. */
typedef struct Buffer {
    DType dtype;
    const void *data; /* its contents, if they are known while compiling; perhaps not aligned */
    int64_t count;    /* the elements of those */
    Space space;
} Buffer;

typedef struct Failure {
    const Location *location;
    const char *code, *message;
} Failure;

typedef struct ExprNode {
    Pool *pool;
    ExprOp op, combine;
    DType dtype, format;
    int lanes; /* 1 for a scalar */
    int arg_count;
    Expr args[3];
    Sym sym;
    Sym active; /* of a vector load: how many leading lanes it reads, the rest being 0; NULL for all */
    const Buffer *buffer;
    const Failure *failure;
    const char *name;
    Scalar value;
    /* Derived from the above. */
    int id;
    SymSet symbols; /* the free ones */
    bool reduces;   /* an EXPR_REDUCE occurs in it */
} ExprNode;

Expr expr_const(Pool *pool, DType dtype, Scalar value);
Expr expr_number(Pool *pool, DType dtype, double value); /* converted to any type */
Expr expr_index(Sym value);
Expr expr_condition(Sym condition);
/* `expr` as a Sym, if it is an index or an integer or bool constant that fits; else NULL. */
Sym expr_as_sym(Expr expr);
Expr expr_load(const Buffer *buffer, Sym offset);
Expr expr_unary(ExprOp op, Expr a);
Expr expr_binary(ExprOp op, Expr a, Expr b); /* comparisons too */
/* MIN or MAX of float32 vectors in one instruction, which may drop a NaN in `bound`. Its `value` is 1. */
Expr expr_bound(ExprOp op, Expr a, Expr bound);
Expr expr_fma(Expr a, Expr b, Expr c);
Expr expr_cast(Expr a, DType format);
/* The same, of a float that is NaN or an integer in the range of `format`. Vectors need less work for that. */
Expr expr_cast_whole(Expr a, DType format);
Expr expr_bitcast(Expr a, DType dtype);
Expr expr_select(Expr condition, Expr then, Expr otherwise);
Expr expr_if(Sym condition, Expr then, Expr otherwise);
/* `value` must lie in the symbol's range. A value that is itself a Sym is better used directly: see expr_as_sym. */
Expr expr_let(Sym symbol, Expr value, Expr body);
/* `combine` is ADD, MUL, MIN, MAX, AND or OR. Terms may be combined in any order. */
Expr expr_reduce(ExprOp combine, Sym variable, Expr body);
Expr expr_identity(Pool *pool, ExprOp combine, DType dtype);
Expr expr_check(Expr condition, Expr value, const Failure *failure);

Expr expr_variable(Pool *pool, DType dtype, int lanes); /* a new one on each call */
Expr expr_load_vector(const Buffer *buffer, Sym offset, int lanes, Sym active);
Expr expr_splat(Expr a, int lanes);
Expr expr_lane(Expr vector, Sym lane);
Expr expr_fold(ExprOp combine, Expr vector);
Expr expr_prefix(Sym count, int lanes);
Expr expr_swap(Expr vector, int distance);
Expr expr_saturate(Expr scaled, int zero, DType dtype);
Expr expr_look_up(const Buffer *table, Expr indices, DType dtype);
/* Gathers the operand of a grouped convolution's dot product. `pixel` loads uint8 channels that come in groups. If
 * `present`, each lane of `words` takes up to four channels of its own group, starting at channel `term % group`, into
 * its bytes from byte `term % 4` on. */
Expr expr_insert(Expr words, Expr pixel, Expr present, int group, int term);
Expr expr_pair(Expr low, Expr high);
/* A call of a function of the prelude that changes no memory. Arguments that it lacks are NULL. */
Expr expr_primitive(const char *name, DType dtype, int lanes, Expr a, Expr b, Expr c);
Expr expr_address(const Buffer *buffer, Sym offset);
/* The operator of `expr`, applied to other arguments. */
Expr expr_with_args(Expr expr, const Expr *args);
/* `root`, with `replacement` wherever it has `part`. */
Expr expr_replace(Expr root, Expr part, Expr replacement);

/* `root`, with the variable `to` in place of `from`. NULL if a binding, a check or a reduction uses `from`. */
Expr expr_with_variable(Expr root, Sym from, Sym to);

const char *expr_op_name(ExprOp op); /* of the unary, binary and comparing operators */
bool expr_op_is_unary(ExprOp op);
bool expr_op_compares(ExprOp op);
bool expr_op_is_transcendental(ExprOp op);

static inline Expr expr_add(Expr a, Expr b) {
    return expr_binary(EXPR_ADD, a, b);
}

static inline Expr expr_sub(Expr a, Expr b) {
    return expr_binary(EXPR_SUB, a, b);
}

static inline Expr expr_mul(Expr a, Expr b) {
    return expr_binary(EXPR_MUL, a, b);
}

#endif
