/* The monotonic clock. */
#ifndef TENON_PLATFORM_CLOCK_H
#define TENON_PLATFORM_CLOCK_H

#include <stdint.h>

int64_t clock_nanoseconds(void);

/* The same time in seconds. */
static inline double clock_now(void) {
    return 1e-9 * (double)clock_nanoseconds();
}

#endif
