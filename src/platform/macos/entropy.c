/* Random seeds from the C library, which always has some. */
#include "platform/entropy.h"

#include <stdlib.h>

uint64_t entropy_seed(const void *salt) {
    (void)salt;
    uint64_t seed;
    arc4random_buf(&seed, sizeof seed);
    return seed;
}
