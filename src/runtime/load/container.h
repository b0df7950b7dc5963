/* The file of an artifact for a system other than Linux: a Container, and the three ranges that it names. The library
 * is whatever that system's linker wrote, and is never parsed. Released artifacts rely on this file. */
#ifndef TENON_RUNTIME_LOAD_CONTAINER_H
#define TENON_RUNTIME_LOAD_CONTAINER_H

#include "runtime/load/checksum.h"
#include "runtime/load/elf_format.h"

#include <stdbool.h>
#include <string.h>

#define CONTAINER_MAGIC "\x89TENONC\n"
#define WASM_MAGIC "\0asm"
#define HAS_MAGIC(data, size, magic) ((size) >= sizeof(magic) - 1 && !memcmp(data, magic, sizeof(magic) - 1))

enum { CONTAINER_VERSION = 1 };

typedef struct FileRange {
    uint64_t offset, bytes;
} FileRange;

typedef struct Container {
    char magic[8];
    uint32_t version;
    uint16_t system, machine; /* a System and an Architecture */
    FileRange library, header, weights;
} Container;

static inline bool range_is_within(FileRange range, uint64_t size) {
    return range.offset <= size && range.bytes <= size - range.offset;
}

/* What the header's own checksum is. `file` has the ranges. */
static inline uint64_t container_checksum(const Container *container, const char *file) {
    uint64_t state = header_checksum(file + container->header.offset, container->header.bytes);
    state = checksum_add_bytes(state, (const char *)container, sizeof *container);
    return checksum_add_bytes(state, file + container->library.offset, container->library.bytes);
}

/* Whether these bytes start as an artifact for any system does. */
static inline bool starts_as_artifact(const void *data, size_t size) {
    return HAS_MAGIC(data, size, ELFMAG) || HAS_MAGIC(data, size, CONTAINER_MAGIC) || HAS_MAGIC(data, size, WASM_MAGIC);
}

#endif
