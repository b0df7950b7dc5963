/* Replacing a file atomically. Nobody else can open the new one while it is written. */
#include "platform/replacement.h"

#include "platform/path.h"
#include "platform/windows/win32.h"

static int resolve_target(Replacement *replacement, const char *path) {
    FileInfo old;
    int problem = file_info(path, &old);
    replacement->is_private = !problem;
    if (!problem && old.kind != FILE_KIND_REGULAR)
        return old.kind == FILE_KIND_FOLDER ? EISDIR : NOT_REGULAR;
    if (!problem)
        return file_resolve(path, replacement->path);
    WidePath wide;
    problem = problem == ENOENT ? path_widen(path, &wide) : problem;
    return problem ? problem : path_narrow(wide.text, replacement->path);
}

int replacement_begin(Replacement *replacement, const char *path) {
    *replacement = (Replacement){0};
    HANDLE handle = INVALID_HANDLE_VALUE;
    int problem = resolve_target(replacement, path);
    int folder = (int)(path_name(replacement->path) - replacement->path);
    for (unsigned attempt = 0; !attempt ? !problem : problem == EEXIST; attempt++)
        problem = snprintf(replacement->temporary, PATH_BYTES, "%.*s.tenon-%lu-%u.tmp", folder, replacement->path,
                           GetCurrentThreadId(), attempt) < PATH_BYTES
                      ? open_path(replacement->temporary, GENERIC_READ | GENERIC_WRITE, 0, CREATE_NEW, 0, &handle)
                      : ENAMETOOLONG;
    if (problem)
        replacement->temporary[0] = '\0';
    replacement->file = (FileHandle)handle;
    replacement->is_open = !problem;
    return problem;
}

/* ReplaceFileW gives the new file the old one's access list. If it fails halfway, the old one has gone already. */
static int move_into_place(const Replacement *replacement) {
    WidePath from, to;
    int problem = path_widen(replacement->temporary, &from);
    problem = problem ? problem : path_widen(replacement->path, &to);
    if (problem)
        return problem;
    if (replacement->is_private && ReplaceFileW(to.text, from.text, NULL, 0, NULL, NULL))
        return 0;
    if (replacement->is_private && GetLastError() != ERROR_UNABLE_TO_MOVE_REPLACEMENT &&
        GetLastError() != ERROR_FILE_NOT_FOUND)
        return last_problem();
    return MoveFileExW(from.text, to.text, MOVEFILE_REPLACE_EXISTING) ? 0 : last_problem();
}

int replacement_commit(Replacement *replacement) {
    replacement->is_open = false;
    int problem = CloseHandle((HANDLE)replacement->file) ? move_into_place(replacement) : last_problem();
    if (!problem)
        replacement->temporary[0] = '\0';
    replacement_abandon(replacement);
    return problem;
}

void replacement_abandon(Replacement *replacement) {
    if (replacement->is_open)
        file_close(replacement->file);
    if (replacement->temporary[0])
        file_remove(replacement->temporary);
    replacement->is_open = false;
    replacement->temporary[0] = '\0';
}
