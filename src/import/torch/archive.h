/* The zip archives that PyTorch writes. Their members lie under one folder, which the names here leave out. */
#ifndef TENON_IMPORT_TORCH_ARCHIVE_H
#define TENON_IMPORT_TORCH_ARCHIVE_H

#include "base/file.h"
#include "ir/graph.h"

typedef struct Archive Archive;

/* It stays open as long as the context's arena. `name` is the file's, for messages. */
MUST_CHECK Status archive_open(Context *context, Span file, const char *name, Archive **archive);
const char *archive_name(const Archive *archive);
bool archive_has(const Archive *archive, const char *member);
/* The first member whose name has this prefix and suffix, or NULL. */
const char *archive_find(const Archive *archive, const char *prefix, const char *suffix);
/* A copy of a member, whose checksum is verified. */
MUST_CHECK Status archive_read(Archive *archive, const char *member, Span *contents);
/* The member in place in the file, also verified. A compressed member is extracted once, and the copy is kept. */
MUST_CHECK Status archive_borrow(Archive *archive, const char *member, Span *contents);

#endif
