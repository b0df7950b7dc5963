/* Loading DLLs. Windows loads only from a file, and cannot remove one that is loaded. So a private copy is removed
 * when it is closed or, if its process ends first, by a later load. */
#include "platform/library.h"

#include "platform/entropy.h"
#include "platform/path.h"
#include "platform/windows/win32.h"

#include <inttypes.h>

#define PREFIX "tenon-model-"

/* Until then, a copy that is not loaded may be about to be. */
enum { ABANDONED_AFTER_SECONDS = 600, RANDOM_DIGITS = 16 };

static void remove_abandoned_copies(void) {
    char name[PATH_BYTES], path[2 * PATH_BYTES];
    WidePath pattern;
    WIN32_FIND_DATAW entry;
    FileInfo info;
    snprintf(path, sizeof path, "%s/" PREFIX "*.dll", file_temporary_folder());
    HANDLE search = path_widen(path, &pattern) ? INVALID_HANDLE_VALUE : FindFirstFileW(pattern.text, &entry);
    if (search == INVALID_HANDLE_VALUE)
        return;
    do {
        if (path_narrow(entry.cFileName, name) || strlen(name) != strlen(PREFIX ".dll") + RANDOM_DIGITS ||
            strspn(name + strlen(PREFIX), "0123456789abcdef") != RANDOM_DIGITS)
            continue;
        snprintf(path, sizeof path, "%s/%s", file_temporary_folder(), name);
        if (!file_entry_info(path, &info) && time(NULL) - info.modified.tv_sec > ABANDONED_AFTER_SECONDS)
            file_remove(path);
    } while (FindNextFileW(search, &entry));
    FindClose(search);
}

/* A bare name is not sought in the working folder. */
static HMODULE load(const char *name) {
    WidePath wide;
    if (path_name(name) == name)
        return LoadLibraryExA(name, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    if (path_widen(name, &wide))
        return NULL;
    return LoadLibraryExW(wide.text, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
}

const char *library_load_copy(Library *library, LibraryWriter fill, const void *user) {
    char path[2 * PATH_BYTES];
    HANDLE file;
    remove_abandoned_copies();
    snprintf(path, sizeof path, "%s/" PREFIX "%0*" PRIx64 ".dll", file_temporary_folder(), RANDOM_DIGITS,
             entropy_seed(library));
    int problem = open_path(path, GENERIC_WRITE, 0, CREATE_NEW, FILE_ATTRIBUTE_TEMPORARY, &file);
    if (problem)
        return strerror(problem);
    problem = fill((FileHandle)file, user);
    CloseHandle(file);
    HMODULE module = problem ? NULL : load(path);
    if (module) {
        *library = (Library){module, (FileHandle)module}; /* any `copy` but NO_FILE marks a private one */
        return NULL;
    }
    problem = problem ? problem : last_problem();
    file_remove(path);
    return strerror(problem);
}

Library library_open(const char *name) {
    return (Library){load(name), NO_FILE};
}

void library_close(Library *library) {
    WidePath path;
    if (library->handle && library->copy != NO_FILE) {
        DWORD length = GetModuleFileNameW(library->handle, path.text, PATH_BYTES);
        FreeLibrary(library->handle);
        if (length && length < PATH_BYTES)
            DeleteFileW(path.text);
    }
    library->handle = NULL;
}

void *library_symbol(const Library *library, const char *name) {
    return (void *)(uintptr_t)GetProcAddress(library->handle, name);
}

const char *library_path(const Library *library, const char *symbol) {
    static _Thread_local char path[PATH_BYTES];
    WidePath wide;
    bool is_found = library_symbol(library, symbol) && GetModuleFileNameW(library->handle, wide.text, PATH_BYTES);
    return is_found && !path_narrow(wide.text, path) ? path : NULL;
}
