/* A stable sort of numbers, through integer keys that are ordered as the numbers are. */
#ifndef TENON_RUNTIME_ROUTINES_ORDER_H
#define TENON_RUNTIME_ROUTINES_ORDER_H

#include "runtime/routines/routine.h"

#include <string.h>

typedef struct Ranked {
    uint64_t key;
    int64_t index;
} Ranked;

/* The key of a float whose bits fill the top of `bits`. The two zeros are equal; NaNs are equal and largest. */
static inline uint64_t order_float_key(uint64_t bits, uint64_t infinity) {
    const uint64_t sign = UINT64_C(1) << 63;
    uint64_t magnitude = bits & ~sign;
    if (magnitude > infinity)
        return UINT64_C(0xffffffff) << 32;
    uint64_t negative = 0 - (bits >> 63); /* a branch on the sign would be mispredicted */
    return sign + ((magnitude ^ negative) - negative);
}

/* `dtype` is float32, float64, int64 or uint64. */
static inline uint64_t order_key(int32_t dtype, const void *data, int64_t index) {
    if (dtype == TENON_FLOAT32) {
        uint32_t bits;
        memcpy(&bits, (const float *)data + index, sizeof bits);
        return order_float_key((uint64_t)bits << 32, UINT64_C(0x7f8) << 52);
    }
    uint64_t bits;
    memcpy(&bits, (const uint64_t *)data + index, sizeof bits);
    if (dtype == TENON_FLOAT64)
        return order_float_key(bits, UINT64_C(0x7ff) << 52);
    return dtype == TENON_INT64 ? bits ^ (UINT64_C(1) << 63) : bits;
}

/* Sorts by rising key, in linear time. `spare` has room for `count` items. */
void order_sort(Ranked *items, Ranked *spare, int64_t count);

#endif
