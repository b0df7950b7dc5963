/* The primitives for any CPU, with SSE2 where the C compiler has it. Every instruction set defines these names. */
#ifndef TENON_CODEGEN_PRELUDE_ISA_PORTABLE_H
#define TENON_CODEGEN_PRELUDE_ISA_PORTABLE_H

#include "codegen/prelude/isa/generic.h"

#if defined(TN_PORTABLE)

/* tn_load_part_vf32(from, count) and tn_store_part_vf32(to, a, count) touch only the first `count` floats, from none to
 * all. The other lanes load as 0. */
#define tn_load_part_vf32 tn_generic_load_part_vf32
#define tn_store_part_vf32 tn_generic_store_part_vf32

/* tn_read_bytes(vector, size, from, bytes) and tn_write_bytes(to, vector, size, bytes) move the first `bytes` of a
 * vector of `size` bytes. */
#define tn_read_bytes tn_generic_read_bytes
#define tn_write_bytes tn_generic_write_bytes

/* Clobbers every vector register. Without it, clang hoists the constants of neighbouring loops into registers, and
 * spills a tile's accumulators instead. */
TN_INLINE void tn_spill(void) {
}

TN_INLINE tn_vf32 tn_fma_vf32(tn_vf32 a, tn_vf32 b, tn_vf32 c) {
#ifdef __FMA__
#define TN_FMA_LANE(lane, x) tn_fma_f32(a[lane], b[lane], c[lane])
    return (tn_vf32){TN_EACH_LANE(TN_FMA_LANE, 0)};
#else
    return a * b + c;
#endif
}

/* tn_min_bound_vf32 and tn_max_bound_vf32 propagate a NaN in `a`. `b` must not be a NaN. */
#if TN_LANES == 4 && defined(__SSE__)
TN_BINARY(tn_min_bound_vf32, tn_vf32, __builtin_ia32_minps(b, a))
TN_BINARY(tn_max_bound_vf32, tn_vf32, __builtin_ia32_maxps(b, a))
#else
TN_BINARY(tn_min_bound_vf32, tn_vf32, tn_select_vf32(b < a, b, a))
TN_BINARY(tn_max_bound_vf32, tn_vf32, tn_select_vf32(b > a, b, a))
#endif

/* tn_at_least_vf32(a, low) is the maximum of the two, and `low` for a NaN. */
#define tn_at_least_vf32 tn_generic_at_least_vf32

TN_INLINE tn_vf32 tn_sqrt_vf32(tn_vf32 a) {
#define TN_SQRT_LANE(lane, a) tn_sqrt_f32((a)[lane])
    return (tn_vf32){TN_EACH_LANE(TN_SQRT_LANE, a)};
}

TN_INLINE tn_vf32 tn_with_sign_vf32(tn_vf32 a, tn_vf32 sign) {
    return (tn_vf32)((tn_vi32)tn_abs_vf32(a) | ((tn_vi32)sign & INT32_MIN));
}

/* From 2^23 on every float is an integer, so adding 2^23 rounds. */
TN_INLINE tn_vf32 tn_round_vf32(tn_vf32 a) {
    tn_vf32 size = tn_abs_vf32(a);
    return tn_select_vf32(size < 0x1p23F, tn_with_sign_vf32(size + 0x1p23F - 0x1p23F, a), a);
}

TN_INLINE tn_vf32 tn_floor_vf32(tn_vf32 a) {
    tn_vf32 nearest = tn_round_vf32(a);
    return nearest - tn_vf32_from_vbool(nearest > a);
}

TN_INLINE tn_vf32 tn_ceil_vf32(tn_vf32 a) {
    return -tn_floor_vf32(-a);
}

/* tn_scale_exp(sum, n, shifted) is sum * 2^n, the last step of tn_exp_vf32, which explains `shifted`. */
#define tn_scale_exp tn_generic_scale_exp

/* Conversions between the storage types and 32-bit lanes. If tn_truncate_vf32 gets a value that is out of range, the
 * low 16 bits of its result are 0, and the rest is unspecified. */
#define TN_CONVERSION(name, To, From, LANE) \
    TN_INLINE To name(From a) {             \
        return (To){TN_EACH_LANE(LANE, a)}; \
    }
#define TN_LANE_OF(lane, a) (a)[lane]
#define TN_SIGNED_LANE(lane, a) (int8_t)(a)[lane]
#define TN_WIDEN_F16_LANE(lane, a) tn_widen_f16((a)[lane])
#define TN_NARROW_F16_LANE(lane, a) tn_narrow_f16((a)[lane])
#define TN_TRUNCATED_LANE(lane, a) tn_i32_from_f32((a)[lane])
TN_CONVERSION(tn_widen_vf16, tn_vf32, tn_shorts, TN_WIDEN_F16_LANE)
TN_CONVERSION(tn_narrow_vf16, tn_shorts, tn_vf32, TN_NARROW_F16_LANE)
TN_CONVERSION(tn_extend_u16, tn_vu32, tn_shorts, TN_LANE_OF)
TN_CONVERSION(tn_extend_u8, tn_vi32, tn_byte_register, TN_LANE_OF)
TN_CONVERSION(tn_extend_i8, tn_vi32, tn_byte_register, TN_SIGNED_LANE)
TN_CONVERSION(tn_truncate_vf32, tn_vi32, tn_vf32, TN_TRUNCATED_LANE)

/* tn_low_bytes(a) is the low byte of each lane. */
#define tn_low_bytes tn_generic_low_bytes

/* tn_whole_vu8(a) casts floats to uint8, given that each is NaN or an integer in range. */
#define tn_whole_vu8 tn_generic_whole

/* tn_field_vf32(word, shift, bits) is the unsigned bit field of `bits` bits at bit `shift`, as a float. */
#define tn_field_vf32 tn_generic_field_vf32

/* Multiplies the int16s, and adds the two products in each lane. */
TN_INLINE tn_vi32 tn_multiply_add_i16(tn_vi16 a, tn_vi16 b) {
#if defined(__SSE2__) && TN_LANES == 4
    return __builtin_ia32_pmaddwd128(a, b);
#else
    tn_vi32 low = ((tn_vi32)((tn_vu32)a << 16) >> 16) * ((tn_vi32)((tn_vu32)b << 16) >> 16);
    return low + ((tn_vi32)a >> 16) * ((tn_vi32)b >> 16);
#endif
}

/* tn_dot_bytes(left, right, sum) adds, in each lane, the dot product of four uint8s and four int8s.
 */
#define tn_dot_bytes tn_widening_dot_bytes

/* tn_look_up_vi32(table, indices) looks up the low byte of each lane in a table of 256 bytes. The upper three bytes
 * of each result are unspecified. */
#define tn_look_up_vi32 tn_generic_look_up_vi32

/* tn_insert_vi32(words, from, count, present, group, term) gathers the operand of a grouped convolution's dot product.
 * `from` is `count` channels of a pixel, in groups of 1, 2, 4 or 8. Each lane takes up to four channels of its own
 * group, starting at channel `term % group`, into its bytes from byte `term % 4` on. A no-op unless `present`.
 */
#define tn_insert_vi32 tn_generic_insert_vi32

#endif

#endif
