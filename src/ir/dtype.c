/* Facts about element types, and the loading, storing and converting of single elements. */
#include "ir/dtype.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "ir/low_precision.h"

typedef enum { CLASS_NONE, CLASS_FLOAT, CLASS_SIGNED, CLASS_UNSIGNED, CLASS_BOOL, CLASS_STRING } Class;

static const struct {
    const char *name;
    int bits;
    Class class;
    DType compute;
} facts[] = {
#define X(NAME, number, text, bits, class, compute) [number] = {text, bits, CLASS_##class, DTYPE_##compute},
    DTYPE_LIST(X)
#undef X
};

enum { FACT_COUNT = sizeof facts / sizeof facts[0] };

bool dtype_is_valid(int64_t number) {
    return number > 0 && number < FACT_COUNT && facts[number].name;
}

const char *dtype_name(DType dtype) {
    return dtype_is_valid(dtype) ? facts[dtype].name : "none";
}

DType dtype_from_name(const char *name) {
    for (int number = 0; number < FACT_COUNT; number++)
        if (facts[number].name && strcmp(facts[number].name, name) == 0)
            return (DType)number;
    return DTYPE_NONE;
}

int dtype_bits(DType dtype) {
    return facts[dtype].bits;
}

int64_t dtype_bytes(DType dtype, int64_t count) {
    int bits = facts[dtype].bits;
    if (dtype_is_packed(dtype))
        return count / (8 / bits) + (count % (8 / bits) != 0);
    int64_t bytes = 0;
    return __builtin_mul_overflow(count, bits / 8, &bytes) ? INT64_MAX : bytes;
}

bool dtype_is_packed(DType dtype) {
    return facts[dtype].bits % 8 != 0;
}

bool dtype_is_float(DType dtype) {
    return facts[dtype].class == CLASS_FLOAT;
}

bool dtype_is_integer(DType dtype) {
    return facts[dtype].class == CLASS_SIGNED || facts[dtype].class == CLASS_UNSIGNED;
}

bool dtype_is_whole(DType dtype) {
    return dtype_is_integer(dtype) || dtype == DTYPE_BOOL;
}

bool dtype_is_bytes(DType dtype) {
    return dtype == DTYPE_U8 || dtype == DTYPE_I8;
}

bool dtype_is_half(DType dtype) {
    return dtype == DTYPE_F16 || dtype == DTYPE_BF16;
}

bool dtype_is_signed(DType dtype) {
    return facts[dtype].class == CLASS_SIGNED;
}

DType dtype_compute(DType dtype) {
    return facts[dtype].compute;
}

Scalar dtype_lowest(DType dtype) {
    if (dtype_is_float(dtype))
        return (Scalar){.f = -INFINITY};
    return (Scalar){.i = dtype_is_signed(dtype) ? -dtype_highest(dtype).i - 1 : 0};
}

Scalar dtype_highest(DType dtype) {
    if (dtype_is_float(dtype))
        return (Scalar){.f = INFINITY};
    if (!dtype_is_integer(dtype))
        return (Scalar){.i = 1};
    return (Scalar){.u = UINT64_MAX >> (64 - dtype_bits(dtype) + dtype_is_signed(dtype))};
}

double dtype_largest(DType dtype) {
    static const double largest[FACT_COUNT] = {
        [DTYPE_F64] = DBL_MAX,    [DTYPE_F32] = FLT_MAX,    [DTYPE_BF16] = 0x1.fep127, [DTYPE_F16] = 65504,
        [DTYPE_F8E4M3FN] = 448,   [DTYPE_F8E4M3FNUZ] = 240, [DTYPE_F8E5M2] = 57344,    [DTYPE_F8E5M2FNUZ] = 57344,
        [DTYPE_F8E8M0] = 0x1p127, [DTYPE_F4E2M1] = 6,
    };
    return largest[dtype];
}

/* The types that have no C equivalent, and are stored as bit patterns ("codes"). X(NAME, the suffix of its conversions,
 * its field of a Scalar, the C types of a code and of a value) */
