/* Loading shared libraries: an installed one by its name, or a private copy of one that is in memory. */
#ifndef TENON_PLATFORM_LIBRARY_H
#define TENON_PLATFORM_LIBRARY_H

#include "platform/file.h"

#include <string.h>

/* A zeroed one can be closed. */
typedef struct Library {
    void *handle;    /* NULL if it is not loaded */
    FileHandle copy; /* the private copy, or NO_FILE */
} Library;

/* Writes a library's contents to an empty file. Returns 0 or an errno value. It may be called more than once. */
typedef int (*LibraryWriter)(FileHandle file, const void *user);

/* Loads what `fill` writes, without leaving a file behind. Returns NULL, or why it failed. */
const char *library_load_copy(Library *library, LibraryWriter fill, const void *user);
/* Takes a path, or a name for the system to search for. The code stays in the process even after it is closed, since
 * GPU drivers cannot be unloaded safely. */
Library library_open(const char *name);
void library_close(Library *library);

/* NULL if there is no such symbol. */
void *library_symbol(const Library *library, const char *name);
/* Stores the symbol, or NULL, in the function pointer at `function`. Returns whether it exists. */
static inline bool library_function(const Library *library, const char *name, void *function) {
    void *symbol = library_symbol(library, name);
    memcpy(function, (const void *)&symbol, sizeof symbol); /* ISO C cannot cast a data pointer to a function pointer */
    return symbol;
}
/* The path of the library that defines a symbol, or NULL. */
const char *library_path(const Library *library, const char *symbol);

#endif
