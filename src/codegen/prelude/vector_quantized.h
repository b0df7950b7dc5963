/* Vectors of 8-bit levels: rounding to them, looking them up in tables, and gathering them for dot products. In an
 * int32 lane that holds one level, only the low byte means anything. This text is pasted after vector_integer.h. */
#ifndef TENON_CODEGEN_PRELUDE_VECTOR_QUANTIZED_H
#define TENON_CODEGEN_PRELUDE_VECTOR_QUANTIZED_H

#include "codegen/prelude/vector_integer.h"

/* Added to a small float, this rounds it, and leaves the whole number in the low bits. */
#define TN_ROUNDER 0x1.8p23F

/* To the reals whose levels are uint8s. A NaN becomes the lowest. */
TN_INLINE tn_vf32 tn_clamp_steps(tn_vf32 steps, int zero) {
    tn_vf32 low = tn_splat_vf32((float)-zero);
#if defined(TN_AVX512) || defined(TN_AVX2)
    steps = tn_max_bound_vf32(low, steps); /* given a NaN, the instruction returns its second source */
#else
    steps = tn_select_vf32(steps > low, steps, low);
#endif
    return tn_min_bound_vf32(steps, tn_splat_vf32((float)(255 - zero)));
}

TN_INLINE tn_vf32 tn_saturate_vf32(tn_vf32 steps, int zero) {
    return tn_clamp_steps(steps, zero) + TN_ROUNDER - (TN_ROUNDER - (float)zero);
}

/* Only the even part of the zero point can be added before rounding, since halves go to even. */
TN_INLINE tn_vi32 tn_saturate_vi32(tn_vf32 steps, int zero) {
    return (tn_vi32)(tn_clamp_steps(steps, zero) + (TN_ROUNDER + (float)(zero & ~1))) + (zero & 1);
}

TN_INLINE void tn_store_low_part_vu8(void *to, tn_vi32 levels, int64_t count) {
    tn_bytes bytes = tn_low_bytes(levels);
    if (count == TN_LANES)
        __builtin_memcpy(to, &bytes, sizeof bytes);
    else
        tn_write_bytes(to, &bytes, sizeof bytes, (uint64_t)count);
}
#define tn_store_low_part_vi8 tn_store_low_part_vu8

/* From a table of 256 bytes. The upper six bits of a level choose a word, and the other two a byte of it. With
 * AVX-512 the words are in four registers. */
TN_INLINE tn_vi32 tn_look_up_vi32(const void *table, tn_vi32 levels) {
#if defined(TN_AVX512)
    const tn_stored_vf32 *quarters = table;
    tn_vi32 words = levels >> 2;
    uint16_t half;
    __asm__("vptestnmd %2, %1, %0" : "=Yk"(half) : "v"(levels), "v"(tn_splat_vi32(128)));
    __asm__("vpermi2d %2, %1, %0%{%3%}" : "+v"(words) : "v"(quarters[0]), "v"(quarters[1]), "Yk"(half));
    __asm__("vptestmd %2, %1, %0" : "=Yk"(half) : "v"(levels), "v"(tn_splat_vi32(128)));
    __asm__("vpermi2d %2, %1, %0%{%3%}" : "+v"(words) : "v"(quarters[2]), "v"(quarters[3]), "Yk"(half));
    __asm__("vprorvd %1, %0, %0" : "+v"(words) : "v"((tn_vu32)levels << 3));
    return words;
#elif defined(TN_AVX2)
    /* A gather instruction is slower than this on most CPUs. A blend looks only at the highest bit. */
    const tn_stored_vf32 *eighths = table;
    tn_vu32 bits = (tn_vu32)levels;
#define TN_EIGHTH(i) __builtin_ia32_permvarsf256(eighths[i], levels >> 2)
#define TN_EITHER(low, high, bit) __builtin_ia32_blendvps256(low, high, (tn_vf32)(bits << (31 - (bit))))
#define TN_QUARTER(i) TN_EITHER(TN_EIGHTH(i), TN_EIGHTH((i) + 1), 5)
    tn_vf32 words =
        TN_EITHER(TN_EITHER(TN_QUARTER(0), TN_QUARTER(2), 6), TN_EITHER(TN_QUARTER(4), TN_QUARTER(6), 6), 7);
    return (tn_vi32)((tn_vu32)words >> (bits << 3 & 24));
#else
#define TN_LOOK_UP_LANE(lane, levels) ((const uint8_t *)table)[(uint8_t)(levels)[lane]]
    return (tn_vi32){TN_EACH_LANE(TN_LOOK_UP_LANE, levels)};
#endif
}

#define tn_look_up_vu8(table, levels) tn_vf32_from_vi32(tn_look_up_vi32(table, levels) & 255)
#define tn_look_up_vi8(table, levels) tn_vf32_from_vi32((tn_vi32)((tn_vu32)tn_look_up_vi32(table, levels) << 24) >> 24)

/* `from` is `count` channels of a pixel, in groups of 1, 2, 4 or 8. Each lane takes the channels of its own group from
 * number `term % group` on, four at most, into its bytes from number `term % 4` on. Unless `present`, nothing changes.
 */
TN_INLINE tn_vi32 tn_insert_vi32(tn_vi32 words, const uint8_t *from, int64_t count, bool present, int group, int term) {
    int span = group < 4 ? group : 4, slot = term % 4;
#define TN_FIRST_CHANNEL(lane) ((lane) / group * group + term % group)
#if defined(TN_AVX512) || defined(TN_AVX2)
#define TN_PICKS(lane, x) (TN_FIRST_CHANNEL(lane) * 0x01010101 + (span == 4 ? 0x03020100 : span == 2 ? 0x01000100 : 0))
    tn_vi32 picks = {TN_EACH_LANE(TN_PICKS, 0)};
#endif
#if defined(TN_AVX512)
    tn_vi32 pixel; /* in each quarter, since bytes are shuffled only within those */
    if (count == TN_LANES) {
        __asm__("vbroadcasti32x4 %1, %0" : "=v"(pixel) : "m"(*(const uint8_t(*)[TN_LANES])from));
    } else {
        tn_bytes part;
        tn_read_bytes(&part, sizeof part, from, (uint64_t)count);
        __asm__("vshufi32x4 $0, %g1, %g1, %0" : "=v"(pixel) : "v"(part));
    }
    uint64_t taken = (0x1111111111111111ULL * ((1U << span) - 1) << slot) & -(uint64_t)present;
    __asm__("vpshufb %2, %1, %0%{%3%}" : "+v"(words) : "v"(pixel), "v"(picks), "Yk"(taken));
    return words;
#else
    tn_vi32 taken = tn_splat_vi32((int32_t)(UINT32_MAX >> (32 - 8 * span) << 8 * slot) & -(int32_t)present);
    uint64_t pixel = 0;
    __builtin_memcpy(&pixel, from, (uint64_t)count);
#if defined(TN_AVX2)
    typedef uint64_t tn_vu64 __attribute__((vector_size(4 * TN_LANES)));
    tn_vi32 spread;
    __asm__("vpshufb %2, %1, %0" : "=x"(spread) : "x"((tn_vu64){0} + pixel), "x"(picks));
    __asm__("vpblendvb %2, %1, %0, %0" : "+x"(words) : "x"(spread), "x"(taken));
    return words;
#else
#define TN_SPREAD_LANE(lane, x) (uint32_t)(pixel >> 8 * TN_FIRST_CHANNEL(lane))
    return tn_select_vi32(taken, (tn_vi32)((tn_vu32){TN_EACH_LANE(TN_SPREAD_LANE, 0)} << 8 * slot), words);
#endif
#endif
}

#endif
