/* Handing an artifact's code to the dynamic loader. */
#ifndef TENON_RUNTIME_LOAD_CODE_H
#define TENON_RUNTIME_LOAD_CODE_H

#include "platform/library.h"
#include "runtime/load/elf_image.h"

/* Loads all of `image` but its weights. Returns NULL, or why it failed. */
const char *code_load(Library *library, const ElfImage *image, const Elf64_Shdr *weights);

#endif
