/* Files and their paths. A FileHandle is a HANDLE. */
#include "platform/system.h"
#include "platform/thread.h"
#include "platform/windows/win32.h"

#include <io.h>

enum { TICKS_PER_SECOND = 10000000, MOST_TRANSFERRED = 1 << 30 };
#define TICKS_BEFORE_1970 INT64_C(116444736000000000)

/* Access lists are not read: by default, Tenon's folders lie in the user's profile, which is private. */
static int describe(HANDLE handle, FileInfo *info) {
    DWORD type = GetFileType(handle);
    BY_HANDLE_FILE_INFORMATION facts;
    if (type != FILE_TYPE_DISK) {
        *info = (FileInfo){.kind = type == FILE_TYPE_CHAR ? FILE_KIND_CHARACTER_DEVICE : FILE_KIND_OTHER};
        return 0;
    }
    if (!GetFileInformationByHandle(handle, &facts))
        return last_problem();
    int64_t ticks =
        ((int64_t)facts.ftLastWriteTime.dwHighDateTime << 32 | facts.ftLastWriteTime.dwLowDateTime) - TICKS_BEFORE_1970;
    *info = (FileInfo){.kind = facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? FILE_KIND_FOLDER : FILE_KIND_REGULAR,
                       .bytes = (int64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow,
                       .modified = {ticks / TICKS_PER_SECOND, (long)(ticks % TICKS_PER_SECOND * 100)},
                       .volume = facts.dwVolumeSerialNumber,
                       .number = (uint64_t)facts.nFileIndexHigh << 32 | facts.nFileIndexLow};
    return 0;
}

static int describe_path(const char *path, bool follows_links, FileInfo *info) {
    HANDLE handle;
    FILE_ATTRIBUTE_TAG_INFO tag;
    int problem = open_path(path, FILE_READ_ATTRIBUTES, SHARE_ALL, OPEN_EXISTING,
                            follows_links ? 0 : FILE_FLAG_OPEN_REPARSE_POINT, &handle);
    if (problem)
        return problem;
    problem = describe(handle, info);
    if (!problem && !follows_links && GetFileInformationByHandleEx(handle, FileAttributeTagInfo, &tag, sizeof tag) &&
        tag.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT && IsReparseTagNameSurrogate(tag.ReparseTag))
        info->kind = FILE_KIND_OTHER;
    CloseHandle(handle);
    return problem;
}

int file_info(const char *path, FileInfo *info) {
    return describe_path(path, true, info);
}

int file_entry_info(const char *path, FileInfo *info) {
    return describe_path(path, false, info);
}

int file_stream_info(FILE *stream, FileInfo *info) {
    return describe((HANDLE)_get_osfhandle(_fileno(stream)), info);
}

bool file_exists(const char *path) {
    return !file_info(path, &(FileInfo){0});
}

/* Not a batch file, whose arguments a shell would read again. */
bool file_is_program(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && !_stricmp(dot, PROGRAM_SUFFIX) && file_has_kind(path, FILE_KIND_REGULAR);
}

int file_resolve(const char *path, char resolved[PATH_BYTES]) {
    HANDLE handle;
    WidePath wide;
    int problem = open_path(path, FILE_READ_ATTRIBUTES, SHARE_ALL, OPEN_EXISTING, 0, &handle);
    if (problem)
        return problem;
    DWORD length = GetFinalPathNameByHandleW(handle, wide.text, PATH_BYTES, 0);
    problem = !length ? last_problem() : length >= PATH_BYTES ? ENAMETOOLONG : path_narrow(wide.text, resolved);
    CloseHandle(handle);
    return problem;
}

static char temporary_folder[PATH_BYTES];

static void find_temporary_folder(void) {
    WidePath wide;
    DWORD length = GetTempPathW(PATH_BYTES, wide.text);
    if (!length || length >= PATH_BYTES || path_narrow(wide.text, temporary_folder))
        strcpy(temporary_folder, "./");
    temporary_folder[strlen(temporary_folder) - 1] = '\0';
}

const char *file_temporary_folder(void) {
    static Once once;
    thread_once(&once, find_temporary_folder);
    return temporary_folder;
}

FILE *file_open_stream(const char *path) {
    WidePath wide;
    int problem = file_has_kind(path, FILE_KIND_FOLDER) ? EISDIR : path_widen(path, &wide);
    errno = problem;
    return problem ? NULL : _wfopen(wide.text, L"rbN");
}

int file_open(const char *path, FileHandle *file, size_t *bytes) {
    HANDLE handle;
    FileInfo info = {0};
    *file = NO_FILE;
    *bytes = 0;
    int problem = open_path(path, GENERIC_READ, SHARE_ALL, OPEN_EXISTING, 0, &handle);
    if (problem)
        return problem;
    problem = describe(handle, &info);
    if (!problem && info.kind != FILE_KIND_REGULAR)
        problem = info.kind == FILE_KIND_FOLDER ? EISDIR : NOT_REGULAR;
    if (problem) {
        CloseHandle(handle);
        return problem;
    }
    *file = (FileHandle)handle;
    *bytes = (size_t)info.bytes;
    return 0;
}

void file_close(FileHandle file) {
    CloseHandle((HANDLE)file);
}

static int transfer(FileHandle file, char *data, size_t bytes, int64_t offset, bool writes) {
    for (DWORD count; bytes; bytes -= count, data += count, offset += count) {
        OVERLAPPED place = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
        DWORD wanted = bytes < MOST_TRANSFERRED ? (DWORD)bytes : MOST_TRANSFERRED;
        if (!(writes ? WriteFile((HANDLE)file, data, wanted, &count, &place)
                     : ReadFile((HANDLE)file, data, wanted, &count, &place)))
            return last_problem();
        if (!count)
            return EIO;
    }
    return 0;
}

int file_write_at(FileHandle file, const void *data, size_t bytes, int64_t offset) {
    return transfer(file, (char *)data, bytes, offset, true);
}

int file_read_at(FileHandle file, void *data, size_t bytes, int64_t offset) {
    return transfer(file, data, bytes, offset, false);
}

int file_resize(FileHandle file, int64_t bytes) {
    FILE_END_OF_FILE_INFO end = {.EndOfFile.QuadPart = bytes};
    return SetFileInformationByHandle((HANDLE)file, FileEndOfFileInfo, &end, sizeof end) ? 0 : last_problem();
}

void file_touch(const char *path) {
    HANDLE handle;
    FILETIME now;
    if (open_path(path, FILE_WRITE_ATTRIBUTES, SHARE_ALL, OPEN_EXISTING, 0, &handle))
        return;
    GetSystemTimeAsFileTime(&now);
    SetFileTime(handle, NULL, NULL, &now);
    CloseHandle(handle);
}

void file_remove(const char *path) {
    WidePath wide;
    if (!path_widen(path, &wide))
        DeleteFileW(wide.text);
}

bool file_problem_is_full_disk(int problem) {
    return problem == ENOSPC;
}
