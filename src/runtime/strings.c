/* The strings of one run: a set of texts, in chunks of memory that never move. */
#include "runtime/strings.h"

#include "platform/cpu.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CHUNK_BYTES = 4096, FIRST_SLOT_COUNT = 64 };

_Static_assert(sizeof(const char *) == sizeof(uint64_t) || THIS_ARCHITECTURE == ARCHITECTURE_WASM32,
               "generated code moves a string as a uint64_t, and a model for WebAssembly has none");

typedef struct StringChunk {
    struct StringChunk *next;
    size_t used, capacity;
    char bytes[];
} StringChunk;

typedef struct Slot {
    const char *string;
    uint64_t hash;
} Slot;

void strings_clear(StringTable *table) {
    for (StringChunk *chunk = table->chunks; chunk; chunk = chunk->next)
        chunk->used = 0;
    if (table->count)
        memset(table->slots.data, 0, table->slot_count * sizeof(Slot));
    table->current = table->chunks;
    table->count = 0;
    table->exhausted = false;
}

void strings_free(StringTable *table) {
    for (StringChunk *next; table->chunks; table->chunks = next) {
        next = table->chunks->next;
        free(table->chunks);
    }
    block_free(&table->slots);
}

size_t strings_memory_bytes(const StringTable *table) {
    size_t bytes = table->slots.capacity;
    for (const StringChunk *chunk = table->chunks; chunk; chunk = chunk->next)
        bytes += chunk->capacity;
    return bytes;
}

void *strings_allocate(StringTable *table, size_t bytes) {
    bytes = (bytes + 7) / 8 * 8;
    StringChunk *last = table->current, *chunk = last;
    for (; chunk && chunk->capacity - chunk->used < bytes; chunk = chunk->next)
        last = chunk;
    if (!chunk) {
        size_t capacity = bytes + (last ? 2 * last->capacity : FIRST_CHUNK_BYTES);
        chunk = malloc(sizeof *chunk + capacity);
        table->exhausted |= !chunk;
        if (!chunk)
            return NULL;
        *chunk = (StringChunk){.capacity = capacity};
        *(last ? &last->next : &table->chunks) = chunk;
    }
    table->current = chunk;
    chunk->used += bytes;
    return chunk->bytes + chunk->used - bytes;
}

/* FNV-1a, with its well-mixed high bits folded into the low ones that pick a slot. */
static uint64_t hash_text(const char *text, size_t length) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)text[i]) * UINT64_C(0x100000001b3);
    return hash ^ hash >> 32;
}

static bool grow_slots(StringTable *table) {
    size_t count = table->slot_count ? 2 * table->slot_count : FIRST_SLOT_COUNT;
    Block grown = {0};
    if (!block_reserve(&grown, (int64_t)(count * sizeof(Slot)), false))
        return false;
    Slot *slots = memset(grown.data, 0, count * sizeof(Slot));
    const Slot *old = (const void *)table->slots.data;
    for (size_t i = 0; i < table->slot_count; i++) {
        size_t at = old[i].hash & (count - 1);
        while (old[i].string && slots[at].string)
            at = (at + 1) & (count - 1);
        if (old[i].string)
            slots[at] = old[i];
    }
    block_free(&table->slots);
    table->slots = grown;
    table->slot_count = count;
    return true;
}

const char *strings_intern(StringTable *table, const char *text, size_t length) {
    if (!length)
        return NULL;
    if (2 * table->count >= table->slot_count && !grow_slots(table)) {
        table->exhausted = true;
        return NULL;
    }
    Slot *slots = (void *)table->slots.data;
    uint64_t hash = hash_text(text, length);
    size_t at = hash & (table->slot_count - 1);
    for (; slots[at].string; at = (at + 1) & (table->slot_count - 1))
        if (slots[at].hash == hash && !strncmp(slots[at].string, text, length) && !slots[at].string[length])
            return slots[at].string;
    char *copy = strings_allocate(table, length + 1);
    if (!copy)
        return NULL;
    memcpy(copy, text, length);
    copy[length] = '\0';
    slots[at] = (Slot){copy, hash};
    table->count++;
    return copy;
}
