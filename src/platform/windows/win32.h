/* What the files of this folder share: Windows's header, its errors as errno values, and its UTF-16 paths. */
#ifndef TENON_PLATFORM_WINDOWS_WIN32_H
#define TENON_PLATFORM_WINDOWS_WIN32_H

#include "platform/file.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

enum { SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE };

/* GetLastError, as an errno value that is never 0. */
int last_problem(void);

typedef struct WidePath {
    wchar_t text[PATH_BYTES];
} WidePath;

/* The absolute path. One that is too long for the classic form takes the extended one. Returns 0 or an errno value. */
int path_widen(const char *path, WidePath *wide);
/* The reverse, with '/' between the parts. */
int path_narrow(const wchar_t *wide, char path[PATH_BYTES]);
/* CreateFileW, which then also opens folders. Returns 0 or an errno value. */
int open_path(const char *path, DWORD access, DWORD sharing, DWORD disposition, DWORD flags, HANDLE *handle);

#endif
