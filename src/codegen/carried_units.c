/* The routines that an artifact carries, as units: one for each file of runtime/carried that it needs. */
#include "codegen/carried_units.h"

#include "codegen/embedded.h"
#include "ops/routines/routines.h"
#include "runtime/abi.h"

/* Embedded by the build. */
extern const char carried_prelude[], carried_special[], carried_matrices[];

static void add_unit(Program *program, Text *host, const char *source) {
    Text calls = {.arena = host->arena}, text = {.arena = host->arena};
    for (int i = 0; i < program->routines.count; i++) {
        const OpDef *op = program->routines.at[i];
        if (!routine_is_carried(op) || source != (op->routine == ABI_SPECIAL ? carried_special : carried_matrices))
            continue;
        text_format(host, CARRIED_PROTOTYPE ";\n", op->routine);
        text_format(&calls, "\n" CARRIED_PROTOTYPE " {\n    return carried_call(run, step, call, &routine_%s);\n}\n",
                    op->routine, op->name);
    }
    if (!calls.length)
        return;
    text_put(&text, "#define CARRIED __attribute__((unused)) static\n");
    embedded_put(&text, carried_prelude);
    embedded_put(&text, source);
    text_put(&text, text_string(&calls));
    LIST_PUSH(host->arena, program->units, (SourceUnit){.text = text_string(&text), .is_shared = true});
}

void carried_units_create(Program *program, Text *host) {
    add_unit(program, host, carried_special);
    add_unit(program, host, carried_matrices);
}
