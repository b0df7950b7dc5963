/* The files that a compilation has read, which its outputs must not overwrite. */
#ifndef TENON_RUNTIME_READ_FILES_H
#define TENON_RUNTIME_READ_FILES_H

#include "platform/file.h"

typedef struct ReadFile {
    const char *path; /* absolute, and free of links */
    FileInfo info;    /* when it was read */
} ReadFile;

typedef struct ReadFiles {
    ReadFile *at;
    int count, capacity;
} ReadFiles;

/* If `path` refers to one of the files, by any name, returns that file's path; otherwise NULL. `files` may be NULL. */
const char *read_files_find(const ReadFiles *files, const char *path);

#endif
