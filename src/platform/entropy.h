/* Random seeds from the operating system. */
#ifndef TENON_PLATFORM_ENTROPY_H
#define TENON_PLATFORM_ENTROPY_H

#include <stdint.h>

/* Never blocks. If the system has no entropy to give, the seed is made from the time and the address `salt`. */
uint64_t entropy_seed(const void *salt);

#endif
