/* What the statements of ptx.py call, beyond the instructions of cuda_on_cpu.h. */
#ifndef TENON_TESTS_PTX_ON_CPU_H
#define TENON_TESTS_PTX_ON_CPU_H

#include "cuda_on_cpu.h"

static inline void *global(uint64_t address, size_t bytes) {
    if (address % bytes)
        abort();
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static inline float from_f32(uint64_t bits) {
    return __int_as_float((uint32_t)bits);
}

static inline uint64_t to_f32(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double from_f64(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint64_t to_f64(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float from_f16(uint64_t bits) {
    return (float)element_of((const char *)&bits, 0, F16, false);
}

static inline float saturate(float value) {
    return value > 0 ? fminf(value, 1) : 0;
}

static inline float flush(float value) {
    return fpclassify(value) == FP_SUBNORMAL ? copysignf(0, value) : value;
}

static inline float fma_downward(float a, float b, float c) {
    long double exact = (long double)a * b + c;
    float nearest = (float)exact;
    return nearest > exact ? nextafterf(nearest, -INFINITY) : nearest;
}

static inline uint64_t low_bits(uint64_t count) {
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

static inline uint64_t bfi_b64(uint64_t field, uint64_t base, uint64_t start, uint64_t length) {
    uint64_t mask = low_bits(length) << start;
    return (base & ~mask) | (field << start & mask);
}

static inline uint64_t bfe_u32(uint64_t word, uint64_t start, uint64_t length) {
    return (uint32_t)word >> start & low_bits(length);
}

static inline uint64_t shf_l_wrap_b32(uint64_t low, uint64_t high, uint64_t amount) {
    return (high << 32 | (uint32_t)low) << amount % 32 >> 32;
}

#define bfi_b32 bfi_b64

/* Each nibble of `order` names one of the eight bytes, or with its top bit that byte's sign. */
static inline uint64_t prmt_b32(uint64_t low, uint64_t high, uint64_t order) {
    uint64_t bytes = high << 32 | (uint32_t)low, result = 0;
    for (int i = 0; i < 4; i++, order >>= 4) {
        uint64_t byte = bytes >> 8 * (order & 7) & 255;
        result |= (order & 8 ? byte / 128 * 255 : byte) << 8 * i;
    }
    return result;
}

#endif
