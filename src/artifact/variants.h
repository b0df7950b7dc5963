/* Code variants: programs of one model for several CPUs, chained by `better`, that are linked side by side. */
#ifndef TENON_ARTIFACT_VARIANTS_H
#define TENON_ARTIFACT_VARIANTS_H

#include "base/text.h"
#include "codegen/program.h"

/* Its place among them, from 0 for the best. */
int variant_number(const Program *program);
/* All that a CPU needs to run it. */
uint64_t variant_features(const Program *program);
/* The name of its entry point in an artifact. */
const char *variant_entry(Arena *arena, const Program *program);
/* The same for its table of packings. */
const char *variant_packings(Arena *arena, const Program *program);
/* Writes the definitions that, before one of its units, start the names of its tasks with `prefix`, and call its entry
 * point `entry`. Every program uses the same names otherwise. */
void variant_rename(Text *text, const Program *program, const char *prefix, const char *entry);
/* The last variant, with the units of all. */
const Program *variants_join(Arena *arena, const Program *last);

#endif
