/* Appends the header and the weights to a module, as its custom section "tenon". runtime/wasm/loader.mjs reads it.
 *
 * After its name come three 32-bit numbers: the version, the size of the header, and the offset of the weights from the
 * start of the section's contents. The header follows them, and the weights end the file. */
#include "artifact/front.h"
#include "base/integer.h"
#include "runtime/header.h"
#include "runtime/load/container.h"

#define SECTION_NAME "\x05tenon"

enum { SECTION_VERSION = 1, SIZE_BYTES = 5 /* the longest form of a LEB128 number */ };

bool wasm_make_front(Arena *arena, const FrontParts *parts, Front *front) {
    const Text *header = parts->header;
    int64_t contents = (int64_t)parts->library.size + 1 + SIZE_BYTES;
    uint32_t fields[] = {SECTION_VERSION, (uint32_t)header->length, 0};
    int64_t header_at = contents + (int64_t)(strlen(SECTION_NAME) + sizeof fields);
    int64_t offset = int_round_up(header_at + (int64_t)header->length, WEIGHTS_ALIGNMENT);
    fields[2] = (uint32_t)(offset - contents);
    uint64_t size = (uint64_t)(offset + parts->weight_bytes - contents);
    uint8_t start[1 + SIZE_BYTES] = {0};
    for (int i = 0; i < SIZE_BYTES; i++)
        start[1 + i] = (uint8_t)((size >> 7 * i & 0x7f) | (i < SIZE_BYTES - 1 ? 0x80 : 0));

    Text file = {.arena = arena};
    text_append(&file, (const char *)parts->library.data, parts->library.size);
    text_append(&file, (const char *)start, sizeof start);
    text_put(&file, SECTION_NAME);
    text_append(&file, (const char *)fields, sizeof fields);
    text_append(&file, header->data, header->length);
    uint64_t checksum = header_checksum(header->data, header->length);
    memcpy(file.data + header_at + offsetof(HeaderStart, checksum), &checksum, sizeof checksum);
    *front = (Front){file, offset, ARCHITECTURE_WASM32};
    return HAS_MAGIC(parts->library.data, parts->library.size, WASM_MAGIC);
}
