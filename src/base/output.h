/* Writing a file that the user named, which must not be one of those that the same work reads. */
#ifndef TENON_BASE_OUTPUT_H
#define TENON_BASE_OUTPUT_H

#include "base/file.h"
#include "runtime/read_files.h"

/* Does nothing if there is no such file. */
void read_files_add(Arena *arena, ReadFiles *files, const char *path);
void read_files_add_all(Arena *arena, ReadFiles *files, const ReadFiles *more);
/* A copy in one block, for free(); NULL if memory runs out. */
ReadFiles *read_files_copy(const ReadFiles *files);

/* Fails if `path` is one of the files, by any name. */
MUST_CHECK Status output_check(Diagnostic *diagnostic, const ReadFiles *read, const char *path);
/* Does the same check, and then replaces the file atomically. */
MUST_CHECK Status output_write(Diagnostic *diagnostic, const ReadFiles *read, const char *path, const void *data,
                               size_t bytes);
/* Fails if `problem`, an errno value from writing `path`, is not 0. */
MUST_CHECK Status output_diagnose(Diagnostic *diagnostic, const char *path, int problem);

#endif
