/* All of an artifact but its weights, which end the file. Each kind of file lays it out in its own way. */
#ifndef TENON_ARTIFACT_FRONT_H
#define TENON_ARTIFACT_FRONT_H

#include "base/file.h"
#include "base/text.h"
#include "target/target.h"

typedef struct Front {
    Text bytes;             /* from the start of the file */
    int64_t weights_offset; /* a multiple of WEIGHTS_ALIGNMENT after them */
    int machine;
} Front;

typedef struct FrontParts {
    const Target *target;
    Span library;
    const Text *header; /* whose checksum is not filled in yet */
    int64_t weight_bytes;
} FrontParts;

/* Each returns false if the library is not of the kind that the target's system loads. */

/* For Linux: the library itself, with two more sections. */
bool elf_make_front(Arena *arena, const FrontParts *parts, Front *front);
/* For the other systems that have the runtime library: see runtime/load/container.h. */
bool container_make_front(Arena *arena, const FrontParts *parts, Front *front);
/* The module itself, with a custom section. */
bool wasm_make_front(Arena *arena, const FrontParts *parts, Front *front);

#endif
