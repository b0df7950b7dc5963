/* Adds an artifact's two sections to a linked library. */
#ifndef TENON_ARTIFACT_ELF_H
#define TENON_ARTIFACT_ELF_H

#include "base/file.h"
#include "base/text.h"

/* All of an artifact but its weights. */
typedef struct ElfFront {
    Text bytes;             /* from the start of the file */
    int64_t weights_offset; /* the first multiple of WEIGHTS_ALIGNMENT after them */
    int machine;
} ElfFront;

/* Lays out the library, then `header` with its checksum filled in, then a new table of sections. Returns false if
 * `library` is not an ELF library that the runtime could load. */
bool elf_make_front(Arena *arena, Span library, const Text *header, int64_t weight_bytes, ElfFront *front);

#endif
