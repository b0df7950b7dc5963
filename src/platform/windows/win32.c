/* Windows's errors as errno values, and its UTF-16 paths. */
#include "platform/windows/win32.h"

#include <wchar.h>

/* A folder's path must leave room for a short file name. */
enum { CLASSIC_LENGTH = MAX_PATH - 12 };

int last_problem(void) {
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_INVALID_NAME:
        return ENOENT;
    case ERROR_ACCESS_DENIED:
    case ERROR_WRITE_PROTECT:
        return EACCES;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
    case ERROR_USER_MAPPED_FILE:
    case ERROR_UNABLE_TO_REMOVE_REPLACED:
        return EBUSY;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
        return EEXIST;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
    case ERROR_DISK_QUOTA_EXCEEDED:
        return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
    case ERROR_COMMITMENT_LIMIT:
        return ENOMEM;
    case ERROR_FILENAME_EXCED_RANGE:
    case ERROR_INSUFFICIENT_BUFFER:
        return ENAMETOOLONG;
    case ERROR_NO_UNICODE_TRANSLATION:
        return EILSEQ;
    case ERROR_DIRECTORY:
        return ENOTDIR;
    case ERROR_BAD_EXE_FORMAT:
        return ENOEXEC;
    default:
        return EIO;
    }
}

int path_widen(const char *path, WidePath *wide) {
    WidePath given;
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, given.text, PATH_BYTES))
        return last_problem();
    DWORD length = GetFullPathNameW(given.text, PATH_BYTES, wide->text, NULL);
    if (!length)
        return ENOENT;
    if (length < CLASSIC_LENGTH || (length < PATH_BYTES && !wcsncmp(wide->text, L"\\\\?\\", 4)))
        return 0;
    if (length + 8 > PATH_BYTES)
        return ENAMETOOLONG;
    given = *wide;
    bool is_remote = given.text[0] == L'\\';
    wcscat(wcscpy(wide->text, is_remote ? L"\\\\?\\UNC" : L"\\\\?\\"), given.text + is_remote);
    return 0;
}

int path_narrow(const wchar_t *wide, char path[PATH_BYTES]) {
    bool is_remote = !wcsncmp(wide, L"\\\\?\\UNC\\", 8);
    wide += is_remote ? 7 : !wcsncmp(wide, L"\\\\?\\", 4) ? 4 : 0;
    path[0] = '/';
    if (!WideCharToMultiByte(CP_UTF8, 0, wide, -1, path + is_remote, PATH_BYTES - 1, NULL, NULL))
        return last_problem();
    for (char *at = path; (at = strchr(at, '\\'));)
        *at = '/';
    return 0;
}

int open_path(const char *path, DWORD access, DWORD sharing, DWORD disposition, DWORD flags, HANDLE *handle) {
    WidePath wide;
    *handle = INVALID_HANDLE_VALUE;
    int problem = path_widen(path, &wide);
    if (problem)
        return problem;
    *handle = CreateFileW(wide.text, access, sharing, NULL, disposition, flags | FILE_FLAG_BACKUP_SEMANTICS, NULL);
    return *handle == INVALID_HANDLE_VALUE ? last_problem() : 0;
}
