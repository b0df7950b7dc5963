/* Read-only mapped files. */
#ifndef TENON_BASE_FILE_H
#define TENON_BASE_FILE_H

#include "base/status.h"

typedef struct Span {
    const uint8_t *data;
    size_t size;
} Span;

/* Maps the regular file at `path` until the arena is freed. */
MUST_CHECK Status file_map(Arena *arena, Diagnostic *diagnostic, const char *path, Span *contents);

#endif
