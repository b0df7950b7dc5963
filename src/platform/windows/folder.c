/* Creating and listing folders. */
#include "platform/folder.h"

#include "platform/windows/win32.h"

#include <sddl.h>

/* Full access for the owner and the system, inherited by all within, and nothing from the parent. */
#define PRIVATE_ACCESS L"D:P(A;OICI;FA;;;OW)(A;OICI;FA;;;SY)"

int folder_create_one(const char *path, bool is_private) {
    WidePath wide;
    SECURITY_ATTRIBUTES security = {.nLength = sizeof security};
    int problem = file_exists(path) ? EEXIST : path_widen(path, &wide);
    if (problem)
        return problem;
    if (is_private && !ConvertStringSecurityDescriptorToSecurityDescriptorW(PRIVATE_ACCESS, SDDL_REVISION_1,
                                                                            &security.lpSecurityDescriptor, NULL))
        return last_problem();
    problem = CreateDirectoryW(wide.text, &security) ? 0 : last_problem();
    LocalFree(security.lpSecurityDescriptor);
    return problem;
}

int folder_check_writable(const char *path) {
    HANDLE handle;
    int problem = open_path(path, FILE_ADD_FILE, SHARE_ALL, OPEN_EXISTING, 0, &handle);
    if (problem)
        return problem;
    CloseHandle(handle);
    return file_has_kind(path, FILE_KIND_FOLDER) ? 0 : ENOTDIR;
}

int folder_read(const char *path, FolderListing *listing) {
    char name[PATH_BYTES];
    WidePath pattern;
    WIN32_FIND_DATAW entry;
    int problem = snprintf(name, sizeof name, "%s/*", path) < PATH_BYTES ? path_widen(name, &pattern) : ENAMETOOLONG;
    if (problem)
        return problem;
    HANDLE search = FindFirstFileW(pattern.text, &entry);
    if (search == INVALID_HANDLE_VALUE)
        return last_problem();
    do {
        problem = path_narrow(entry.cFileName, name);
        problem = problem ? problem : folder_listing_add(listing, name);
    } while (!problem && FindNextFileW(search, &entry));
    if (!problem && GetLastError() != ERROR_NO_MORE_FILES)
        problem = last_problem();
    FindClose(search);
    return problem;
}
