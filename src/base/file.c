/* Read-only mapped files. */
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void unmap(void *data) {
    const Span *span = data;
    if (span->size)
        munmap((void *)span->data, span->size);
}

/* Returns why the file could not be mapped, or NULL. */
static const char *map_descriptor(int descriptor, Span *span) {
    struct stat status;
    if (fstat(descriptor, &status))
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file";
    if (!status.st_size)
        return NULL;
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED)
        return strerror(errno);
    *span = (Span){data, (size_t)status.st_size};
    return NULL;
}

Status file_map(Arena *arena, Diagnostic *diagnostic, const char *path, Span *contents) {
    Span *span = ARENA_NEW(arena, Span);
    span->data = (const uint8_t *)"";
    arena_defer(arena, unmap, span);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const char *problem = descriptor < 0 ? strerror(errno) : map_descriptor(descriptor, span);
    if (descriptor >= 0)
        close(descriptor);
    if (problem)
        return diagnose(diagnostic, "unreadable-file", "cannot read '%s': %s", path, problem);
    *contents = *span;
    return STATUS_OK;
}
