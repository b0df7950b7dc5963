/* Code variants: programs of one model for several CPUs, chained by `better`, that are linked side by side. */
#ifndef TENON_ARTIFACT_VARIANTS_H
#define TENON_ARTIFACT_VARIANTS_H

#include "base/text.h"
#include "codegen/program.h"

/* Its index among the variants, from 0 for the best. */
int variant_number(const Program *program);
/* The CpuFeatures that it needs. */
uint64_t variant_features(const Program *program);
/* The name of its entry point in an artifact. */
const char *variant_entry(Arena *arena, const Program *program);
/* The same for its table of packings. */
const char *variant_packings(Arena *arena, const Program *program);
/* Writes the #defines that go before each of a variant's units. They prefix its tasks' names with `prefix` and rename
 * its entry point to `entry`; without them, the variants' names would clash. */
void variant_rename(Text *text, const Program *program, const char *prefix, const char *entry);
/* The last variant, with the units of all. */
const Program *variants_join(Arena *arena, const Program *last);

#endif
