/* Element types.
 *
 * A string is an opaque 64-bit handle that only the runtime makes: equal strings have equal handles, and the empty one
 * is 0. So strings can be moved, chosen and tested for equality, but the only constant string is the empty one. */
#ifndef TENON_IR_DTYPE_H
#define TENON_IR_DTYPE_H

#include <stdbool.h>
#include <stdint.h>

/* Numbered as in ONNX and in the public API. X(NAME, number, text, bits, class, the type it is computed in) */
#define DTYPE_LIST(X)                                  \
    X(F32, 1, "float32", 32, FLOAT, F32)               \
    X(U8, 2, "uint8", 8, UNSIGNED, U8)                 \
    X(I8, 3, "int8", 8, SIGNED, I8)                    \
    X(U16, 4, "uint16", 16, UNSIGNED, U16)             \
    X(I16, 5, "int16", 16, SIGNED, I16)                \
    X(I32, 6, "int32", 32, SIGNED, I32)                \
    X(I64, 7, "int64", 64, SIGNED, I64)                \
    X(STRING, 8, "string", 64, STRING, U64)            \
    X(BOOL, 9, "bool", 8, BOOL, BOOL)                  \
    X(F16, 10, "float16", 16, FLOAT, F32)              \
    X(F64, 11, "float64", 64, FLOAT, F64)              \
    X(U32, 12, "uint32", 32, UNSIGNED, U32)            \
    X(U64, 13, "uint64", 64, UNSIGNED, U64)            \
    X(BF16, 16, "bfloat16", 16, FLOAT, F32)            \
    X(F8E4M3FN, 17, "float8e4m3fn", 8, FLOAT, F32)     \
    X(F8E4M3FNUZ, 18, "float8e4m3fnuz", 8, FLOAT, F32) \
    X(F8E5M2, 19, "float8e5m2", 8, FLOAT, F32)         \
    X(F8E5M2FNUZ, 20, "float8e5m2fnuz", 8, FLOAT, F32) \
    X(U4, 21, "uint4", 4, UNSIGNED, U8)                \
    X(I4, 22, "int4", 4, SIGNED, I8)                   \
    X(F4E2M1, 23, "float4e2m1", 4, FLOAT, F32)         \
    X(F8E8M0, 24, "float8e8m0", 8, FLOAT, F32)         \
    X(U2, 25, "uint2", 2, UNSIGNED, U8)                \
    X(I2, 26, "int2", 2, SIGNED, I8)

typedef enum {
    DTYPE_NONE,
#define X(NAME, number, text, bits, class, compute) DTYPE_##NAME = (number),
    DTYPE_LIST(X)
#undef X
} DType;

/* One element: `f` of a float, `i` of a signed integer or a bool, `u` of an unsigned integer. */
typedef union Scalar {
    double f;
    int64_t i;
    uint64_t u;
} Scalar;

bool dtype_is_valid(int64_t number);
const char *dtype_name(DType dtype);
DType dtype_from_name(const char *name); /* or DTYPE_NONE */
int dtype_bits(DType dtype);
int64_t dtype_bytes(DType dtype, int64_t count);
/* Whether several elements share a byte. The first is in its low bits, and rows are not padded. */
bool dtype_is_packed(DType dtype);
bool dtype_is_float(DType dtype);
bool dtype_is_integer(DType dtype); /* bool is not */
bool dtype_is_whole(DType dtype);   /* an integer or a bool */
bool dtype_is_bytes(DType dtype);   /* uint8 or int8 */
bool dtype_is_half(DType dtype);    /* float16 or bfloat16 */
bool dtype_is_signed(DType dtype);  /* of integers only */
/* The type that arithmetic on `dtype` happens in: float32 for low-precision floats, and a byte for packed integers. */
DType dtype_compute(DType dtype);
/* The extremes of the type; infinite for floats. */
Scalar dtype_lowest(DType dtype);
Scalar dtype_highest(DType dtype);
/* The largest finite value of a float type. */
double dtype_largest(DType dtype);

/* Element `index` of an array, which need not be aligned. Storing rounds floats and wraps integers. */
Scalar scalar_load(DType dtype, const void *data, int64_t index);
void scalar_store(DType dtype, void *data, int64_t index, Scalar value);
/* The same for an element's bits. */
uint64_t element_load_bits(DType dtype, const void *data, int64_t index);
void element_store_bits(DType dtype, void *data, int64_t index, uint64_t bits);
/* As the `cast` op converts. */
Scalar scalar_cast(Scalar value, DType from, DType to);

#endif
