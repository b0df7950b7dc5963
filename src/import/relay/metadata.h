/* The metadata after Relay's text: TVM's JSON form of the constants and symbols that the text refers to. */
#ifndef TENON_IMPORT_RELAY_METADATA_H
#define TENON_IMPORT_RELAY_METADATA_H

#include "import/json.h"
#include "import/relay/syntax.h"

/* Each takes the JSON's root, which may be NULL, and gives NULL unless `meta[key][index]` is there and is whole. */
const GivenConstant *relay_meta_constant(Arena *arena, const json_t *metadata, int64_t index);
const char *relay_meta_symbol(const json_t *metadata, const char *key, int64_t index);

#endif
