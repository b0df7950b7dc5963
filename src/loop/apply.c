/* Dispatches an operator and a type to its function in loop/scalar.h. */
#include "loop/apply.h"
#include "loop/scalar.h"

/* clang-format off */
#define UNARY(NAME, text, t, T, field) case EXPR_##NAME: return (Scalar){.field = tn_##text##_##t((T)a.field)};
#define BINARY(NAME, text, t, T, field) \
    case EXPR_##NAME: return (Scalar){.field = tn_##text##_##t((T)a.field, (T)b.field)};
#define COMPARISON(NAME, text, t, T, field) \
    case EXPR_##NAME: return (Scalar){.i = tn_##text##_##t((T)a.field, (T)b.field)};

#define ORDER_CASES(...) \
    BINARY(MIN, min, __VA_ARGS__) BINARY(MAX, max, __VA_ARGS__) \
    COMPARISON(EQ, eq, __VA_ARGS__) COMPARISON(LT, lt, __VA_ARGS__) COMPARISON(LE, le, __VA_ARGS__)
#define ARITHMETIC_CASES(...) \
    UNARY(NEG, neg, __VA_ARGS__) UNARY(ABS, abs, __VA_ARGS__) BINARY(ADD, add, __VA_ARGS__) \
    BINARY(SUB, sub, __VA_ARGS__) BINARY(MUL, mul, __VA_ARGS__) BINARY(DIV, div, __VA_ARGS__) \
    BINARY(REM, rem, __VA_ARGS__) BINARY(MOD, mod, __VA_ARGS__) BINARY(POW, pow, __VA_ARGS__)
#define INTEGER_CASES(...) \
    UNARY(NOT, not, __VA_ARGS__) BINARY(AND, and, __VA_ARGS__) BINARY(OR, or, __VA_ARGS__) \
    BINARY(XOR, xor, __VA_ARGS__) BINARY(SHL, shl, __VA_ARGS__) BINARY(SHR, shr, __VA_ARGS__)
#define FLOAT_CASES(...) \
    UNARY(SQRT, sqrt, __VA_ARGS__) UNARY(FLOOR, floor, __VA_ARGS__) UNARY(CEIL, ceil, __VA_ARGS__) \
    UNARY(ROUND, round, __VA_ARGS__) UNARY(EXP, exp, __VA_ARGS__) UNARY(LOG, log, __VA_ARGS__) \
    UNARY(ERF, erf, __VA_ARGS__) UNARY(TANH, tanh, __VA_ARGS__) UNARY(SIGMOID, sigmoid, __VA_ARGS__) \
    UNARY(SIN, sin, __VA_ARGS__) UNARY(COS, cos, __VA_ARGS__) UNARY(TAN, tan, __VA_ARGS__) \
    UNARY(ASIN, asin, __VA_ARGS__) UNARY(ACOS, acos, __VA_ARGS__) UNARY(ATAN, atan, __VA_ARGS__) \
    UNARY(SINH, sinh, __VA_ARGS__) UNARY(COSH, cosh, __VA_ARGS__) UNARY(ASINH, asinh, __VA_ARGS__) \
    UNARY(ACOSH, acosh, __VA_ARGS__) UNARY(ATANH, atanh, __VA_ARGS__)

/* The type rules guarantee that the type has the operator. */
#define DEFINE_APPLY(t, T, field, OWN_CASES) \
    static Scalar apply_##t(ExprOp op, Scalar a, Scalar b) { \
        switch (op) { \
        ORDER_CASES(t, T, field) ARITHMETIC_CASES(t, T, field) OWN_CASES(t, T, field) \
        default: return a; \
        } \
    }
DEFINE_APPLY(i8, int8_t, i, INTEGER_CASES)
DEFINE_APPLY(i16, int16_t, i, INTEGER_CASES)
DEFINE_APPLY(i32, int32_t, i, INTEGER_CASES)
DEFINE_APPLY(i64, int64_t, i, INTEGER_CASES)
DEFINE_APPLY(u8, uint8_t, u, INTEGER_CASES)
DEFINE_APPLY(u16, uint16_t, u, INTEGER_CASES)
DEFINE_APPLY(u32, uint32_t, u, INTEGER_CASES)
DEFINE_APPLY(u64, uint64_t, u, INTEGER_CASES)
DEFINE_APPLY(f32, float, f, FLOAT_CASES)
DEFINE_APPLY(f64, double, f, FLOAT_CASES)
/* clang-format on */

/* On 0 and 1, only NOT differs from the operators of uint8. */
static Scalar apply_bool(ExprOp op, Scalar a, Scalar b) {
    return op == EXPR_NOT ? (Scalar){.i = tn_not_bool(a.i)} : (Scalar){.i = apply_u8(op, a, b).u != 0};
}

Scalar scalar_apply(ExprOp op, DType dtype, Scalar a, Scalar b) {
    static Scalar (*const by_type[])(ExprOp, Scalar, Scalar) = {
        [DTYPE_BOOL] = apply_bool, [DTYPE_I8] = apply_i8,   [DTYPE_I16] = apply_i16, [DTYPE_I32] = apply_i32,
        [DTYPE_I64] = apply_i64,   [DTYPE_U8] = apply_u8,   [DTYPE_U16] = apply_u16, [DTYPE_U32] = apply_u32,
        [DTYPE_U64] = apply_u64,   [DTYPE_F32] = apply_f32, [DTYPE_F64] = apply_f64,
    };
    return by_type[dtype_compute(dtype)](op, a, b);
}
