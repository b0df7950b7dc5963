/* Looks up Relay's operators. */
#include "import/relay/operators.h"

#include <string.h>

#define X(family) &relay_##family,
static const RelayFamily *const families[] = {RELAY_FAMILIES(X)};
#undef X
#define X(family) #family,
static const char *const family_names[] = {RELAY_FAMILIES(X)};
#undef X

const RelayOperator *relay_find_operator(const char *name) {
    bool is_dynamic = !strncmp(name, "dyn.", strlen("dyn."));
    name += is_dynamic ? strlen("dyn.") : 0;
    name = strcmp(name, "image.resize") ? name : "image.resize2d"; /* its name until TVM 0.8 */
    for (int i = 0; i < COUNT_OF(families); i++)
        for (const RelayOperator *row = families[i]->rows; row < families[i]->rows + families[i]->count; row++)
            if (!strcmp(row->name, name) && (!is_dynamic || strchr(row->parameters, '?')))
                return row;
    return NULL;
}

void relay_list_operators(Text *text) {
    for (int i = 0; i < COUNT_OF(families); i++)
        for (const RelayOperator *row = families[i]->rows; row < families[i]->rows + families[i]->count; row++)
            text_format(text, "%s %s %s\n", family_names[i], row->name, row->parameters);
}
