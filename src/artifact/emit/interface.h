/* The two files through which a program reaches an emitted model: NAME.h and NAME.c. */
#ifndef TENON_ARTIFACT_EMIT_INTERFACE_H
#define TENON_ARTIFACT_EMIT_INTERFACE_H

#include "artifact/emit/fixed.h"
#include "base/text.h"

typedef struct Interface {
    Arena *arena;
    const char *name;
    const Program *program; /* the last variant */
    int64_t header_bytes;
    int variant_count;
    const Program **variants; /* best first */
    FixedPlan *plans;         /* one for each */
} Interface;

Interface interface_plan(Arena *arena, const char *name, const Program *program, int64_t header_bytes);
/* What the names of a variant's functions start with. */
const char *interface_prefix(const Interface *interface, int variant);
void interface_put_header(Text *text, const Interface *interface);
void interface_put_source(Text *text, const Interface *interface);

#endif
