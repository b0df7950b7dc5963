/* Writes a program as a folder of C that builds with no Tenon installed. docs/reference/deployment.md describes the
 * folder. */
#include "artifact/emit/emit.h"

#include "artifact/artifact.h"
#include "artifact/emit/interface.h"
#include "artifact/emit/microcontroller.h"
#include "artifact/header.h"
#include "artifact/runtime_files.h"
#include "artifact/variants.h"
#include "base/integer.h"
#include "codegen/carried_units.h"
#include "codegen/plan/weights.h"
#include "platform/folder.h"
#include "platform/path.h"
#include "platform/replacement.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* Every file of text starts with this, and no file that lacks it is replaced or removed. */
#define BANNER "/* Written by Tenon, which replaces this file whenever a model is emitted here. */\n"

enum { MAX_NAME_LENGTH = 64, CHUNK_BYTES = 1 << 20 };
/* Code reaches a program's constants by 32-bit offsets. */
#define MAX_WEIGHT_BYTES INT64_C(2000000000)

typedef struct File {
    const char *path;
    Text text;
} File;

typedef struct Emitter {
    Context *context;
    const char *folder;
    Interface interface;
    LIST(File *) files;
    Map by_path;
} Emitter;

Status emit_check_name(Diagnostic *diagnostic, const char *name) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    size_t length = 0;
    while (name[length] && (strchr(letters, name[length]) || (length && strchr("0123456789_", name[length]))))
        length++;
    bool is_reserved = !strncmp(name, "tenon", 5) && (!name[5] || name[5] == '_');
    if (length && !name[length] && length <= MAX_NAME_LENGTH && !is_reserved)
        return STATUS_OK;
    diagnose(diagnostic, "invalid-argument", "'%s' cannot name a model in C", name);
    return diagnose_help(diagnostic, "use a letter and then up to %d letters, digits and underscores; 'tenon' is taken",
                         MAX_NAME_LENGTH - 1);
}

static Text *add_file(Emitter *emitter, const char *name) {
    Arena *arena = emitter->context->arena;
    File *file = ARENA_NEW(arena, File);
    *file = (File){arena_format(arena, "%s/%s", emitter->folder, name), {.arena = arena}};
    text_put(&file->text, BANNER);
    LIST_PUSH(arena, emitter->files, file);
    map_put_string(&emitter->by_path, file->path, file);
    return &file->text;
}

/* The runtime's files lie side by side, so that they build with no -I. Those of one system start with its name. */
static const char *flat_name(Arena *arena, const char *path) {
    const char *name = path_name(path), *folder = strchr(path, '/');
    bool is_for_system = !strncmp(path, "platform/", strlen("platform/")) && folder + 1 != name;
    return is_for_system ? arena_format(arena, "%.*s_%s", (int)(name - folder - 2), folder + 1, name) : name;
}

static void put_with_flat_includes(Text *text, const char *source) {
    static const char include[] = "#include \"";
    for (const char *at; (at = strstr(source, include));) {
        at += sizeof include - 1;
        text_append(text, source, (size_t)(at - source));
        source = at + strcspn(at, "\"");
        text_put(text, flat_name(text->arena, arena_string(text->arena, at, (size_t)(source - at))));
    }
    text_put(text, source);
}

static void add_runtime(Emitter *emitter) {
    Arena *arena = emitter->context->arena;
    for (RuntimeFile file = {0}; runtime_file_next(&file);) {
        if (!runtime_file_suits(&file, emitter->interface.program->target->system))
            continue;
        Text *text = add_file(emitter, arena_format(arena, "tenon/%s", flat_name(arena, file.path)));
        const char *condition = runtime_file_condition(&file);
        text_put(text, runtime_file_is_source(&file) ? "#include \"config.h\"\n" : "");
        text_put(text, condition ? arena_format(arena, "#if %s\n", condition) : "");
        put_with_flat_includes(text, file.text);
        text_put(text, condition ? "#endif\n" : "");
    }
}

