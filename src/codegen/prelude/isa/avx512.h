/* The primitives for AVX-512, with 16 lanes. isa/portable.h says what each does. TN_VNNI enables AVX-512 VNNI. */
#ifndef TENON_CODEGEN_PRELUDE_ISA_AVX512_H
#define TENON_CODEGEN_PRELUDE_ISA_AVX512_H

#include "codegen/prelude/isa/x86.h"

#if defined(TN_AVX512)

TN_INLINE tn_vf32 tn_load_part_vf32(const float *from, int64_t count) {
    return __builtin_ia32_loadups512_mask(from, (tn_vf32){0}, (uint16_t)((1U << count) - 1));
}

TN_INLINE void tn_store_part_vf32(float *to, tn_vf32 a, int64_t count) {
    __builtin_ia32_storeups512_mask(to, a, (uint16_t)((1U << count) - 1));
}

typedef char tn_byte_block __attribute__((vector_size(32), may_alias));
typedef char tn_half_block __attribute__((vector_size(16), may_alias));

TN_INLINE void tn_read_bytes(void *vector, uint64_t size, const void *from, uint64_t bytes) {
    tn_byte_block block = __builtin_ia32_loaddquqi256_mask(from, (tn_byte_block){0}, (uint32_t)((1ULL << bytes) - 1));
    __builtin_memcpy(vector, &block, size);
}

TN_INLINE void tn_write_bytes(void *to, const void *vector, uint64_t size, uint64_t bytes) {
    /* Widening a 16-byte block to 32 would go through memory, and stall. */
    uint32_t mask = (uint32_t)((1ULL << bytes) - 1);
    if (size == sizeof(tn_byte_block))
        __builtin_ia32_storedquqi256_mask(to, *(const tn_byte_block *)vector, mask);
    else
        __builtin_ia32_storedquqi128_mask(to, *(const tn_half_block *)vector, (uint16_t)mask);
}

TN_INLINE void tn_spill(void) {
    __asm__ volatile("" ::: TN_TEN_REGISTERS(), TN_TEN_REGISTERS(1), TN_TEN_REGISTERS(2), "xmm30", "xmm31");
}

TN_INLINE tn_vf32 tn_fma_vf32(tn_vf32 a, tn_vf32 b, tn_vf32 c) {
    return TN_FMA_VECTORS(__builtin_ia32_vfmaddps512_mask(a, b, c, -1, 4)); /* all lanes, current rounding mode */
}

TN_UNARY_INSTRUCTION(tn_round_vf32, "vrndscaleps $8,")
TN_UNARY_INSTRUCTION(tn_floor_vf32, "vrndscaleps $9,")
TN_UNARY_INSTRUCTION(tn_ceil_vf32, "vrndscaleps $10,")
TN_BINARY_INSTRUCTION(tn_scale_vf32, "vscalefps") /* 2^a * b */
#define tn_scale_exp(sum, n, shifted) tn_scale_vf32(n, sum)

TN_INLINE tn_bytes tn_low_bytes(tn_vi32 a) {
    tn_bytes result;
    __asm__("vpmovdb %1, %0" : "=v"(result) : "v"(a));
    return result;
}

TN_INLINE tn_vf32 tn_field_vf32(tn_vf32 word, int shift, int bits) {
    if (bits == 4) { /* a permutation looks only at the low four bits, so it masks and converts at once */
        tn_vf32 field;
        __asm__("vpermps %1, %2, %0"
                : "=v"(field)
                : "v"((tn_vf32){TN_EACH_LANE(TN_PLUS, 0)}), "v"((tn_vu32)word >> shift));
        return field;
    }
    return tn_generic_field_vf32(word, shift, bits);
}

#ifdef TN_VNNI
TN_INLINE tn_vi32 tn_dot_bytes(tn_vi32 left, tn_vf32 right, tn_vi32 sum) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
    return sum;
}
#else
#define tn_dot_bytes tn_widening_dot_bytes
#endif

/* The upper six bits of an index choose one of 64 words, which fill four registers. The other two choose its byte. */
TN_INLINE tn_vi32 tn_look_up_vi32(const void *table, tn_vi32 indices) {
    const tn_stored_vf32 *quarters = table;
    tn_vi32 words = indices >> 2;
    uint16_t half;
    __asm__("vptestnmd %2, %1, %0" : "=Yk"(half) : "v"(indices), "v"(tn_splat_vi32(128)));
    __asm__("vpermi2d %2, %1, %0%{%3%}" : "+v"(words) : "v"(quarters[0]), "v"(quarters[1]), "Yk"(half));
    __asm__("vptestmd %2, %1, %0" : "=Yk"(half) : "v"(indices), "v"(tn_splat_vi32(128)));
    __asm__("vpermi2d %2, %1, %0%{%3%}" : "+v"(words) : "v"(quarters[2]), "v"(quarters[3]), "Yk"(half));
    __asm__("vprorvd %1, %0, %0" : "+v"(words) : "v"((tn_vu32)indices << 3));
    return words;
}

TN_INLINE tn_vi32 tn_insert_vi32(tn_vi32 words, const uint8_t *from, int64_t count, bool present, int group, int term) {
    int span = group < 4 ? group : 4, slot = term % 4;
    tn_vi32 picks = {TN_EACH_LANE(TN_PICKS, 0)};
    tn_vi32 pixel; /* copied to each 128-bit quarter, since vpshufb cannot cross them */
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
}

/* Pairs of bfloat16s, each held in the bits of a float. Only code for a CPU with AVX-512 BF16 calls these. */
TN_INLINE float tn_pair_f32(float low, float high) {
    return tn_bitcast_f32_u32(tn_narrow_bf16(low) | (uint32_t)tn_narrow_bf16(high) << 16);
}

#define TN_INTERLEAVED(lane, x) ((lane) | ((lane) + (x)) << 16)
TN_INLINE tn_vf32 tn_pair_vf32(tn_vf32 low, tn_vf32 high) {
    tn_vf32 halves, pairs;
    __asm__("vcvtne2ps2bf16 %1, %2, %0" : "=v"(halves) : "v"(low), "v"(high));
    __asm__("vpermw %1, %2, %0" : "=v"(pairs) : "v"(halves), "v"((tn_vi32){TN_EACH_LANE(TN_INTERLEAVED, TN_LANES)}));
    return pairs;
}

TN_INLINE tn_vf32 tn_dot_vf32(tn_vf32 a, tn_vf32 b, tn_vf32 sum) {
    __asm__("vdpbf16ps %1, %2, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

#endif

#endif
