/* Handing an artifact's code to the dynamic loader. */
#ifndef TENON_RUNTIME_LOAD_LIBRARY_H
#define TENON_RUNTIME_LOAD_LIBRARY_H

#include "runtime/abi.h"
#include "runtime/load/elf_image.h"

/* A zeroed one can be closed. */
typedef struct Library {
    void *handle;
    int descriptor; /* of the copy that was loaded */
} Library;

/* Loads all of `image` but its weights. Returns NULL, or why it failed. */
const char *library_open(Library *library, const ElfImage *image, const Elf64_Shdr *weights);
/* NULL if there is none. */
AbiEntry library_entry(const Library *library, const char *name);
void *library_symbol(const Library *library, const char *name);
void library_close(Library *library);

#endif
