/* Loading shared libraries with dlopen.
 *
 * Given a path that it has already loaded, dlopen returns the old code, even if the file has changed since. So a
 * model's code is loaded from a private copy, under a path that is not reused while the copy is loaded. */
#include "platform/library.h"

#include "platform/posix/extensions.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

/* Keeping the descriptor open keeps the path unique. */
static bool load_from_memory(Library *library, LibraryWriter fill, const void *user) {
    char path[DESCRIPTOR_PATH_BYTES];
    int descriptor = open_memory_file(path);
    if (descriptor < 0)
        return false;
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

const char *library_path(const Library *library, const char *symbol) {
    Dl_info found;
    return dladdr(library_symbol(library, symbol), &found) ? found.dli_fname : NULL;
}
