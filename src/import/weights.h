/* A model's named weights: what the file holds, as overridden by the user. */
#ifndef TENON_IMPORT_WEIGHTS_H
#define TENON_IMPORT_WEIGHTS_H

#include "import/import.h"

/* `data` is dense and row-major, and is borrowed. */
void named_weights_add(Arena *arena, NamedWeights *weights, const char *name, DType dtype, const Ints *dims,
                       const void *data);

/* Checks each of `options->weights` against `stored`, and sets `replacements` to the elements that take the place of
 * stored ones, by name. A later entry for the same name wins. */
MUST_CHECK Status named_weights_match(Context *context, const NamedWeights *stored, const ImportOptions *options,
                                      Map *replacements);

#endif
