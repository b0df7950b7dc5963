/* The primitives that AVX2 and AVX-512 share, and macros for the rest. isa/portable.h says what each does. */
#ifndef TENON_CODEGEN_PRELUDE_ISA_X86_H
#define TENON_CODEGEN_PRELUDE_ISA_X86_H

#include "codegen/prelude/isa/generic.h"

#if defined(TN_AVX512) || defined(TN_AVX2)

/* For the clobber list of tn_spill. */
#define TN_REGISTERS(tens) \
    "xmm" #tens "0", "xmm" #tens "1", "xmm" #tens "2", "xmm" #tens "3", "xmm" #tens "4", "xmm" #tens "5"
#define TN_TEN_REGISTERS(tens) TN_REGISTERS(tens), "xmm" #tens "6", "xmm" #tens "7", "xmm" #tens "8", "xmm" #tens "9"

/* The compilers that have the generic builtin are dropping those of x86. */
#ifdef __has_builtin
#if __has_builtin(__builtin_elementwise_fma)
#define TN_FMA_VECTORS(x86_builtin) __builtin_elementwise_fma(a, b, c)
#endif
#endif
#ifndef TN_FMA_VECTORS
#define TN_FMA_VECTORS(x86_builtin) x86_builtin
#endif

#define TN_UNARY_INSTRUCTION(name, instruction)                 \
    TN_INLINE tn_vf32 name(tn_vf32 a) {                         \
        tn_vf32 result;                                         \
        __asm__(instruction " %1, %0" : "=v"(result) : "v"(a)); \
        return result;                                          \
    }
/* `a` is the instruction's second source. */
#define TN_BINARY_INSTRUCTION(name, instruction)                            \
    TN_INLINE tn_vf32 name(tn_vf32 a, tn_vf32 b) {                          \
        tn_vf32 result;                                                     \
        __asm__(instruction " %1, %2, %0" : "=v"(result) : "v"(a), "v"(b)); \
        return result;                                                      \
    }
TN_BINARY_INSTRUCTION(tn_min_bound_vf32, "vminps")
TN_BINARY_INSTRUCTION(tn_max_bound_vf32, "vmaxps")
TN_UNARY_INSTRUCTION(tn_sqrt_vf32, "vsqrtps")

/* Given a NaN, the instruction returns its second source. */
#define tn_at_least_vf32(a, low) tn_max_bound_vf32(low, a)

/* gcc makes poor code of the generic conversions. */
#define TN_CONVERSION(name, To, From, instruction)    \
    TN_INLINE To name(From a) {                       \
        To result;                                    \
        __asm__(instruction : "=v"(result) : "v"(a)); \
        return result;                                \
    }
TN_CONVERSION(tn_widen_vf16, tn_vf32, tn_shorts, "vcvtph2ps %1, %0")
TN_CONVERSION(tn_narrow_vf16, tn_shorts, tn_vf32, "vcvtps2ph $0, %1, %0")
TN_CONVERSION(tn_extend_u16, tn_vu32, tn_shorts, "vpmovzxwd %1, %0")
TN_CONVERSION(tn_extend_u8, tn_vi32, tn_byte_register, "vpmovzxbd %1, %0")
TN_CONVERSION(tn_extend_i8, tn_vi32, tn_byte_register, "vpmovsxbd %1, %0")
TN_CONVERSION(tn_truncate_vf32, tn_vi32, tn_vf32, "vcvttps2dq %1, %0")

TN_INLINE tn_vf32 tn_whole_vu8(tn_vf32 a) {
    __asm__("vmaxps %1, %0, %0" : "+v"(a) : "v"((tn_vf32){0}));
    return a;
}

TN_INLINE tn_vi32 tn_multiply_add_i16(tn_vi16 a, tn_vi16 b) {
    tn_vi32 sums;
    __asm__("vpmaddwd %1, %2, %0" : "=v"(sums) : "v"(a), "v"(b));
    return sums;
}

/* For tn_insert_vi32: the byte indices that give a lane `span` channels. */
#define TN_PICKS(lane, x) (TN_FIRST_CHANNEL(lane) * 0x01010101 + (span == 4 ? 0x03020100 : span == 2 ? 0x01000100 : 0))

#endif

#endif
