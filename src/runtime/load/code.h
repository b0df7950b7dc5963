/* Handing an artifact's code to the dynamic loader. */
#ifndef TENON_RUNTIME_LOAD_CODE_H
#define TENON_RUNTIME_LOAD_CODE_H

#include "platform/library.h"
#include "runtime/load/elf_image.h"

/* Each returns NULL, or why it failed. The first loads all of `image` but its weights. */
const char *code_load_elf(Library *library, const ElfImage *image, uint64_t weights_offset);
const char *code_load_whole(Library *library, const char *bytes, size_t size);

#endif
