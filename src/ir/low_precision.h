/* The element types of eight bits or fewer that C lacks: conversions between their codes and the types that they are
 * computed in, and how codes of less than a byte are packed. This text is also pasted into generated code. */
#ifndef TENON_IR_LOW_PRECISION_H
#define TENON_IR_LOW_PRECISION_H

#include "ir/conversions.h"

/* The first element of a byte is in its low bits. */
TN_INLINE uint8_t tn_unpack(const TN_GLOBAL uint8_t *bytes, int64_t index, int bits) {
    uint64_t position = (uint64_t)index * (uint64_t)bits;
    return (uint8_t)((bytes[position / 8] >> (position % 8)) & ((1U << bits) - 1));
}

/* Clears the rest of the byte, so elements must be stored in rising order, and a byte by one thread. */
TN_INLINE void tn_pack(TN_GLOBAL uint8_t *bytes, int64_t index, int bits, uint8_t code) {
    uint64_t position = (uint64_t)index * (uint64_t)bits;
    TN_GLOBAL uint8_t *byte = &bytes[position / 8];
    *byte = (uint8_t)(position % 8 ? *byte | code << (position % 8) : code);
}

/* Narrowing wraps. `sign` is the value of the sign bit, if there is one. */
#define TN_SMALL_INTEGER(t, T, bits, sign)       \
    TN_INLINE T tn_widen_##t(uint8_t a) {        \
        return (T)((a ^ (sign)) - (sign));       \
    }                                            \
    TN_INLINE uint8_t tn_narrow_##t(T a) {       \
        return (uint8_t)a & ((1 << (bits)) - 1); \
    }
TN_SMALL_INTEGER(i4, int8_t, 4, 8)
TN_SMALL_INTEGER(u4, uint8_t, 4, 0)
TN_SMALL_INTEGER(i2, int8_t, 2, 2)
TN_SMALL_INTEGER(u2, uint8_t, 2, 0)

TN_INLINE float tn_power_of_two(int exponent) {
    return tn_bitcast_f32_u32((uint32_t)(127 + exponent) << 23);
}

/* The value of the finite code `magnitude`, in a format with `digits` bits of mantissa. */
TN_INLINE float tn_small_value(bool negative, uint32_t magnitude, int digits, int bias) {
    float value = magnitude >> digits
                      ? tn_bitcast_f32_u32((magnitude << (23 - digits)) + ((uint32_t)(127 - bias) << 23))
                      : (float)magnitude * tn_power_of_two(1 - bias - digits);
    return negative ? -value : value;
}

/* The code nearest to |a|, with ties to even, as if the exponent had no upper limit. */
TN_INLINE uint32_t tn_small_code(float a, int digits, int bias) {
    uint32_t magnitude = tn_bitcast_u32_f32(a) & 0x7fffffff;
    if (magnitude < tn_bitcast_u32_f32(tn_power_of_two(1 - bias))) {
        float shifter = tn_power_of_two(24 - bias - digits); /* its last digit is worth the least subnormal code */
        return tn_bitcast_u32_f32(tn_bitcast_f32_u32(magnitude) + shifter) - tn_bitcast_u32_f32(shifter);
    }
    int dropped = 23 - digits;
    magnitude -= (uint32_t)(127 - bias) << 23;
    return (magnitude + (1U << (dropped - 1)) - 1 + ((magnitude >> dropped) & 1)) >> dropped;
}

TN_INLINE uint32_t tn_sign_bit(float a) {
    return tn_bitcast_u32_f32(a) >> 31;
}

/* The four 8-bit floats do not saturate: a number that is too large becomes an infinity, or else a NaN. */

TN_INLINE float tn_widen_f8e4m3fn(uint8_t a) {
    if ((a & 0x7f) == 0x7f)
        return tn_bitcast_f32_u32((uint32_t)a << 24 | 0xc00000);
    return tn_small_value(a >> 7, a & 0x7f, 3, 7);
}

TN_INLINE uint8_t tn_narrow_f8e4m3fn(float a) {
    uint32_t code = tn_small_code(a, 3, 7);
    return (uint8_t)(tn_sign_bit(a) << 7 | (code < 0x7f ? code : 0x7f));
}

TN_INLINE float tn_widen_f8e5m2(uint8_t a) {
    return tn_widen_f16((uint16_t)(a << 8));
}

TN_INLINE uint8_t tn_narrow_f8e5m2(float a) {
    uint32_t code = tn_small_code(a, 2, 15);
    return (uint8_t)(tn_sign_bit(a) << 7 | (__builtin_isnan(a) ? 0x7e : code < 0x7c ? code : 0x7c));
}

/* These have one zero, and their one NaN is where -0 would be. */
#define TN_UNSIGNED_ZERO_FLOAT(t, digits, bias)                                                 \
    TN_INLINE float tn_widen_##t(uint8_t a) {                                                   \
        return a == 0x80 ? __builtin_nanf("") : tn_small_value(a >> 7, a & 0x7f, digits, bias); \
    }                                                                                           \
    TN_INLINE uint8_t tn_narrow_##t(float a) {                                                  \
        uint32_t code = tn_small_code(a, digits, bias);                                         \
        return (uint8_t)(code > 0x7f ? 0x80 : code ? tn_sign_bit(a) << 7 | code : 0);           \
    }
TN_UNSIGNED_ZERO_FLOAT(f8e4m3fnuz, 3, 8)
TN_UNSIGNED_ZERO_FLOAT(f8e5m2fnuz, 2, 16)

/* Powers of two, from the subnormal 2^-127 up, and a NaN. Narrowing ignores the sign, and rounds ties up. */
TN_INLINE float tn_widen_f8e8m0(uint8_t a) {
    return tn_bitcast_f32_u32((uint32_t)a << 23 | (a == 0 || a == 0xff ? 0x400000 : 0));
}

TN_INLINE uint8_t tn_narrow_f8e8m0(float a) {
    uint32_t magnitude = tn_bitcast_u32_f32(a) & 0x7fffffff;
    return (uint8_t)(magnitude < 0x600000 ? 0 : magnitude >= 0x7f800000 ? 0xff : (magnitude + 0x400000) >> 23);
}

/* With no infinity and no NaN, this one saturates, and turns a NaN into a zero of the opposite sign, as ml_dtypes
 * does. */
TN_INLINE float tn_widen_f4e2m1(uint8_t a) {
    return tn_small_value(a >> 3, a & 7, 1, 1);
}

TN_INLINE uint8_t tn_narrow_f4e2m1(float a) {
    uint32_t code = tn_small_code(a, 1, 1);
    return (uint8_t)(__builtin_isnan(a) ? (tn_sign_bit(a) ^ 1) << 3 : tn_sign_bit(a) << 3 | (code < 7 ? code : 7));
}

#endif
