/* Writing a file that the user named, which must not be one of those that the same work reads. */
#include "base/output.h"

#include "platform/replacement.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void read_files_add(Arena *arena, ReadFiles *files, const char *path) {
    char resolved[PATH_BYTES];
    ReadFile file;
    if (file_resolve(path, resolved) || file_info(resolved, &file.info))
        return;
    file.path = arena_string(arena, resolved, strlen(resolved));
    LIST_PUSH(arena, *files, file);
}

void read_files_add_all(Arena *arena, ReadFiles *files, const ReadFiles *more) {
    for (int i = 0; i < more->count; i++) {
        const ReadFile *file = &more->at[i];
        LIST_PUSH(arena, *files, (ReadFile){arena_string(arena, file->path, strlen(file->path)), file->info});
    }
}

ReadFiles *read_files_copy(const ReadFiles *files) {
    size_t bytes = sizeof(ReadFiles);
    for (int i = 0; i < files->count; i++)
        bytes += sizeof(ReadFile) + strlen(files->at[i].path) + 1;
    ReadFiles *copy = malloc(bytes);
    if (!copy)
        return NULL;
    *copy = (ReadFiles){(ReadFile *)(copy + 1), files->count, files->count};
    char *text = (char *)(copy->at + copy->count);
    for (int i = 0; i < files->count; i++) {
        copy->at[i] = (ReadFile){text, files->at[i].info};
        text = stpcpy(text, files->at[i].path) + 1;
    }
    return copy;
}

Status output_check(Diagnostic *diagnostic, const ReadFiles *read, const char *path) {
    const char *lost = read_files_find(read, path);
    if (!lost)
        return STATUS_OK;
    diagnose(diagnostic, "output-is-input", "writing '%s' would destroy '%s', which is being read", path, lost);
    return diagnose_help(diagnostic, "write to another path");
}

Status output_write(Diagnostic *diagnostic, const ReadFiles *read, const char *path, const void *data, size_t bytes) {
    TRY(output_check(diagnostic, read, path));
    return output_diagnose(diagnostic, path, file_replace(path, data, bytes));
}

Status output_diagnose(Diagnostic *diagnostic, const char *path, int problem) {
    if (!problem)
        return STATUS_OK;
    diagnose(diagnostic, "unwritable-file", "cannot write '%s': %s", path, file_problem_text(problem));
    if (file_problem_is_full_disk(problem))
        diagnose_help(diagnostic, "make room on that disk, or write to another");
    if (problem == ENOENT)
        diagnose_help(diagnostic, "create its folder first");
    return STATUS_FAILED;
}
