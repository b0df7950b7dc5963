/* Custom operators' sources as units. A function is reached through a numbered pointer, so it may be static. */
#include "codegen/custom_units.h"
#include "base/encoding.h"

#include <string.h>

/* Embedded by the build. */
extern const char operator_prelude[];

/* The header is not installed everywhere, so its text comes first and a line that includes it is blanked. */
static Text *start_unit(Arena *arena, const char *source, const char *function) {
    static const char *const includes[] = {"#include <tenon/operator.h>", "#include \"tenon/operator.h\""};
    char *copy = arena_string(arena, source, strlen(source));
    for (int i = 0; i < COUNT_OF(includes); i++)
        for (char *at = copy; (at = strstr(at, includes[i]));)
            memset(at, ' ', strlen(includes[i]));
    Text *unit = arena_copy(arena, &(Text){.arena = arena}, sizeof(Text));
    text_format(unit, "%s\n#line 1 \"source of %s\"\n%s\n", operator_prelude, function,
                skip_byte_order_mark(copy, strlen(copy)));
    return unit;
}

static const char *source_of(const GivenOperators *given, const char *declaration) {
    for (int i = given->count - 1; i >= 0; i--)
        if (!strcmp(given->at[i].declaration, declaration))
            return given->at[i].source;
    return NULL;
}

Status program_add_operators(Context *context, Program *program, const GivenOperators *given) {
    Arena *arena = context->arena;
    Map by_source = {.arena = arena};
    LIST(Text *) units = {0};
    for (int i = 0; i < program->declarations.count; i++) {
        Declaration declared;
        TRY(declaration_parse(context, program->declarations.at[i], &declared));
        const char *source = source_of(given, declared.text);
        if (!source) {
            diagnose(&context->diagnostic, "unsupported-operator", "no source was given for %s", declared.text);
            return diagnose_help(&context->diagnostic, "give it with --operator, declared in the same words");
        }
        Text *unit = map_get_string(&by_source, source);
        if (!unit) {
            map_put_string(&by_source, source, unit = start_unit(arena, source, declared.function));
            LIST_PUSH(arena, units, unit);
        }
        /* The first line makes a function of another type an error. */
        /* Hidden, so that the link fails if the source does not define it, whatever the flags. */
        text_format(unit,
                    "__attribute__((visibility(\"hidden\"))) tenon_operator %s;\ntenon_operator *const "
                    "tenon_operator_%d = %s;\n",
                    declared.function, i, declared.function);
    }
    for (int i = 0; i < units.count; i++)
        LIST_PUSH(arena, program->units,
                  (SourceUnit){.text = text_string(units.at[i]), .is_shared = true, .is_custom = true});
    return STATUS_OK;
}
