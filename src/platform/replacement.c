/* The part of platform/replacement.h that is the same on every system. */
#include "platform/replacement.h"

int file_replace(const char *path, const void *data, size_t bytes) {
    Replacement replacement;
    int problem = replacement_begin(&replacement, path);
    if (!problem)
        problem = file_write_at(replacement.file, data, bytes, 0);
    if (!problem)
        return replacement_commit(&replacement);
    replacement_abandon(&replacement);
    return problem;
}
