/* Replacing a file atomically. Each function that can fail returns 0 or an errno value. */
#ifndef TENON_PLATFORM_REPLACEMENT_H
#define TENON_PLATFORM_REPLACEMENT_H

#include "platform/file.h"

/* A file being written that will take another's place. Where the file system allows, it has no name until then, so
 * not even a killed process leaves it behind. A zeroed one can be abandoned. */
typedef struct Replacement {
    bool is_open;
    bool is_private; /* it is created for its owner alone, and then given the old file's permissions */
    FileHandle file; /* for reading and writing */
    char path[PATH_BYTES];
    char temporary[PATH_BYTES]; /* empty while it has no name */
} Replacement;

/* Follows a symbolic link at `path`. Replaces only a regular file, and copies that file's owner and permissions before
 * anything is written. */
int replacement_begin(Replacement *replacement, const char *path);
/* Abandons the replacement if it fails. */
int replacement_commit(Replacement *replacement);
/* Does nothing after a commit. */
void replacement_abandon(Replacement *replacement);
/* Begins, writes and commits, for contents that are in memory. */
int file_replace(const char *path, const void *data, size_t bytes);

#endif
