/* Source text that the build embeds in the compiler. */
#include "codegen/embedded.h"

#include <string.h>

/* The text is several headers joined, so they must not include each other again. */
void embedded_put(Text *text, const char *source) {
    static const char include[] = "#include \"";
    while (*source) {
        size_t length = strcspn(source, "\n");
        length += source[length] == '\n';
        if (strncmp(source, include, sizeof include - 1) != 0)
            text_append(text, source, length);
        source += length;
    }
}
