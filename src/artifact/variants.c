/* Code variants: programs of one model for several CPUs, chained by `better`, that are linked side by side. */
#include "artifact/variants.h"

int variant_number(const Program *program) {
    int number = 0;
    while ((program = program->better))
        number++;
    return number;
}

uint64_t variant_features(const Program *program) {
    return program->target->features | program->features;
}

const char *variant_entry(Arena *arena, const Program *program) {
    return program->better ? arena_format(arena, "tenon_entry_%d", variant_number(program)) : PROGRAM_ENTRY;
}

const char *variant_packings(Arena *arena, const Program *program) {
    return program->better ? arena_format(arena, "tenon_packings_%d", variant_number(program)) : PROGRAM_PACKINGS;
}

void variant_rename(Text *text, const Program *program, const char *prefix, const char *entry) {
    text_format(text, "#define " PROGRAM_ENTRY " %s\n", entry);
    for (int i = 0; i < program->task_count; i++)
        text_format(text, "#define task_%d %s_task_%d\n", i, prefix, i);
}

const Program *variants_join(Arena *arena, const Program *last) {
    if (!last->better)
        return last;
    Program *joined = program_copy(arena, last);
    joined->units.count = 0;
    for (const Program *program = last; program; program = program->better) {
        Text names = {.arena = arena};
        variant_rename(&names, program, arena_format(arena, "variant_%d", variant_number(program)),
                       variant_entry(arena, program));
        text_format(&names, "#define " PROGRAM_PACKINGS " %s\n", variant_packings(arena, program));
        for (int i = 0; i < program->units.count; i++) {
            SourceUnit unit = program->units.at[i];
            unit.target = program->target;
            if (!unit.is_shared)
                unit.text = arena_format(arena, "%s%s", text_string(&names), unit.text);
            /* Shared units are compiled once, for the variant with the fewest features. */
            if (!unit.is_shared || program == last)
                LIST_PUSH(arena, joined->units, unit);
        }
    }
    return joined;
}
