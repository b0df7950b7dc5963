/* Facts about element types, and the loading, storing and converting of single elements. */
#include "ir/dtype.h"

#include <math.h>
#include <string.h>

#include "ir/narrow.h"

typedef enum { CLASS_NONE, CLASS_FLOAT, CLASS_SIGNED, CLASS_UNSIGNED, CLASS_BOOL } Class;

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
    int64_t bytes = 0;
    return __builtin_mul_overflow(count, facts[dtype].bits / 8, &bytes) ? INT64_MAX : bytes;
}

bool dtype_is_float(DType dtype) {
    return facts[dtype].class == CLASS_FLOAT;
}

bool dtype_is_integer(DType dtype) {
    return facts[dtype].class == CLASS_SIGNED || facts[dtype].class == CLASS_UNSIGNED;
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

/* An element as it lies in memory. */
typedef union Stored {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
} Stored;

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

static Scalar decode(DType dtype, Stored stored) {
    switch (dtype) {
    case DTYPE_F16:
        return (Scalar){.f = tn_widen_f16(stored.u16)};
    case DTYPE_BF16:
        return (Scalar){.f = tn_widen_bf16(stored.u16)};
    case DTYPE_F32:
        return (Scalar){.f = stored.f32};
    case DTYPE_BOOL:
        return (Scalar){.i = stored.u8 != 0};
    case DTYPE_I8:
        return (Scalar){.i = (int8_t)stored.u8};
    case DTYPE_I16:
        return (Scalar){.i = (int16_t)stored.u16};
    case DTYPE_I32:
        return (Scalar){.i = (int32_t)stored.u32};
    case DTYPE_U8:
        return (Scalar){.u = stored.u8};
    case DTYPE_U16:
        return (Scalar){.u = stored.u16};
    case DTYPE_U32:
        return (Scalar){.u = stored.u32};
    default:
        return (Scalar){.u = stored.u64};
    }
}

static Stored encode(DType dtype, Scalar value) {
    switch (dtype) {
    case DTYPE_F16:
        return (Stored){.u16 = tn_narrow_f16((float)value.f)};
    case DTYPE_BF16:
        return (Stored){.u16 = tn_narrow_bf16((float)value.f)};
    case DTYPE_F32:
        return (Stored){.f32 = (float)value.f};
    case DTYPE_BOOL:
        return (Stored){.u8 = value.u != 0};
    case DTYPE_I8:
    case DTYPE_U8:
        return (Stored){.u8 = (uint8_t)value.u};
    case DTYPE_I16:
    case DTYPE_U16:
        return (Stored){.u16 = (uint16_t)value.u};
    case DTYPE_I32:
    case DTYPE_U32:
        return (Stored){.u32 = (uint32_t)value.u};
    default:
        return (Stored){.u64 = value.u};
    }
}

Scalar scalar_load(DType dtype, const void *data, int64_t index) {
    int bytes = dtype_bits(dtype) / 8;
    Stored stored = {.u64 = 0};
    copy_element(&stored, (const char *)data + index * bytes, bytes);
    return decode(dtype, stored);
}

void scalar_store(DType dtype, void *data, int64_t index, Scalar value) {
    int bytes = dtype_bits(dtype) / 8;
    Stored stored = encode(dtype, value);
    copy_element((char *)data + index * bytes, &stored, bytes);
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
