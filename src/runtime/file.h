/* Writing files, and replacing them whole or not at all. Each function that can fail returns 0 or an errno value. */
#ifndef TENON_RUNTIME_FILE_H
#define TENON_RUNTIME_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

int file_write_at(int descriptor, const void *data, size_t bytes, int64_t offset);
int file_read_at(int descriptor, void *data, size_t bytes, int64_t offset);
/* $TMPDIR if files can be made there, or else /tmp. */
const char *file_temporary_folder(void);

/* A file that some work has read, and so must not replace. */
typedef struct ReadFile {
    const char *path;   /* absolute, and free of links */
    struct stat status; /* when it was read */
} ReadFile;

typedef struct ReadFiles {
    ReadFile *at;
    int count, capacity;
} ReadFiles;

/* The path of the one that `path` is another name for, or NULL. `files` may be NULL. */
const char *read_files_find(const ReadFiles *files, const char *path);

/* A file being written that will take another's place. Where the file system allows, it has no name until then, so
 * not even a killed process leaves it behind. A zeroed one can be abandoned. */
typedef struct Replacement {
    bool is_open;
    int descriptor; /* for reading and writing */
    mode_t mode;    /* that it is created with */
    char path[PATH_MAX];
    char temporary[PATH_MAX]; /* empty while it has no name */
} Replacement;

/* Follows a symbolic link at `path`. Refuses to replace anything but a regular file, whose owner and permissions it
 * takes before anything is written. */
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
