/* Source text that the build embeds in the compiler, for generated code to start with. */
#ifndef TENON_CODEGEN_EMBEDDED_H
#define TENON_CODEGEN_EMBEDDED_H

#include "base/text.h"

/* Appends embedded text, less the lines that include the project's own headers. */
void embedded_put(Text *text, const char *source);

#endif
