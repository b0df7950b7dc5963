/* The strings of one run.
 *
 * In generated code a string is a pointer into this table, which holds each text once, or NULL for the empty one. So
 * strings move and compare as integers do, and zeroed memory holds empty strings. */
#ifndef TENON_RUNTIME_STRINGS_H
#define TENON_RUNTIME_STRINGS_H

#include "runtime/block.h"

/* A zeroed table is empty and ready. */
typedef struct StringTable {
    struct StringChunk *chunks, *current;
    Block slots; /* an open-addressing hash set; its size is a power of two, and it is at most half full */
    size_t slot_count, count;
    bool exhausted; /* memory ran out since the last clear, so some string was replaced by an empty one */
} StringTable;

/* Forgets every string, and keeps the memory. */
void strings_clear(StringTable *table);
void strings_free(StringTable *table);
size_t strings_memory_bytes(const StringTable *table);
/* Memory that lasts until the table is cleared, aligned to 8 bytes; NULL if there is none. */
void *strings_allocate(StringTable *table, size_t bytes);
/* The table's copy of `length` bytes that hold no NUL. */
const char *strings_intern(StringTable *table, const char *text, size_t length);

static inline const char *string_text(const char *string) {
    return string ? string : "";
}

#endif
