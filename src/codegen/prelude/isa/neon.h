/* The primitives for AArch64's NEON, with 4 lanes. isa/portable.h says what each does. TN_DOTPROD and TN_I8MM enable
 * those extensions. */
#ifndef TENON_CODEGEN_PRELUDE_ISA_NEON_H
#define TENON_CODEGEN_PRELUDE_ISA_NEON_H

#include "codegen/prelude/isa/generic.h"

#if defined(TN_NEON)

#define tn_load_part_vf32 tn_generic_load_part_vf32
#define tn_store_part_vf32 tn_generic_store_part_vf32
#define tn_read_bytes tn_generic_read_bytes
#define tn_write_bytes tn_generic_write_bytes
#define tn_at_least_vf32 tn_generic_at_least_vf32
#define tn_scale_exp tn_generic_scale_exp
#define tn_low_bytes tn_generic_low_bytes
#define tn_field_vf32 tn_generic_field_vf32
#define tn_look_up_vi32 tn_generic_look_up_vi32
#define tn_insert_vi32 tn_generic_insert_vi32
#define tn_whole_vu8 tn_generic_whole

TN_INLINE void tn_spill(void) {
#define TN_V_TEN(tens)                                                                                       \
    "v" #tens "0", "v" #tens "1", "v" #tens "2", "v" #tens "3", "v" #tens "4", "v" #tens "5", "v" #tens "6", \
        "v" #tens "7", "v" #tens "8", "v" #tens "9"
    __asm__ volatile("" ::: TN_V_TEN(), TN_V_TEN(1), TN_V_TEN(2), "v30", "v31");
}

TN_TERNARY(tn_fma_vf32, tn_vf32, vfmaq_f32(c, a, b))
TN_BINARY(tn_min_bound_vf32, tn_vf32, vminq_f32(a, b))
TN_BINARY(tn_max_bound_vf32, tn_vf32, vmaxq_f32(a, b))
TN_UNARY(tn_sqrt_vf32, tn_vf32, vsqrtq_f32(a))
TN_UNARY(tn_round_vf32, tn_vf32, vrndnq_f32(a))
TN_UNARY(tn_floor_vf32, tn_vf32, vrndmq_f32(a))
TN_UNARY(tn_ceil_vf32, tn_vf32, vrndpq_f32(a))

#define TN_CONVERSION(name, To, From, result) \
    TN_INLINE To name(From a) {               \
        return (To)(result);                  \
    }
TN_CONVERSION(tn_widen_vf16, tn_vf32, tn_shorts, vcvt_f32_f16(vreinterpret_f16_u16(a)))
TN_CONVERSION(tn_narrow_vf16, tn_shorts, tn_vf32, vreinterpret_u16_f16(vcvt_f16_f32(a)))
TN_CONVERSION(tn_extend_u16, tn_vu32, tn_shorts, vmovl_u16(a))
TN_CONVERSION(tn_extend_u8, tn_vi32, tn_byte_register,
              vmovl_u16(vget_low_u16(vmovl_u8((uint8x8_t)vdup_n_u32((uint32_t)a)))))
TN_CONVERSION(tn_extend_i8, tn_vi32, tn_byte_register,
              vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)vdup_n_u32((uint32_t)a)))))
/* The instruction saturates, which would leave low bits set. */
TN_CONVERSION(tn_truncate_vf32, tn_vi32, tn_vf32,
              tn_select_vbool(tn_abs_vf32(a) < 0x1p31F, vcvtq_s32_f32(a), (tn_vi32){0} + INT32_MIN))

TN_INLINE tn_vi32 tn_multiply_add_i16(tn_vi16 a, tn_vi16 b) {
    return vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
}

/* The dot product instructions are written as encodings. The flag that enables their mnemonics would let the compiler
 * use the extension anywhere, but a model without int8 kernels must run on any AArch64. .Ltn_vN is the number N. */
#define TN_ARM_DOT(encoding)                                                                         \
    ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" \
    ".equ .Ltn_v\\n, \\n\n.endr\n.inst " #encoding " | .Ltn_%0 | (.Ltn_%1 << 5) | (.Ltn_%2 << 16)"
#define TN_SDOT TN_ARM_DOT(0x4e809400)
#define TN_USDOT TN_ARM_DOT(0x4e809c00)

#if defined(TN_I8MM)
TN_INLINE tn_vi32 tn_dot_bytes(tn_vi32 left, tn_vf32 right, tn_vi32 sum) {
    __asm__(TN_USDOT : "+w"(sum) : "w"(left), "w"(right));
    return sum;
}
#elif defined(TN_DOTPROD)
TN_INLINE tn_vi32 tn_dot_bytes(tn_vi32 left, tn_vf32 right, tn_vi32 sum) {
    /* sdot needs both operands signed, and u = (u - 128) - (-128). The rows of a tile share the second term. */
    tn_vi32 lowest = (tn_vi32)vdupq_n_s8(-128), shift = {0};
    __asm__(TN_SDOT : "+w"(shift) : "w"(lowest), "w"(right));
    __asm__(TN_SDOT : "+w"(sum) : "w"(left ^ lowest), "w"(right));
    return tn_sub_vi32(sum, shift);
}
#else
#define tn_dot_bytes tn_widening_dot_bytes
#endif

#endif

#endif
