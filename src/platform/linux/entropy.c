/* Random seeds from the kernel. */
#include "platform/entropy.h"

#include "platform/clock.h"

#include <sys/random.h>

uint64_t entropy_seed(const void *salt) {
    uint64_t seed;
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) != sizeof seed)
        seed = (uint64_t)clock_nanoseconds() ^ (uintptr_t)salt;
    return seed;
}
