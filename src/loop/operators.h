/* The operators of loop IR expressions. loop/scalar.h defines what each does to scalars. */
#ifndef TENON_LOOP_OPERATORS_H
#define TENON_LOOP_OPERATORS_H

/* clang-format off */
/* X(NAME, text). NOT, AND, OR and XOR are logical on bools and bitwise on integers. ROUND rounds ties to even. */
#define EXPR_UNARY_LIST(X) \
    X(NEG, neg) X(ABS, abs) X(NOT, not) X(SQRT, sqrt) X(FLOOR, floor) X(CEIL, ceil) X(ROUND, round) \
    X(EXP, exp) X(LOG, log) X(ERF, erf) X(TANH, tanh) X(SIGMOID, sigmoid) X(SIN, sin) X(COS, cos) X(TAN, tan) \
    X(ASIN, asin) X(ACOS, acos) X(ATAN, atan) X(SINH, sinh) X(COSH, cosh) X(ASINH, asinh) X(ACOSH, acosh) \
    X(ATANH, atanh)
/* Integer DIV truncates. REM has the sign of the dividend and MOD that of the divisor. On integers, all three give 0
 * for a divisor of 0. MIN and MAX propagate a NaN from either side. Shifts by the width or more shift every bit out. */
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
    EXPR_CHECK,    /* args[1]; unless args[0] holds, the run also ends in `failure`, when the kernel ends */
    /* These appear only in the statements of a function, never in a meaning. */
    EXPR_VARIABLE, /* assigned by statements */
    EXPR_SPLAT,    /* the scalar args[0] in every lane */
    EXPR_LANE,     /* lane `sym` of args[0] */
    EXPR_FOLD,     /* the lanes of args[0], combined by `combine` */
    EXPR_PREFIX,   /* a mask of the first `sym` lanes */
    EXPR_SWAP,     /* lane i is lane i ^ value of args[0] */
    /* These give 8-bit quantized values. As int32s, their upper three bytes are unspecified. */
    EXPR_SATURATE, /* args[0], rounded, plus the zero point `value`, saturated to uint8; 0 for a NaN */
    EXPR_LOOK_UP,  /* buffer[the low byte of args[0]] */
    /* These appear in schedules only. */
    EXPR_PRIMITIVE, /* the prelude's function `name`, applied to the arguments */
    EXPR_ADDRESS,   /* of buffer[sym], as such an argument */
    EXPR_PAIR,      /* a float32 that holds args[0] and args[1], rounded to bfloat16, in its low and its high half */
    EXPR_INSERT,    /* see expr_insert */
#define X(NAME, text) EXPR_##NAME,
    EXPR_UNARY_LIST(X) EXPR_BINARY_LIST(X) EXPR_COMPARE_LIST(X)
#undef X
} ExprOp;

#endif
