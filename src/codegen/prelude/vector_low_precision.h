/* Vectors of float16, bfloat16 and 8-bit integers. In registers they are floats, which hold them exactly; loads widen
 * and stores narrow, as the scalar conversions do. This text is pasted after vector.h. */
#ifndef TENON_CODEGEN_PRELUDE_VECTOR_LOW_PRECISION_H
#define TENON_CODEGEN_PRELUDE_VECTOR_LOW_PRECISION_H

#include "codegen/prelude/vector.h"

typedef uint16_t tn_halves __attribute__((vector_size(2 * TN_LANES)));
typedef uint8_t tn_bytes __attribute__((vector_size(TN_LANES)));

/* gcc makes poor code of the generic conversions, so the instruction is named. */
#if defined(TN_AVX512) || defined(TN_AVX2)
#define TN_CONVERSION(name, To, From, instruction, generic) \
    TN_INLINE To name(From a) {                             \
        To result;                                          \
        __asm__(instruction : "=v"(result) : "v"(a));       \
        return result;                                      \
    }
#elif defined(TN_NEON)
#define TN_CONVERSION(name, To, From, instruction, generic) \
    TN_INLINE To name(From a) {                             \
        return (To)name##_on_neon(a);                       \
    }
#define tn_widen_vf16_on_neon(a) vcvt_f32_f16(vreinterpret_f16_u16(a))
#define tn_narrow_vf16_on_neon(a) vreinterpret_u16_f16(vcvt_f16_f32(a))
#define tn_extend_halves_on_neon(a) vmovl_u16(a)
#define tn_extend_u8_on_neon(a) vmovl_u16(vget_low_u16(vmovl_u8((uint8x8_t)vdup_n_u32((uint32_t)(a)))))
#define tn_extend_i8_on_neon(a) vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)vdup_n_u32((uint32_t)(a)))))
/* The instruction saturates, which would leave low bits set. */
#define tn_truncate_vf32_on_neon(a) \
    tn_select_vbool(tn_abs_vf32(a) < 0x1p31F, vcvtq_s32_f32(a), (tn_vi32){0} + INT32_MIN)
#else
#define TN_CONVERSION(name, To, From, instruction, generic) \
    TN_INLINE To name(From a) {                             \
        return (To){TN_EACH_LANE(generic, a)};              \
    }
#endif

/* An operand of an instruction must fill a register. */
#if TN_LANES == 8
typedef uint8_t tn_byte_register __attribute__((vector_size(16)));
#else
typedef tn_bytes tn_byte_register;
#endif

#define TN_LANE_OF(lane, a) (a)[lane]
#define TN_SIGNED_LANE(lane, a) (int8_t)(a)[lane]
#define TN_WIDEN_F16_LANE(lane, a) tn_widen_f16((a)[lane])
#define TN_NARROW_F16_LANE(lane, a) tn_narrow_f16((a)[lane])
TN_CONVERSION(tn_widen_vf16, tn_vf32, tn_halves, "vcvtph2ps %1, %0", TN_WIDEN_F16_LANE)
TN_CONVERSION(tn_narrow_vf16, tn_halves, tn_vf32, "vcvtps2ph $0, %1, %0", TN_NARROW_F16_LANE)
TN_CONVERSION(tn_extend_halves, tn_vu32, tn_halves, "vpmovzxwd %1, %0", TN_LANE_OF)
TN_CONVERSION(tn_extend_u8, tn_vi32, tn_byte_register, "vpmovzxbd %1, %0", TN_LANE_OF)
TN_CONVERSION(tn_extend_i8, tn_vi32, tn_byte_register, "vpmovsxbd %1, %0", TN_SIGNED_LANE)

TN_INLINE tn_vf32 tn_widen_vbf16(tn_halves a) {
    return (tn_vf32)(tn_extend_halves(a) << 16);
}

TN_INLINE tn_halves tn_narrow_vbf16(tn_vf32 a) {
    tn_vu32 bits = (tn_vu32)a, rounded = bits + 0x7fff + (bits >> 16 & 1);
    tn_vbool chosen = tn_select_vbool(tn_eq_vf32(a, a), (tn_vi32)rounded, (tn_vi32)(bits | 0x400000));
    return __builtin_convertvector((tn_vu32)chosen >> 16, tn_halves);
}

TN_INLINE tn_vf32 tn_widen_vu8(tn_byte_register a) {
    return __builtin_convertvector(tn_extend_u8(a), tn_vf32);
}

TN_INLINE tn_vf32 tn_widen_vi8(tn_byte_register a) {
    return __builtin_convertvector(tn_extend_i8(a), tn_vf32);
}

/* Out of range, only the low 16 bits mean anything: they are 0. */
#define TN_TRUNCATED_LANE(lane, a) tn_i32_from_f32((a)[lane])
TN_CONVERSION(tn_truncate_vf32, tn_vi32, tn_vf32, "vcvttps2dq %1, %0", TN_TRUNCATED_LANE)

