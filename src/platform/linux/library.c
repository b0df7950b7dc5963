/* Loading shared libraries with dlopen.
 *
 * Given a path that it has already loaded, dlopen returns the old code, even if the file has changed since. So a
 * model's code is loaded from a private copy, under a path that is not reused while the copy is loaded. */
#include "platform/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Takes over `descriptor`, which `path` names. */
static const char *load_copy(Library *library, int descriptor, const char *path, LibraryWriter fill, const void *user) {
    int problem = fill(descriptor, user);
    void *handle = problem ? NULL : dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (handle) {
        *library = (Library){handle, descriptor};
        return NULL;
    }
    close(descriptor);
    return problem ? strerror(problem) : dlerror();
}

/* The path contains the descriptor's number, so keeping the descriptor open keeps the path unique. It uses the process
 * id, because a debugger would resolve /proc/self to its own process. */
static bool load_from_memory(Library *library, LibraryWriter fill, const void *user) {
    char process[24] = {0}, path[64];
    if (readlink("/proc/self", process, sizeof process - 1) < 0)
        return false;
    int descriptor = memfd_create("tenon-model", MFD_CLOEXEC);
    if (descriptor < 0)
        return false;
    snprintf(path, sizeof path, "/proc/%s/fd/%d", process, descriptor);
    /* If the program closed an earlier model's descriptor, as daemons do, this path may name code that is still loaded.
     */
    void *stale = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!stale)
        return !load_copy(library, descriptor, path, fill, user);
    dlclose(stale);
    close(descriptor);
    return false;
}

static const char *load_from_temporary_file(Library *library, LibraryWriter fill, const void *user) {
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/tenon-model-XXXXXX", file_temporary_folder());
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        return strerror(errno);
    const char *problem = load_copy(library, descriptor, path, fill, user);
    unlink(path);
    return problem;
}

const char *library_load_copy(Library *library, LibraryWriter fill, const void *user) {
    return load_from_memory(library, fill, user) ? NULL : load_from_temporary_file(library, fill, user);
}

Library library_open(const char *name) {
    return (Library){dlopen(name, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE), NO_FILE};
}

void library_close(Library *library) {
    if (!library->handle)
        return;
    dlclose(library->handle);
    if (library->copy != NO_FILE)
        file_close(library->copy);
    library->handle = NULL;
}

void *library_symbol(const Library *library, const char *name) {
    return dlsym(library->handle, name);
}

bool library_function(const Library *library, const char *name, void *function) {
    void *symbol = library_symbol(library, name);
    memcpy(function, (const void *)&symbol, sizeof symbol); /* ISO C cannot cast a data pointer to a function pointer */
    return symbol;
}

const char *library_path(const Library *library, const char *symbol) {
    Dl_info found;
    return dladdr(library_symbol(library, symbol), &found) ? found.dli_fname : NULL;
}
