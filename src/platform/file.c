/* The parts of platform/file.h that are the same on every system. */
#include "platform/file.h"

#include <errno.h>
#include <string.h>

bool file_has_kind(const char *path, FileKind kind) {
    FileInfo info = {0};
    return !file_info(path, &info) && info.kind == kind;
}

/* The kind is checked first, because merely opening a pipe or a device can affect it. */
size_t file_read_start(const char *path, void *start, size_t most) {
    size_t bytes;
    FileHandle file;
    if (!file_has_kind(path, FILE_KIND_REGULAR) || file_open(path, &file, &bytes))
        return 0;
    bytes = bytes < most ? bytes : most;
    int problem = file_read_at(file, start, bytes, 0);
    file_close(file);
    return problem ? 0 : bytes;
}

bool file_starts_with(const char *path, const char *magic) {
    char start[FILE_MAGIC_BYTES];
    size_t length = strlen(magic);
    return length <= sizeof start && file_read_start(path, start, length) == length && !memcmp(start, magic, length);
}

const char *file_problem_text(int problem) {
    return problem == NOT_REGULAR ? "it is not a regular file"
           : problem == EISDIR    ? "it is a folder"
                                  : strerror(problem);
}
