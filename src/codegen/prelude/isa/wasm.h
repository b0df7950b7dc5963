/* The primitives for WebAssembly's SIMD, with 4 lanes. isa/portable.h says what each does. */
#ifndef TENON_CODEGEN_PRELUDE_ISA_WASM_H
#define TENON_CODEGEN_PRELUDE_ISA_WASM_H

#include "codegen/prelude/isa/generic.h"

#if defined(TN_WASM)

#define tn_load_part_vf32 tn_generic_load_part_vf32
#define tn_store_part_vf32 tn_generic_store_part_vf32
#define tn_read_bytes tn_generic_read_bytes
#define tn_write_bytes tn_generic_write_bytes
#define tn_scale_exp tn_generic_scale_exp
#define tn_low_bytes tn_generic_low_bytes
#define tn_field_vf32 tn_generic_field_vf32
#define tn_look_up_vi32 tn_generic_look_up_vi32
#define tn_insert_vi32 tn_generic_insert_vi32
#define tn_whole_vu8 tn_generic_whole
#define tn_dot_bytes tn_widening_dot_bytes

TN_INLINE void tn_spill(void) {
}

/* An engine refuses a whole module for one instruction that it lacks. So this is plain SIMD, with two nops as a mark,
 * and the loader makes it a relaxed_madd where it can. */
TN_INLINE tn_vf32 tn_fma_vf32(tn_vf32 a, tn_vf32 b, tn_vf32 c) {
    __asm__("local.get %1\nlocal.get %2\nf32x4.mul\nlocal.get %0\nf32x4.add\nnop\nnop\nlocal.set %0"
            : "+r"(c)
            : "r"(a), "r"(b));
    return c;
}

/* The pseudo-minimum and maximum give their first operand unless the second is beyond it, and are one instruction. */
TN_BINARY(tn_min_bound_vf32, tn_vf32, __builtin_wasm_pmin_f32x4(a, b))
TN_BINARY(tn_max_bound_vf32, tn_vf32, __builtin_wasm_pmax_f32x4(a, b))
TN_BINARY(tn_at_least_vf32, tn_vf32, __builtin_wasm_pmax_f32x4(b, a))
TN_UNARY(tn_sqrt_vf32, tn_vf32, __builtin_wasm_sqrt_f32x4(a))
TN_UNARY(tn_round_vf32, tn_vf32, __builtin_wasm_nearest_f32x4(a))
TN_UNARY(tn_floor_vf32, tn_vf32, __builtin_wasm_floor_f32x4(a))
TN_UNARY(tn_ceil_vf32, tn_vf32, __builtin_wasm_ceil_f32x4(a))

typedef int8_t tn_signed_lanes __attribute__((vector_size(TN_LANES)));

#define TN_CONVERSION(name, To, From, result) \
    TN_INLINE To name(From a) {               \
        return result;                        \
    }
#define TN_WIDEN_F16_LANE(lane, a) tn_widen_f16((a)[lane])
#define TN_NARROW_F16_LANE(lane, a) tn_narrow_f16((a)[lane])
TN_CONVERSION(tn_widen_vf16, tn_vf32, tn_shorts, ((tn_vf32){TN_EACH_LANE(TN_WIDEN_F16_LANE, a)}))
TN_CONVERSION(tn_narrow_vf16, tn_shorts, tn_vf32, ((tn_shorts){TN_EACH_LANE(TN_NARROW_F16_LANE, a)}))
TN_CONVERSION(tn_extend_u16, tn_vu32, tn_shorts, __builtin_convertvector(a, tn_vu32))
TN_CONVERSION(tn_extend_u8, tn_vi32, tn_byte_register, __builtin_convertvector(a, tn_vi32))
TN_CONVERSION(tn_extend_i8, tn_vi32, tn_byte_register, __builtin_convertvector((tn_signed_lanes)a, tn_vi32))
/* The instruction saturates, which would leave low bits set. */
TN_CONVERSION(tn_truncate_vf32, tn_vi32, tn_vf32,
              tn_select_vbool(tn_abs_vf32(a) < 0x1p31F, __builtin_wasm_trunc_saturate_s_i32x4_f32x4(a),
                              (tn_vi32){0} + INT32_MIN))

TN_INLINE tn_vi32 tn_multiply_add_i16(tn_vi16 a, tn_vi16 b) {
    return __builtin_wasm_dot_s_i32x4_i16x8(a, b);
}

#endif

#endif
