/* Expressions of the loop IR: interned, pure and typed. An op's meaning is one.
 *
 * An expression's type is always one that is computed in (dtype_compute): loads widen and stores narrow. Operands
 * have equal types. Integer arithmetic wraps. What each operator does to a scalar is defined once, in loop/scalar.h,
 * for the evaluator and for generated code. The constructors fold constants, and turn int64 and bool arithmetic on
 * indices into Syms. */
#ifndef TENON_LOOP_EXPR_H
#define TENON_LOOP_EXPR_H

#include "ir/op.h"

/* clang-format off */
/* X(NAME, text). NOT, AND, OR and XOR are logical on bools and bitwise on integers. ROUND takes halves to even. */
#define EXPR_UNARY_LIST(X) \
    X(NEG, neg) X(ABS, abs) X(NOT, not) X(SQRT, sqrt) X(FLOOR, floor) X(CEIL, ceil) X(ROUND, round) \
    X(EXP, exp) X(LOG, log) X(ERF, erf) X(TANH, tanh) X(SIGMOID, sigmoid) X(SIN, sin) X(COS, cos) X(TAN, tan) \
    X(ASIN, asin) X(ACOS, acos) X(ATAN, atan) X(SINH, sinh) X(COSH, cosh) X(ASINH, asinh) X(ACOSH, acosh) \
    X(ATANH, atanh)
/* Integer DIV truncates. REM has the sign of the dividend and MOD that of the divisor. On integers, all three give 0
 * for a divisor of 0. MIN and MAX pass on a NaN from either side. Shifts by the width or more shift every bit out. */
#define EXPR_BINARY_LIST(X) \
    X(ADD, add) X(SUB, sub) X(MUL, mul) X(DIV, div) X(REM, rem) X(MOD, mod) X(POW, pow) X(MIN, min) X(MAX, max) \
    X(AND, and) X(OR, or) X(XOR, xor) X(SHL, shl) X(SHR, shr)
#define EXPR_COMPARE_LIST(X) X(EQ, eq) X(LT, lt) X(LE, le)
/* clang-format on */

typedef enum {
    EXPR_CONSTANT, /* value */
    EXPR_INDEX,    /* sym, as an int64 or a bool */
    EXPR_LOAD,     /* buffer[sym] */
    EXPR_CAST,     /* args[0] converted to `format`, then widened to dtype; `value` is 1 for expr_cast_whole */
    EXPR_BITCAST,  /* the bits of args[0], of the same width */
    EXPR_FMA,      /* args[0] * args[1] + args[2], rounded once or twice */
    EXPR_SELECT,   /* args[0] ? args[1] : args[2]; both may be evaluated */
    EXPR_IF,       /* sym ? args[0] : args[1]; only one is evaluated, so the other may load out of range */
    EXPR_LET,      /* args[1], with the symbol `sym` set to the integer args[0] */
    EXPR_REDUCE,   /* args[0] for each value of the variable `sym`, combined by `combine` */
    EXPR_CHECK,    /* args[1]; unless args[0] holds, the run also ends in `failure`, though not at once */
    /* These appear only in the statements of a function, never in a meaning. */
    EXPR_VARIABLE, /* assigned by statements */
    EXPR_SPLAT,    /* the scalar args[0] in every lane */
    EXPR_LANE,     /* lane `sym` of args[0] */
    EXPR_FOLD,     /* the lanes of args[0], combined by `combine` */
    EXPR_PREFIX,   /* a mask of the first `sym` lanes */
    EXPR_SWAP,     /* lane i is lane i ^ value of args[0] */
    /* These give 8-bit levels. As int32s, they leave anything in the upper three bytes. */
    EXPR_SATURATE, /* the uint8 nearest to args[0], rounded, plus the zero point `value`; 0 for a NaN */
    EXPR_LOOK_UP,  /* buffer[the low byte of args[0]] */
    /* These appear in schedules only. A float32 holds the bits of two bfloat16s. */
    EXPR_PAIR,   /* args[0] and args[1], rounded, in the low and the high half */
    EXPR_DOT,    /* args[2] plus the products of the halves of args[0] and args[1], or, into int32, of their bytes */
    EXPR_FIELD,  /* the `format` bits of args[0] from bit `value` on, as an unsigned number */
    EXPR_QUAD,   /* the four bytes from buffer[sym] on, in every lane */
    EXPR_INSERT, /* see expr_insert */
#define X(NAME, text) EXPR_##NAME,
    EXPR_UNARY_LIST(X) EXPR_BINARY_LIST(X) EXPR_COMPARE_LIST(X)
#undef X
} ExprOp;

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
/* The same, of a float that is NaN or a whole number which the integer type holds. Vectors need less work for that. */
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
Expr expr_quad(const Buffer *bytes, Sym offset, int lanes);
Expr expr_field(Expr word, int shift, int bits); /* 4 or 8 */
Expr expr_saturate(Expr steps, int zero, DType dtype);
Expr expr_look_up(const Buffer *table, Expr levels, DType dtype);
/* `pixel` loads uint8 channels that come in groups. If `present`, each lane of `words` takes those of its own group
 * from number `term % group` on, four at most, into its bytes from number `term % 4` on. */
Expr expr_insert(Expr words, Expr pixel, Expr present, int group, int term);
Expr expr_pair(Expr low, Expr high);
Expr expr_dot(Expr a, Expr b, Expr sum);
/* The operator of `expr`, applied to other arguments. */
Expr expr_with_args(Expr expr, const Expr *args);
/* `root`, with `replacement` wherever it has `part`. */
Expr expr_replace(Expr root, Expr part, Expr replacement);

const char *expr_op_name(ExprOp op); /* of the unary, binary and comparing operators */
bool expr_op_is_unary(ExprOp op);
bool expr_op_compares(ExprOp op);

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
