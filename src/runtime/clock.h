/* The monotonic clock. */
#ifndef TENON_RUNTIME_CLOCK_H
#define TENON_RUNTIME_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline int64_t clock_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline double clock_now(void) {
    return 1e-9 * (double)clock_nanoseconds();
}

#endif
