/* The runtime's own source, and which of its files each kind of system needs. */
#include "artifact/runtime_files.h"

#include "ops/routines/routines.h"

#include <string.h>

/* Embedded by the build: each file's path and then its text, both ending with a NUL, and a last NUL. */
extern const char runtime_files[];

enum { HOSTED = 1, WASM = 2, BARE = 4, ALL = HOSTED | WASM | BARE };

typedef struct Group {
    const char *prefix;
    int sets;
    const char *condition;
} Group;

/* A file belongs to the first that its path starts with. */
static const Group groups[] = {
    {"platform/posix/", HOSTED, "!defined(_WIN32)"},
    {"platform/linux/", HOSTED, "defined(__linux__)"},
    {"platform/macos/", HOSTED, "defined(__APPLE__)"},
    {"platform/windows/", HOSTED, "defined(_WIN32)"},
    {"platform/wasm/", WASM, NULL},
    {"platform/cpu.", ALL, NULL},
    {"runtime/wasm/", WASM, NULL},
    {"runtime/load/checksum.", WASM, NULL},
    {"runtime/load/packing.", WASM, NULL},
    {"runtime/standalone/linked.c", HOSTED, NULL},
    {"runtime/standalone/fixed.c", HOSTED | BARE, NULL},
    {"runtime/standalone/", ALL, NULL},
    {"runtime/routines/text.", HOSTED, NULL},
    {"runtime/routines/match.", HOSTED, NULL},
    {"runtime/routines/pattern.", HOSTED, NULL},
    {"runtime/routines/", ALL, NULL},
    {"runtime/abi.h", ALL, NULL},
    {"runtime/block.h", ALL, NULL},
    {"runtime/strings.h", ALL, NULL},
    {"runtime/tensor_bytes.", ALL, NULL},
    {"tenon/", ALL, NULL},
    {"config.h", ALL, NULL},
    {"", HOSTED | WASM, NULL},
};

static const Group *group_of(const RuntimeFile *file) {
    const Group *group = groups;
    while (strncmp(file->path, group->prefix, strlen(group->prefix)) != 0)
        group++;
    return group;
}

bool runtime_file_next(RuntimeFile *file) {
    file->path = file->text ? file->text + strlen(file->text) + 1 : runtime_files;
    file->text = file->path + strlen(file->path) + 1;
    return *file->path;
}

bool runtime_file_is_source(const RuntimeFile *file) {
    return !strcmp(strrchr(file->path, '.'), ".c");
}

bool runtime_file_suits(const RuntimeFile *file, System system) {
    return group_of(file)->sets & (system == SYSTEM_WASM ? WASM : system == SYSTEM_NONE ? BARE : HOSTED);
}

const char *runtime_file_condition(const RuntimeFile *file) {
    return runtime_file_is_source(file) ? group_of(file)->condition : NULL;
}

static void put_inlined(Text *text, Map *seen, const char *source) {
    static const char include[] = "#include \"";
    for (const char *at; (at = strstr(source, include));) {
        text_append(text, source, (size_t)(at - source));
        at += sizeof include - 1;
        const char *path = arena_string(text->arena, at, strcspn(at, "\""));
        source = at + strlen(path) + 1;
        if (map_get_string(seen, path))
            continue;
        map_put_string(seen, path, text);
        for (RuntimeFile file = {0}; runtime_file_next(&file);)
            if (!strcmp(file.path, path))
                put_inlined(text, seen, file.text);
    }
    text_put(text, source);
}

const char *runtime_inline_includes(Arena *arena, const char *source) {
    Text text = {.arena = arena};
    put_inlined(&text, &(Map){.arena = arena}, source);
    return text_string(&text);
}

/* config.h gives the runtime's names their prefix. */
void runtime_put_routines(Text *text, const Program *program) {
    Text rows = {.arena = text->arena};
    for (int i = 0; i < program->routines.count; i++) {
        const OpDef *op = program->routines.at[i];
        if (routine_is_carried(op))
            continue;
        text_format(text, "extern const Routine tenon_internal_routine_%s;\n", op->name);
        text_format(&rows, "{%d, &tenon_internal_routine_%s}, ", op->routine, op->name);
    }
    text_format(text, "static const RoutineRow routines[] = {%s{0, 0}};\n", text_string(&rows));
}
