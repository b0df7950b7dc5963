/* The hashes that find damage in an artifact. */
#include "runtime/load/checksum.h"

#include "runtime/header.h"

#include <string.h>

uint64_t checksum_add_bytes(uint64_t state, const char *bytes, size_t size) {
    uint64_t word;
    state = checksum_add(state, size);
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        state = checksum_add(state, word);
    }
    word = 0;
    memcpy(&word, bytes, size);
    return checksum_add(state, word);
}

uint64_t header_checksum(const char *header, size_t size) {
    return checksum_add_bytes(0, header + sizeof(HeaderStart), size - sizeof(HeaderStart));
}

/* Each of the states takes every eighth word, so that no multiplication waits for the one before. */
uint64_t weights_checksum(const char *bytes, size_t size) {
    uint64_t states[8] = {1, 2, 3, 4, 5, 6, 7, 8}, word;
    size_t rest = size % sizeof states;
    for (const char *end = bytes + (size - rest); bytes < end; bytes += sizeof states) {
#pragma GCC unroll 8
        for (size_t i = 0; i < sizeof states / sizeof word; i++) {
            memcpy(&word, bytes + i * sizeof word, sizeof word);
            states[i] = checksum_add(states[i], word);
        }
    }
    return checksum_add_bytes(checksum_add_bytes(size, (const char *)states, sizeof states), bytes, rest);
}
