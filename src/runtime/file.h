/* Writing files, and replacing them whole or not at all. Each function that can fail returns 0 or an errno value. */
#ifndef TENON_RUNTIME_FILE_H
#define TENON_RUNTIME_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

int file_write_at(int descriptor, const void *data, size_t bytes, int64_t offset);
int file_read_at(int descriptor, void *data, size_t bytes, int64_t offset);
/* $TMPDIR if files can be made there, or else /tmp. */
const char *file_temporary_folder(void);

/* A file being written that will take another's place. Where the file system allows, it has no name until then, so
 * not even a killed process leaves it behind. A zeroed one can be abandoned. */
typedef struct Replacement {
    bool is_open;
    int descriptor; /* for reading and writing */
    char path[PATH_MAX];
    char temporary[PATH_MAX]; /* empty while it has no name */
} Replacement;

/* Follows a symbolic link at `path`. Refuses to replace anything but a regular file. */
int replacement_begin(Replacement *replacement, const char *path);
/* Abandons the replacement if it fails. */
int replacement_commit(Replacement *replacement);
/* Does nothing after a commit. */
void replacement_abandon(Replacement *replacement);
/* All three steps, for contents that are in memory. */
int file_replace(const char *path, const void *data, size_t bytes);
/* Says what the errno value from one of these functions means. */
const char *file_problem_text(int problem);

#endif
