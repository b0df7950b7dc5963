/* The system's C compiler: finding it, and the commands that compile and link generated code. */
#include "artifact/toolchain.h"

#include "platform/file.h"

#include <stdlib.h>
#include <string.h>

/* Generated code asks for each FMA itself, so that it rounds alike under every compiler. */
static const char *const common_flags[] = {
    "-std=c11",
    "-fPIC",
    "-fvisibility=hidden",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-stack-protector",
    "-fno-asynchronous-unwind-tables",
    "-pipe",
    NULL,
};
static const char *const kernel_flags[] = {"-O2", NULL};
static const char *const host_flags[] = {"-O0", NULL};
static const char *const standard_input_flags[] = {"-c", "-x", "c", "-", NULL};

/* With no start files, loading the library runs none of its code. */
static const char *const link_flags[] = {"-shared", "-nostartfiles", "-Wl,--build-id=none", "-Wl,-z,noexecstack", NULL};
static const char *const libraries[] = {"-Wl,--as-needed", "-lm", "-ldl", "-lpthread", NULL};

const char *toolchain_find_program(Arena *arena, const char *name) {
    if (strchr(name, '/'))
        return file_is_program(name) ? name : NULL;
    const char *folders = getenv("PATH");
    for (const char *at = folders ? folders : "/usr/local/bin:/usr/bin:/bin"; *at;) {
        int length = (int)strcspn(at, ":");
        const char *path = arena_format(arena, "%.*s/%s", length, at, name);
        if (length && file_is_program(path))
            return path;
        at += length + (at[length] == ':');
    }
    return NULL;
}

/* From the file's metadata, because asking for a version would cost a process on every compile. */
static const char *identify(Arena *arena, const char *path) {
    char real[PATH_BYTES];
    FileInfo info = {0};
    file_info(path, &info);
    return arena_format(arena, "%s %lld %lld.%ld", !file_resolve(path, real) ? real : path, (long long)info.bytes,
                        (long long)info.modified.tv_sec, info.modified.tv_nsec);
}

static Command split_words(Arena *arena, const char *text) {
    const char *spaces = " \t\n";
    Command words = {0};
    while (text && *(text += strspn(text, spaces))) {
        size_t length = strcspn(text, spaces);
        LIST_PUSH(arena, words, arena_string(arena, text, length));
        text += length;
    }
    return words;
}

static bool is_clang(const char *path) {
    char real[PATH_BYTES];
    return !file_resolve(path, real) && strstr(strrchr(real, '/'), "clang");
}

static const char *find_usual(Arena *arena, const char *cross_triple) {
    const char *path = toolchain_find_program(arena, cross_triple ? arena_format(arena, "%s-gcc", cross_triple) : "cc");
    if (!path && !cross_triple)
        path = toolchain_find_program(arena, "gcc");
    return path ? path : toolchain_find_program(arena, "clang");
}

Status toolchain_find(Arena *arena, Diagnostic *diagnostic, const char *name, const Target *target,
                      Toolchain *toolchain) {
    const char *triple = target && target->architecture != THIS_ARCHITECTURE ? target_triple(target) : NULL;
    if (!name)
        name = getenv("TENON_CC");
    bool is_named = name && *name;
    const char *path = is_named ? toolchain_find_program(arena, name) : find_usual(arena, triple);
    if (path) {
        *toolchain = (Toolchain){arena, path, identify(arena, path), split_words(arena, getenv("TENON_CFLAGS")),
                                 triple && is_clang(path) ? arena_format(arena, "--target=%s", triple) : NULL};
        return STATUS_OK;
    }
    if (triple && !is_named) {
        diagnose(diagnostic, "missing-compiler", "no cross compiler was found: %s-gcc is not on $PATH", triple);
        return diagnose_help(diagnostic,
                             "install it (on Debian: apt install gcc-%s-linux-gnu), or name one in $TENON_CC",
                             target->architecture == ARCHITECTURE_AARCH64 ? "aarch64" : "x86-64");
    }
    if (is_named)
        diagnose(diagnostic, "missing-compiler", "the C compiler '%s' was not found", name);
    else
        diagnose(diagnostic, "missing-compiler", "no C compiler was found: none of cc, gcc and clang is on $PATH");
    return diagnose_help(diagnostic, "install gcc or clang (on Debian: apt install gcc), or name one in $TENON_CC");
}

static void add_flags(const Toolchain *toolchain, Command *command, const char *const *flags) {
    for (; *flags; flags++)
        LIST_PUSH(toolchain->arena, *command, *flags);
}

static void add_words(const Toolchain *toolchain, Command *command, const char *const *words, int count) {
    for (int i = 0; i < count; i++)
        LIST_PUSH(toolchain->arena, *command, words[i]);
}

static Command start_command(const Toolchain *toolchain) {
    Command command = {0};
    add_words(toolchain, &command, &toolchain->path, 1);
    add_words(toolchain, &command, &toolchain->cross_flag, toolchain->cross_flag != NULL);
    return command;
}

Command toolchain_compile_command(const Toolchain *toolchain, const Target *target) {
    Command command = start_command(toolchain);
    add_flags(toolchain, &command, common_flags);
    add_flags(toolchain, &command, target ? kernel_flags : host_flags);
    if (target)
        add_flags(toolchain, &command, target->flags);
    add_words(toolchain, &command, toolchain->extra_flags.at, toolchain->extra_flags.count);
    add_flags(toolchain, &command, standard_input_flags);
    return command;
}

Command toolchain_link_command(const Toolchain *toolchain, const char *const *objects, int count) {
    Command command = start_command(toolchain);
    add_flags(toolchain, &command, link_flags);
    /* A sanitizer leaves symbols for the program to define. */
    if (!toolchain->extra_flags.count)
        LIST_PUSH(toolchain->arena, command, "-Wl,-z,defs");
    add_words(toolchain, &command, objects, count);
    add_words(toolchain, &command, toolchain->extra_flags.at, toolchain->extra_flags.count);
    add_flags(toolchain, &command, libraries);
    return command;
}

Sha256 toolchain_hash(const Toolchain *toolchain, const Command *command) {
    Sha256 hash = sha256_begin();
    sha256_add_string(&hash, toolchain->identity);
    for (int i = 0; i < command->count; i++)
        sha256_add_string(&hash, command->at[i]);
    return hash;
}
