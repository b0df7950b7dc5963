/* Says what a file is when it is not a model that Tenon reads, and how to convert it. */
#ifndef TENON_IMPORT_DETECT_FOREIGN_H
#define TENON_IMPORT_DETECT_FOREIGN_H

#include "base/file.h"
#include "runtime/download.h"

/* What `file` is, or NULL if it is not recognised. `path` is NULL for a file from memory. The first function knows only
 * the formats of models and their weights; the second also knows archives, images, text and failed downloads. Neither
 * goes by the name of a file that starts like an ONNX model, so a truncated one is never mistaken for another format.
 */
const ForeignFormat *foreign_model_format(Arena *arena, Span file, const char *path);
const ForeignFormat *foreign_format(Arena *arena, Span file, const char *path);

/* The format's help, with the path filled in. The path of a folder must end with a slash. `path` may be NULL. */
const char *foreign_help(Arena *arena, const ForeignFormat *format, const char *path);

/* Whether `name` matches one of the space-separated `patterns`, ignoring case. A star matches any run of characters. */
bool name_matches(const char *name, const char *patterns);

#endif