#define CODED_LIST(X)                            \
    X(F16, f16, f, uint16_t, float)              \
    X(BF16, bf16, f, uint16_t, float)            \
    X(F8E4M3FN, f8e4m3fn, f, uint8_t, float)     \
    X(F8E4M3FNUZ, f8e4m3fnuz, f, uint8_t, float) \
    X(F8E5M2, f8e5m2, f, uint8_t, float)         \
    X(F8E5M2FNUZ, f8e5m2fnuz, f, uint8_t, float) \
    X(F8E8M0, f8e8m0, f, uint8_t, float)         \
    X(F4E2M1, f4e2m1, f, uint8_t, float)         \
    X(I4, i4, i, uint8_t, int8_t)                \
    X(U4, u4, u, uint8_t, uint8_t)               \
    X(I2, i2, i, uint8_t, int8_t)                \
    X(U2, u2, u, uint8_t, uint8_t)

static Scalar decode(DType dtype, uint64_t bits) {
    switch (dtype) {
#define X(NAME, t, field, Code, T) \
    case DTYPE_##NAME:             \
        return (Scalar){.field = tn_widen_##t((Code)bits)};
        CODED_LIST(X)
#undef X
    case DTYPE_F32:
        return (Scalar){.f = tn_bitcast_f32_u32((uint32_t)bits)};
    case DTYPE_BOOL:
        return (Scalar){.i = bits != 0};
    case DTYPE_I8:
        return (Scalar){.i = (int8_t)bits};
    case DTYPE_I16:
        return (Scalar){.i = (int16_t)bits};
    case DTYPE_I32:
        return (Scalar){.i = (int32_t)bits};
    default:
        return (Scalar){.u = bits};
    }
}

static uint64_t encode(DType dtype, Scalar value) {
    switch (dtype) {
#define X(NAME, t, field, Code, T) \
    case DTYPE_##NAME:             \
        return tn_narrow_##t((T)value.field);
        CODED_LIST(X)
#undef X
    case DTYPE_F32:
        return tn_bitcast_u32_f32((float)value.f);
    case DTYPE_BOOL:
        return value.u != 0;
    default:
        return value.u & UINT64_MAX >> (64 - dtype_bits(dtype));
    }
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an element's bytes are the first of a uint64_t");

/* Copies of constant sizes compile to single moves. */
static void copy_element(void *to, const void *from, int bytes) {
    if (bytes == 1)
        memcpy(to, from, 1);
    else if (bytes == 2)
        memcpy(to, from, 2);
    else if (bytes == 4)
        memcpy(to, from, 4);
    else
        memcpy(to, from, 8);
}

uint64_t element_load_bits(DType dtype, const void *data, int64_t index) {
    int width = dtype_bits(dtype);
    if (dtype_is_packed(dtype))
        return tn_unpack(data, index, width);
    uint64_t bits = 0;
    copy_element(&bits, (const char *)data + index * (width / 8), width / 8);
    return bits;
}

void element_store_bits(DType dtype, void *data, int64_t index, uint64_t bits) {
    int width = dtype_bits(dtype);
    if (dtype_is_packed(dtype))
        ((uint8_t *)data)[index * width / 8] ^=
            (uint8_t)((tn_unpack(data, index, width) ^ bits) << (index * width % 8));
    else
        copy_element((char *)data + index * (width / 8), &bits, width / 8);
}

Scalar scalar_load(DType dtype, const void *data, int64_t index) {
    return decode(dtype, element_load_bits(dtype, data, index));
}

void scalar_store(DType dtype, void *data, int64_t index, Scalar value) {
    element_store_bits(dtype, data, index, encode(dtype, value));
}

/* The result has yet to be wrapped to the width of `to`. */
static Scalar float_to_integer(double value, DType to) {
    if (to == DTYPE_BOOL)
        return (Scalar){.i = tn_bool_from_f64(value)};
    if (to == DTYPE_U64)
        return (Scalar){.u = tn_u64_from_f64(value)};
    return (Scalar){.i = to == DTYPE_I64 || to == DTYPE_U32 ? tn_i64_from_f64(value) : tn_i32_from_f64(value)};
}

/* Going through a double would round twice on the way to a float. */
static Scalar integer_to_float(Scalar value, DType from, DType to) {
    if (to == DTYPE_F64)
        return (Scalar){.f = dtype_is_signed(from) ? (double)value.i : (double)value.u};
    return (Scalar){.f = dtype_is_signed(from) ? (float)value.i : (float)value.u};
}

Scalar scalar_cast(Scalar value, DType from, DType to) {
    if (dtype_is_float(from) && !dtype_is_float(to))
        value = float_to_integer(value.f, to);
    else if (!dtype_is_float(from) && dtype_is_float(to))
        value = integer_to_float(value, from, to);
    return decode(to, encode(to, value));
}
