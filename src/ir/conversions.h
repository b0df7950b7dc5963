/* Conversions that a C cast lacks or leaves undefined: to and from 16-bit floats, and from floats to integers.
 * This text is also pasted into generated code, so it includes no header of the project. To widen is to convert from a
 * storage type to the type that it is computed in, and to narrow is the reverse. */
#ifndef TENON_IR_CONVERSIONS_H
#define TENON_IR_CONVERSIONS_H

#ifndef TN_ON_GPU /* the GPU dialects define these themselves */
#include <stdbool.h>
#include <stdint.h>

#define TN_INLINE static inline __attribute__((always_inline, unused))
#define TN_GLOBAL
#define TN_MATH(name, f) __builtin_##name##f
#endif

#define TN_BITCAST(to, To, from, From)              \
    TN_INLINE To tn_bitcast_##to##_##from(From a) { \
        union {                                     \
            From given;                             \
            To wanted;                              \
        } both = {a};                               \
        return both.wanted;                         \
    }
#define TN_BITCASTS(a, A, b, B) TN_BITCAST(a, A, b, B) TN_BITCAST(b, B, a, A)
TN_BITCASTS(i8, int8_t, u8, uint8_t)
TN_BITCASTS(i16, int16_t, u16, uint16_t)
TN_BITCASTS(i32, int32_t, u32, uint32_t)
TN_BITCASTS(i64, int64_t, u64, uint64_t)
TN_BITCASTS(f32, float, i32, int32_t)
TN_BITCASTS(f32, float, u32, uint32_t)
#ifndef TN_WITHOUT_FLOAT64
TN_BITCASTS(f64, double, i64, int64_t)
TN_BITCASTS(f64, double, u64, uint64_t)
#endif

#if defined(TN_LANES) && defined(__F16C__)
TN_INLINE float tn_widen_f16(uint16_t a) {
    float result;
    __asm__("vcvtph2ps %1, %0" : "=x"(result) : "x"(tn_bitcast_f32_u32(a)));
    return result;
}

TN_INLINE uint16_t tn_narrow_f16(float a) {
    __asm__("vcvtps2ph $0, %0, %0" : "+x"(a));
    return (uint16_t)tn_bitcast_u32_f32(a);
}
#elif !defined(TN_HAS_FLOAT16)
/* No step below makes a subnormal float32, so these are exact when subnormals are flushed to zero too. */
TN_INLINE float tn_widen_f16(uint16_t a) {
    uint32_t sign = (uint32_t)(a & 0x8000) << 16;
    uint32_t magnitude = a & 0x7fffU;
    if (magnitude < 0x400)
        return tn_bitcast_f32_u32(sign | tn_bitcast_u32_f32((float)magnitude * 0x1p-24F));
    uint32_t rebias = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
    return tn_bitcast_f32_u32(sign | ((magnitude << 13) + (rebias << 23)));
}

TN_INLINE uint16_t tn_narrow_f16(float a) {
    uint32_t bits = tn_bitcast_u32_f32(a);
    uint32_t sign = (bits >> 16) & 0x8000;
    uint32_t magnitude = bits & 0x7fffffff;
    if (magnitude >= 0x47800000) /* 65536 */
        return (uint16_t)(sign | (magnitude > 0x7f800000 ? 0x7e00 : 0x7c00));
    if (magnitude < 0x38800000) /* below 2^-14: adding a half rounds to a multiple of 2^-24 */
        return (uint16_t)(sign | (tn_bitcast_u32_f32(tn_bitcast_f32_u32(magnitude) + 0.5F) - 0x3f000000));
    return (uint16_t)(sign | ((magnitude - 0x38000000 + 0xfff + ((magnitude >> 13) & 1)) >> 13));
}
#endif

TN_INLINE float tn_widen_bf16(uint16_t a) {
    return tn_bitcast_f32_u32((uint32_t)a << 16);
}

TN_INLINE uint16_t tn_narrow_bf16(float a) {
    uint32_t bits = tn_bitcast_u32_f32(a);
    if ((bits & 0x7fffffff) > 0x7f800000)
        return (uint16_t)((bits >> 16) | 0x40);
    return (uint16_t)((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

/* Truncation. A NaN or a value out of range gives what x86 gives, on every machine. */
#define TN_TRUNCATE_THROUGH(t, T, wider, f, F) \
    TN_INLINE T tn_##t##_from_##f(F a) {       \
        return (T)tn_##wider##_from_##f(a);    \
    }
#define TN_SHORT_TRUNCATIONS(f, F)                \
    TN_TRUNCATE_THROUGH(i8, int8_t, i32, f, F)    \
    TN_TRUNCATE_THROUGH(u8, uint8_t, i32, f, F)   \
    TN_TRUNCATE_THROUGH(i16, int16_t, i32, f, F)  \
    TN_TRUNCATE_THROUGH(u16, uint16_t, i32, f, F) \
    TN_TRUNCATE_THROUGH(u32, uint32_t, i64, f, F)
#define TN_TRUNCATIONS(f, F)                                                       \
    TN_INLINE bool tn_bool_from_##f(F a) {                                         \
        return a != 0;                                                             \
    }                                                                              \
    TN_INLINE int32_t tn_i32_from_##f(F a) {                                       \
        return a >= -0x1p31F && a < 0x1p31F ? (int32_t)a : INT32_MIN;              \
    }                                                                              \
    TN_INLINE int64_t tn_i64_from_##f(F a) {                                       \
        return a >= -0x1p63F && a < 0x1p63F ? (int64_t)a : INT64_MIN;              \
    }                                                                              \
    TN_INLINE uint64_t tn_u64_from_##f(F a) {                                      \
        return a >= 0 && a < 0x1p64F ? (uint64_t)a : (uint64_t)tn_i64_from_##f(a); \
    }                                                                              \
    TN_SHORT_TRUNCATIONS(f, F)
TN_TRUNCATIONS(f32, float)
#ifndef TN_WITHOUT_FLOAT64
TN_TRUNCATIONS(f64, double)
#endif

#endif
