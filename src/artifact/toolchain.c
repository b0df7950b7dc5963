/* Finding the C compiler for a target. */
#include "artifact/toolchain.h"

#include "platform/environment.h"
#include "platform/file.h"
#include "platform/path.h"

static const char *as_program(Arena *arena, const char *path) {
    const char *suffixed = arena_format(arena, "%s" PROGRAM_SUFFIX, path);
    return file_is_program(path) ? path : file_is_program(suffixed) ? suffixed : NULL;
}

const char *toolchain_find_program(Arena *arena, const char *name) {
    if (path_name(name) != name)
        return as_program(arena, name);
    const char *folders = environment_get("PATH");
    for (const char *at = folders ? folders : "/usr/local/bin:/usr/bin:/bin"; *at;) {
        int length = (int)strcspn(at, PATH_LIST_SEPARATOR);
        const char *path = length ? as_program(arena, arena_format(arena, "%.*s/%s", length, at, name)) : NULL;
        if (path)
            return path;
        at += length + (at[length] != '\0');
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
    return !file_resolve(path, real) && strstr(path_name(real), "clang");
}

/* The Python package sets the variable if the `ziglang` package is installed. */
static const char *find_zig(Arena *arena) {
    const char *named = environment_get("TENON_ZIG");
    return toolchain_find_program(arena, named && *named ? named : "zig");
}

static const char *find_ndk(Arena *arena) {
    const char *home = environment_get("ANDROID_NDK_HOME");
    const char *host = THIS_SYSTEM == SYSTEM_WINDOWS ? "windows" : THIS_SYSTEM == SYSTEM_MACOS ? "darwin" : "linux";
    return home ? as_program(arena, arena_format(arena, "%s/toolchains/llvm/prebuilt/%s-x86_64/bin/clang", home, host))
                : NULL;
}

static const char *find_first(Arena *arena, const char *const *names) {
    const char *path = NULL;
    while (!path && *names)
        path = toolchain_find_program(arena, *names++);
    return path;
}

/* A clang on Windows's $PATH usually needs Visual Studio, and gcc's code is not safe there. */
static const char *find_usual(Arena *arena, const Target *target) {
    const char *zig = find_zig(arena);
    if (!target_is_foreign(target) && target->system != SYSTEM_WINDOWS) {
        const char *own = find_first(arena, (const char *const[]){"cc", "gcc", "clang", NULL});
        return own ? own : zig;
    }
    if (target->system == SYSTEM_ANDROID)
        return find_ndk(arena);
    if (zig || target->system != SYSTEM_LINUX)
        return zig;
    return find_first(arena,
                      (const char *const[]){arena_format(arena, "%s-gcc", target_triple(target)), "clang", NULL});
}

static Status refuse_missing(Diagnostic *diagnostic, const char *name, const Target *target) {
    if (name)
        diagnose(diagnostic, "missing-compiler", "the C compiler '%s' was not found", name);
    else if (target->system == SYSTEM_LINUX && target_is_foreign(target))
        diagnose(diagnostic, "missing-compiler", "no cross compiler was found: neither zig nor %s-gcc is on $PATH",
                 target_triple(target));
    else if (target_is_foreign(target) || target->system == SYSTEM_WINDOWS)
        diagnose(diagnostic, "missing-compiler", "no C compiler for %s was found", system_name((int)target->system));
    else
        diagnose(diagnostic, "missing-compiler", "no C compiler was found: none of cc, gcc and clang is on $PATH");
    if (target->system == SYSTEM_ANDROID)
        return diagnose_help(diagnostic, "install the Android NDK, and name its folder in $ANDROID_NDK_HOME");
    if (target_is_foreign(target) && target->system == SYSTEM_LINUX)
        return diagnose_help(diagnostic,
                             "install zig (pip install 'tenon[cc]') or gcc (on Debian: apt install gcc-%s-linux-gnu)",
                             target->architecture == ARCHITECTURE_AARCH64 ? "aarch64" : "x86-64");
    if (target_is_foreign(target) || target->system == SYSTEM_WINDOWS)
        return diagnose_help(diagnostic, "install zig (pip install 'tenon[cc]'), or name it in $TENON_ZIG");
    return diagnose_help(diagnostic, "install gcc or clang (on Debian: apt install gcc) or zig (pip install "
                                     "'tenon[cc]'), or name one in $TENON_CC");
}

/* The versions are the oldest of each system that an artifact loads on. */
static const char *zig_triple(Arena *arena, const Target *target) {
    static const char *const systems[] = {[SYSTEM_LINUX] = "linux-gnu.2.17",
                                          [SYSTEM_ANDROID] = "linux-android",
                                          [SYSTEM_WINDOWS] = "windows-gnu",
                                          [SYSTEM_MACOS] = "macos.11.0",
                                          [SYSTEM_WASM] = "wasi"};
    const char *triple = target_triple(target);
    return arena_format(arena, "%.*s-%s", (int)strcspn(triple, "-"), triple, systems[target->system]);
}

static Command start_command(const Toolchain *toolchain, const Target *target) {
    Arena *arena = toolchain->arena;
    const char *words = "";
    if (toolchain->is_zig)
        words = arena_format(arena, "cc -target %s -g0 -fno-sanitize=undefined", zig_triple(arena, target));
    else if (target_is_foreign(target) && is_clang(toolchain->path))
        words = arena_format(arena, "--target=%s", target_triple(target));
    Command command = {0}, rest = split_words(arena, words);
    LIST_PUSH(arena, command, toolchain->path);
    for (int i = 0; i < rest.count; i++)
        LIST_PUSH(arena, command, rest.at[i]);
    return command;
}

Status toolchain_find(Arena *arena, Diagnostic *diagnostic, const char *name, const Target *target,
                      Toolchain *toolchain) {
    const Target here = {.architecture = THIS_ARCHITECTURE, .system = THIS_SYSTEM};
    target = target ? target : &here;
    if (!name && target->system == THIS_SYSTEM)
        name = environment_get("TENON_CC");
    name = name && *name ? name : NULL;
    const char *path = name ? toolchain_find_program(arena, name) : find_usual(arena, target);
    if (!path)
        return refuse_missing(diagnostic, name, target);
    *toolchain = (Toolchain){.arena = arena,
                             .path = path,
                             .identity = identify(arena, path),
                             .system = target->system,
                             .is_zig = !strcmp(path_name(path), "zig" PROGRAM_SUFFIX)};
    if (target->system == THIS_SYSTEM)
        toolchain->extra_flags = split_words(arena, environment_get("TENON_CFLAGS"));
    toolchain->start = start_command(toolchain, target);
    return STATUS_OK;
}
