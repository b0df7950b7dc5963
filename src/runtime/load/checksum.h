/* The hashes that find damage in an artifact. Released artifacts rely on them. */
#ifndef TENON_RUNTIME_LOAD_CHECKSUM_H
#define TENON_RUNTIME_LOAD_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* A bijection in each argument, so a change to any one word always changes the checksum. */
static inline uint64_t checksum_add(uint64_t state, uint64_t word) {
    state = (state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return state ^ (state >> 32);
}

uint64_t checksum_add_bytes(uint64_t state, const char *bytes, size_t size);
/* Of a header, after its HeaderStart. */
uint64_t header_checksum(const char *header, size_t size);
/* Of an extent of the weights, designed to run at memory bandwidth. */
uint64_t weights_checksum(const char *bytes, size_t size);

#endif
