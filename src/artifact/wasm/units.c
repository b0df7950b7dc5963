/* The runtime as units of a module. They are the same for every model, so the cache has them after the first. */
#include "artifact/runtime_files.h"
#include "artifact/wasm/wasm.h"

#include <string.h>

static void add_unit(Arena *arena, Program *program, const char *source) {
    Text text = {.arena = arena};
    text_put(&text, "#include \"config.h\"\n");
    text_put(&text, source);
    LIST_PUSH(arena, program->units,
              (SourceUnit){.text = runtime_inline_includes(arena, text_string(&text)), .is_host = true});
}

static bool is_needed(Arena *arena, const Program *program, const RuntimeFile *file) {
    if (!runtime_file_is_source(file) || !runtime_file_suits(file, SYSTEM_WASM))
        return false;
    for (int i = 0; i < program->routines.count; i++)
        if (strstr(file->text, arena_format(arena, "routine_%s = ", program->routines.at[i]->name)))
            return true;
    return !strstr(file->text, "const Routine routine_");
}

const Program *wasm_add_runtime(Arena *arena, const Program *program) {
    Program *whole = program_copy(arena, program);
    for (RuntimeFile file = {0}; runtime_file_next(&file);)
        if (is_needed(arena, program, &file))
            add_unit(arena, whole, file.text);
    Text text = {.arena = arena};
    text_put(&text, "#include \"runtime/wasm/module.h\"\n"
                    "int32_t " PROGRAM_ENTRY "(AbiRun *run);\nextern const AbiPacking " PROGRAM_PACKINGS "[];\n");
    runtime_put_routines(&text, program);
    text_format(&text, "const WasmProgram tenon_wasm_program = {" PROGRAM_ENTRY ", %s, routines};\n",
                program->packings.count ? PROGRAM_PACKINGS : "0");
    add_unit(arena, whole, text_string(&text));
    return whole;
}
