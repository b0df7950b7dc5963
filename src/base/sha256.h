/* SHA-256, which names the entries of the cache. */
#ifndef TENON_BASE_SHA256_H
#define TENON_BASE_SHA256_H

#include <stddef.h>
#include <stdint.h>

typedef struct Digest {
    uint8_t bytes[32];
} Digest;

typedef struct Sha256 {
    uint32_t state[8];
    uint8_t block[64];
    uint64_t length;
} Sha256;

Sha256 sha256_begin(void);
void sha256_add(Sha256 *hash, const void *bytes, size_t length);
/* Adds the final NUL too, so that ("ab", "c") and ("a", "bc") hash differently. */
void sha256_add_string(Sha256 *hash, const char *string);
Digest sha256_end(Sha256 *hash);

#endif
