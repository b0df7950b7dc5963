/* Counts and reports the operators that Tenon lacks. */
#include "import/missing.h"

#include "base/text.h"

void missing_add(MissingOperators *missing, const char *name, const void *node) {
    Arena *arena = missing->by_name.arena;
    MissingOperator *entry = map_get_string(&missing->by_name, name);
    if (!entry) {
        entry = arena_copy(arena, &(MissingOperator){name, node, 0}, sizeof *entry);
        map_put_string(&missing->by_name, name, entry);
        LIST_PUSH(arena, missing->list, entry);
    }
    entry->node_count++;
}

Status missing_report(Builder *builder, const MissingOperators *missing, const char *help) {
    Text names = {.arena = missing->by_name.arena};
    for (int i = 0; i < missing->list.count; i++) {
        const MissingOperator *entry = missing->list.at[i];
        text_format(&names, "%s%s (%d node%s)", i ? ", " : "", entry->name, entry->node_count,
                    entry->node_count > 1 ? "s" : "");
    }
    builder_fail(builder, "unsupported-operator", "the model uses %s not supported: %s",
                 missing->list.count > 1 ? "operators that are" : "an operator that is", text_string(&names));
    return diagnose_help(&builder->context->diagnostic, "%s", help);
}
