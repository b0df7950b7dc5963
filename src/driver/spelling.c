/* Lends the compiler's search for a misspelt name to the fronts. */
#include "base/spelling.h"

#include "tenon/compiler.h"

const char *tenon_nearest_name(const char *word, const char *const *names, int count) {
    return word && names ? nearest_name(word, names, count) : NULL;
}