/* Such as "avx2,fma", from the flags that Tenon would give the compiler. A flag with a value only tunes. */
static const char *target_attribute(Arena *arena, const Target *target) {
    Text text = {.arena = arena};
    for (const char *const *flag = target->flags; *flag; flag++)
        if (!strchr(*flag, '='))
            text_format(&text, "%s%s", text.length ? "," : "", *flag + strlen("-m"));
    return text.length ? text_string(&text) : NULL;
}

/* Each file asks for its own instructions, so that one command compiles all variants. */
static void put_unit(Text *text, const Program *program, const SourceUnit *unit) {
    const char *attribute = unit->is_host || unit->is_shared ? NULL : target_attribute(text->arena, program->target);
    if (attribute)
        text_format(
            text,
            "#ifndef __x86_64__\n#error \"this model was emitted for x86-64: emit it with --target for this "
            "CPU\"\n#endif\n"
            "#ifdef __clang__\n#pragma clang attribute push(__attribute__((target(\"%s\"))), apply_to = function)\n"
            "#else\n#pragma GCC target(\"%s\")\n#endif\n#define TN_TARGETED\n",
            attribute, attribute);
    text_put(text, unit->text);
    if (attribute)
        text_put(text, "\n#ifdef __clang__\n#pragma clang attribute pop\n#endif\n");
}

static void add_variant(Emitter *emitter, int number) {
    Arena *arena = emitter->context->arena;
    const Interface *interface = &emitter->interface;
    const Program *program = interface->variants[number];
    const char *name = interface->name, *prefix = interface_prefix(interface, number);
    for (int i = 0; i < program->units.count; i++) {
        const SourceUnit *unit = &program->units.at[i];
        if (unit->is_shared && program != interface->program)
            continue;
        const char *role = unit->is_shared ? "operators" : unit->is_host ? "host" : "kernels";
        Text *text = add_file(emitter, arena_format(arena, "%s.%d.%s_%d.c", name, number, role, i));
        text_put(text, "#include \"tenon/settings.h\"\n");
        if (!unit->is_shared)
            variant_rename(text, program, prefix, arena_format(arena, "%s_entry", prefix));
        for (int j = 0; j < program->declarations.count; j++)
            text_format(text, "#define tenon_operator_%d %s_operator_%d\n", j, name, j);
        for (int j = 0; j < program->routines.count; j++)
            text_format(text, "#define " CARRIED_FUNCTION " %s_carried_%d\n", program->routines.at[j]->routine, name,
                        program->routines.at[j]->routine);
        put_unit(text, program, unit);
    }
}

static bool has_banner(const char *path) {
    _Static_assert(sizeof BANNER <= FILE_MAGIC_BYTES, "the banner is too long to be recognised");
    return file_starts_with(path, BANNER);
}

static Status check_files_are_ours(const Emitter *emitter) {
    for (int i = 0; i < emitter->files.count; i++) {
        const char *path = emitter->files.at[i]->path;
        TRY(output_check(&emitter->context->diagnostic, &emitter->interface.program->read, path));
        if (!file_exists(path) || has_banner(path))
            continue;
        diagnose(&emitter->context->diagnostic, "unwritable-file", "'%s' exists, and Tenon did not write it", path);
        return diagnose_help(&emitter->context->diagnostic, "emit to another folder, or under another --name");
    }
    return STATUS_OK;
}

/* Files left by an earlier model of this name, or an earlier runtime, would otherwise be compiled with the new ones. */
static void remove_stale_files(const Emitter *emitter, const char *folder, const char *prefix) {
    Arena *arena = emitter->context->arena;
    FolderListing listing = files_in_folder(arena, folder);
    for (int i = 0; i < listing.count; i++) {
        const char *name = listing.names[i];
        const char *path = arena_format(arena, "%s/%s", folder, name);
        const char *extension = strrchr(name, '.');
        bool is_source = extension && (!strcmp(extension, ".c") || !strcmp(extension, ".h"));
        if (is_source && !strncmp(name, prefix, strlen(prefix)) && !map_get_string(&emitter->by_path, path) &&
            has_banner(path) && !read_files_find(&emitter->interface.program->read, path))
            file_remove(path);
    }
}

