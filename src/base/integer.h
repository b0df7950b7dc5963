/* Small integer arithmetic that C lacks. */
#ifndef TENON_BASE_INTEGER_H
#define TENON_BASE_INTEGER_H

#include <stdint.h>

static inline int64_t int_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t int_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* These three need b > 0. */
static inline int64_t int_floor_div(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

static inline int64_t int_ceil_div(int64_t a, int64_t b) {
    return a / b + (a % b > 0);
}

static inline int64_t int_round_up(int64_t a, int64_t b) {
    return int_ceil_div(a, b) * b;
}

#endif
