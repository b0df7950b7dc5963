/* Reading files and folders into memory that an arena owns. */
#ifndef TENON_BASE_FILE_H
#define TENON_BASE_FILE_H

#include "base/status.h"
#include "platform/folder.h"

typedef struct Span {
    const uint8_t *data;
    size_t size;
} Span;

/* Maps the regular file at `path` until the arena is freed. */
MUST_CHECK Status file_map(Arena *arena, Diagnostic *diagnostic, const char *path, Span *contents);
/* The names of a folder's entries, in no order, until the arena is freed. Empty if it cannot be read. */
FolderListing files_in_folder(Arena *arena, const char *path);

#endif