static void abandon_deferred(void *replacement) {
    replacement_abandon(replacement);
}

static Status write_weights(const Emitter *emitter, const Text *header) {
    Context *context = emitter->context;
    const Program *program = emitter->interface.program;
    const char *path = arena_format(context->arena, "%s/%s.c.weights", emitter->folder, emitter->interface.name);
    char *chunk = arena_alloc(context->arena, CHUNK_BYTES);
    Replacement *output = ARENA_NEW(context->arena, Replacement);
    arena_defer(context->arena, abandon_deferred, output);
    TRY(output_check(&context->diagnostic, &program->read, path));
    TRY(check_write(context, path, replacement_begin(output, path)));
    WeightReader reader = {.program = program, .diagnostic = &context->diagnostic};
    for (int64_t begin = 0; begin < program->weight_bytes; begin += CHUNK_BYTES) {
        int64_t end = int_min(begin + CHUNK_BYTES, program->weight_bytes);
        TRY(weights_fill(&reader, begin, end, chunk));
        TRY(check_write(context, path, file_write_at(output->file, chunk, (size_t)(end - begin), begin)));
    }
    TRY(check_write(context, path, file_write_at(output->file, header->data, header->length, program->weight_bytes)));
    return check_write(context, path, replacement_commit(output));
}

static Status check_program(Context *context, const Program *program) {
    Diagnostic *diagnostic = &context->diagnostic;
    const Target *target = program->target;
    if (target->gpu || target->system == SYSTEM_WASM) {
        diagnose(diagnostic, "invalid-argument", "a model for %s cannot be emitted as C", target->name);
        return diagnose_help(diagnostic, "compile it to a library; --keep-c shows its kernels");
    }
    if (program->weight_bytes > MAX_WEIGHT_BYTES) {
        diagnose(diagnostic, "too-large", "the weights have %" PRId64 " bytes, and a program can link 2 GB",
                 program->weight_bytes);
        return diagnose_help(diagnostic, "compile it to a library, which has no such limit, or quantize it");
    }
    return target->system == SYSTEM_NONE ? microcontroller_check(context, program) : STATUS_OK;
}

Status emit_folder(Context *context, const Program *program, const char *folder, const char *name) {
    Arena *arena = context->arena;
    TRY(check_program(context, program));
    Text header = {.arena = arena};
    if (program->target->system != SYSTEM_NONE)
        header = header_write(arena, program, (WeightExtents){0});
    Emitter emitter = {.context = context,
                       .folder = folder,
                       .interface = interface_plan(arena, name, program, (int64_t)header.length),
                       .by_path = {.arena = arena}};
    add_runtime(&emitter);
    for (int i = 0; i < emitter.interface.variant_count; i++)
        add_variant(&emitter, i);
    interface_put_source(add_file(&emitter, arena_format(arena, "%s.c", name)), &emitter.interface);
    interface_put_header(add_file(&emitter, arena_format(arena, "%s.h", name)), &emitter.interface);

    const char *runtime = arena_format(arena, "%s/tenon", folder);
    TRY(check_files_are_ours(&emitter));
    TRY(check_write(context, folder, *folder ? folder_create_all(runtime, false) : ENOENT));
    /* The weights go first: they are what is likely to fail, and then nothing has changed. */
    TRY(write_weights(&emitter, &header));
    for (int i = 0; i < emitter.files.count; i++) {
        const File *file = emitter.files.at[i];
        TRY(check_write(context, file->path, file_replace(file->path, file->text.data, file->text.length)));
    }
    remove_stale_files(&emitter, folder, arena_format(arena, "%s.", name));
    remove_stale_files(&emitter, runtime, "");
    return STATUS_OK;
}
