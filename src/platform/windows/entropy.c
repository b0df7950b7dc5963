/* Random seeds from the system. */
#define _CRT_RAND_S
#include "platform/entropy.h"

#include "platform/clock.h"

#include <stdlib.h>

uint64_t entropy_seed(const void *salt) {
    unsigned low, high;
    if (rand_s(&low) || rand_s(&high))
        return (uint64_t)clock_nanoseconds() ^ (uintptr_t)salt;
    return (uint64_t)high << 32 | low;
}
