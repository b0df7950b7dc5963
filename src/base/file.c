/* Reading files and folders into memory that an arena owns. */
#include "base/file.h"

#include "platform/memory.h"

#include <errno.h>

static void unmap(void *data) {
    const Span *span = data;
    if (span->size)
        memory_unmap((char *)span->data, span->size);
}

/* Returns 0 or an errno value. Leaves `span` alone if the file is empty. */
static int map_whole(const char *path, Span *span) {
    FileHandle file;
    size_t size;
    int problem = file_open(path, &file, &size);
    if (problem)
        return problem;
    char *data = NULL;
    if (size)
        problem = memory_map_file(file, size, &data);
    file_close(file);
    if (data)
        *span = (Span){(const uint8_t *)data, size};
    return problem;
}

Status file_map(Arena *arena, Diagnostic *diagnostic, const char *path, Span *contents) {
    Span *span = ARENA_NEW(arena, Span);
    span->data = (const uint8_t *)"";
    arena_defer(arena, unmap, span);
    int problem = map_whole(path, span);
    if (problem)
        return diagnose(diagnostic, "unreadable-file", "cannot read '%s': %s", path, file_problem_text(problem));
    *contents = *span;
    return STATUS_OK;
}

FolderListing files_in_folder(Arena *arena, const char *path) {
    FolderListing *listing = ARENA_NEW(arena, FolderListing);
    arena_defer(arena, folder_listing_free, listing);
    if (folder_list(path, FOLDER_UNSORTED, listing) == ENOMEM)
        arena_give_up(arena);
    return *listing;
}