TN_INLINE tn_bytes tn_low_bytes(tn_vi32 a) {
#if defined(TN_AVX512)
    tn_bytes result;
    __asm__("vpmovdb %1, %0" : "=v"(result) : "v"(a));
    return result;
#elif defined(TN_AVX2)
    typedef uint64_t tn_pair_of_words __attribute__((vector_size(16)));
    tn_pair_of_words result;
    __asm__("vpshufb %1, %0, %0" : "+x"(a) : "x"((tn_vi32){0} + 0x0c080400));
    __asm__("vpermd %1, %2, %t0" : "=x"(result) : "x"(a), "x"((tn_vi32){0, 4}));
    return (tn_bytes)result[0];
#else
    return __builtin_convertvector(__builtin_convertvector(a, tn_halves), tn_bytes);
#endif
}

TN_INLINE tn_bytes tn_narrow_vu8(tn_vf32 a) {
    return tn_low_bytes(tn_truncate_vf32(a));
}
#define tn_narrow_vi8 tn_narrow_vu8

/* A cast to the type. */
#define tn_cast_vf32(a) (a)
#define tn_cast_vf16(a) tn_widen_vf16(tn_narrow_vf16(a))
#define tn_cast_vbf16(a) tn_widen_vbf16(tn_narrow_vbf16(a))
#define tn_cast_vu8(a) __builtin_convertvector(tn_truncate_vf32(a) & 255, tn_vf32)
#define tn_cast_vi8(a) __builtin_convertvector(((tn_truncate_vf32(a) & 255) ^ 128) - 128, tn_vf32)

/* The same, of whole numbers in range: only a NaN must change. */
TN_INLINE tn_vf32 tn_whole_vi8(tn_vf32 a) {
    return (tn_vf32)((tn_vi32)a & tn_eq_vf32(a, a));
}

#if defined(TN_AVX512) || defined(TN_AVX2)
TN_INLINE tn_vf32 tn_whole_vu8(tn_vf32 a) {
    __asm__("vmaxps %1, %0, %0" : "+v"(a) : "v"((tn_vf32){0}));
    return a;
}
#else
#define tn_whole_vu8 tn_whole_vi8
#endif

/* These move the first `bytes` of a vector of `size` bytes. */
typedef char tn_byte_block __attribute__((vector_size(32), may_alias));
typedef char tn_half_block __attribute__((vector_size(16), may_alias));

TN_INLINE void tn_read_bytes(void *vector, uint64_t size, const void *from, uint64_t bytes) {
#if defined(TN_AVX512)
    tn_byte_block block = __builtin_ia32_loaddquqi256_mask(from, (tn_byte_block){0}, (uint32_t)((1ULL << bytes) - 1));
    __builtin_memcpy(vector, &block, size);
#else
    (void)size;
    __builtin_memcpy(vector, from, bytes);
#endif
}

/* Copying into half a register would go through memory, and stall. */
TN_INLINE void tn_read_whole(void *vector, uint64_t size, const void *from, uint64_t bytes) {
    uint64_t __attribute__((vector_size(16))) halves = {0};
    if (size == sizeof halves && bytes == sizeof(uint64_t)) {
        uint64_t low;
        __builtin_memcpy(&low, from, sizeof low);
        halves[0] = low;
        __builtin_memcpy(vector, &halves, size);
    } else {
        __builtin_memcpy(vector, from, bytes);
    }
}

TN_INLINE void tn_write_bytes(void *to, const void *vector, uint64_t size, uint64_t bytes) {
#if defined(TN_AVX512)
    /* Widening half a block would go through memory, and stall. */
    uint32_t mask = (uint32_t)((1ULL << bytes) - 1);
    if (size == sizeof(tn_byte_block))
        __builtin_ia32_storedquqi256_mask(to, *(const tn_byte_block *)vector, mask);
    else
        __builtin_ia32_storedquqi128_mask(to, *(const tn_half_block *)vector, (uint16_t)mask);
#else
    (void)size;
    __builtin_memcpy(to, vector, bytes);
#endif
}

#define TN_NARROW_MEMORY(t, T, Loaded, Stored)                                            \
    TN_INLINE tn_vf32 tn_load_part_v##t(const T *from, int64_t count) {                   \
        Loaded elements = {0};                                                            \
        if (count == TN_LANES)                                                            \
            tn_read_whole(&elements, sizeof elements, from, sizeof(Stored));              \
        else                                                                              \
            tn_read_bytes(&elements, sizeof elements, from, (uint64_t)count * sizeof(T)); \
        return tn_widen_v##t(elements);                                                   \
    }                                                                                     \
    TN_INLINE void tn_store_part_v##t(void *to, tn_vf32 a, int64_t count) {               \
        Stored elements = tn_narrow_v##t(a);                                              \
        if (count == TN_LANES)                                                            \
            __builtin_memcpy(to, &elements, sizeof elements);                             \
        else                                                                              \
            tn_write_bytes(to, &elements, sizeof elements, (uint64_t)count * sizeof(T));  \
    }
TN_NARROW_MEMORY(f16, uint16_t, tn_halves, tn_halves)
TN_NARROW_MEMORY(bf16, uint16_t, tn_halves, tn_halves)
TN_NARROW_MEMORY(u8, uint8_t, tn_byte_register, tn_bytes)
TN_NARROW_MEMORY(i8, int8_t, tn_byte_register, tn_bytes)

#endif
