/* Regular expressions in the syntax of RE2. */
#ifndef TENON_LAYERS_REGEX_H
#define TENON_LAYERS_REGEX_H

#include "layers/checks.h"

/* The states of runtime/routines/pattern.h, as a constant int32[count, 3]. Unicode's properties (\p), single bytes (\C)
 * and ignoring the case of characters beyond ASCII are refused. */
Value *regex_compile(Builder *builder, const char *pattern);

#endif
