/* Vectors of 8-bit quantized values: rounding to them, storing them, and looking them up in tables. In an int32 lane
 * that holds one, only the low byte is significant. */
#ifndef TENON_CODEGEN_PRELUDE_VECTOR_QUANTIZED_H
#define TENON_CODEGEN_PRELUDE_VECTOR_QUANTIZED_H

#include "codegen/prelude/vector/integer.h"

/* Added to a small float, this rounds it, and leaves the integer in the low bits. */
#define TN_ROUNDER 0x1.8p23F

/* Clamps x / scale so that adding the zero point gives a uint8. A NaN becomes the minimum. */
TN_INLINE tn_vf32 tn_clamp_steps(tn_vf32 steps, int zero) {
    tn_vf32 low = tn_splat_vf32((float)-zero);
    steps = tn_at_least_vf32(steps, low);
    return tn_min_bound_vf32(steps, tn_splat_vf32((float)(255 - zero)));
}

TN_INLINE tn_vf32 tn_saturate_vf32(tn_vf32 steps, int zero) {
    return tn_clamp_steps(steps, zero) + TN_ROUNDER - (TN_ROUNDER - (float)zero);
}

/* Only the even part of the zero point can be added before rounding, since ties go to even. */
TN_INLINE tn_vi32 tn_saturate_vi32(tn_vf32 steps, int zero) {
    return (tn_vi32)(tn_clamp_steps(steps, zero) + (TN_ROUNDER + (float)(zero & ~1))) + (zero & 1);
}

TN_INLINE void tn_store_low_part_vu8(void *to, tn_vi32 values, int64_t count) {
    tn_bytes bytes = tn_low_bytes(values);
    if (count == TN_LANES)
        __builtin_memcpy(to, &bytes, sizeof bytes);
    else
        tn_write_bytes(to, &bytes, sizeof bytes, (uint64_t)count);
}
#define tn_store_low_part_vi8 tn_store_low_part_vu8

#define tn_load_part_vbool(from, count) (tn_load_extended_u8(from, count) != 0)
#define tn_store_part_vbool(to, mask, count) tn_store_low_part_vu8(to, 1 & (mask), count)

#define tn_look_up_vu8(table, values) tn_vf32_from_vi32(tn_look_up_vi32(table, values) & 255)
#define tn_look_up_vi8(table, values) tn_vf32_from_vi32((tn_vi32)((tn_vu32)tn_look_up_vi32(table, values) << 24) >> 24)

#endif
