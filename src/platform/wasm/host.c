/* The clock, seeds and cores, from JavaScript. */
#include "platform/wasm/host.h"

#include "platform/clock.h"
#include "platform/cpu.h"
#include "platform/entropy.h"

int64_t clock_nanoseconds(void) {
    return (int64_t)(host_milliseconds() * 1e6);
}

uint64_t entropy_seed(const void *salt) {
    (void)salt;
    uint64_t high = (uint64_t)(host_random() * 0x1p32);
    return high << 32 | (uint64_t)(host_random() * 0x1p32);
}

int cpu_usable_cores(void) {
    return host_cores();
}
