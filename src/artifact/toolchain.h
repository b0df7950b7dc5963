/* The C compiler: finding it, and the commands that compile and link generated code. */
#ifndef TENON_ARTIFACT_TOOLCHAIN_H
#define TENON_ARTIFACT_TOOLCHAIN_H

#include "base/sha256.h"
#include "codegen/program.h"

typedef LIST(const char *) Command;

typedef struct Toolchain {
    Arena *arena;
    const char *path;
    const char *identity; /* changes when the compiler does */
    Command start;        /* of each command: the path and, for a compiler that has many targets, the target */
    Command extra_flags;  /* from $TENON_CFLAGS, which like $TENON_CC is for this system's targets */
    System system;
    bool is_zig;
    bool skips_mingw; /* links with Windows's own C library alone: see toolchain_fit */
} Toolchain;

/* The path of a program on $PATH, or NULL. */
const char *toolchain_find_program(Arena *arena, const char *name);
/* `name` is a path or a program on $PATH, or NULL for the one that docs/reference/targets.md describes. With no
 * `target`, it is for this machine. */
MUST_CHECK Status toolchain_find(Arena *arena, Diagnostic *diagnostic, const char *name, const Target *target,
                                 Toolchain *toolchain);
/* zig takes minutes to build MinGW's libraries the first time, and only custom operators and carried routines need
 * them. Gives the program, with the entry point that a DLL then needs. */
const Program *toolchain_fit(Toolchain *toolchain, const Program *program);
/* Each command lacks only "-o OUTPUT". This one reads C from standard input, so no file name reaches the object. With
 * no target, it compiles host code. */
Command toolchain_compile_command(const Toolchain *toolchain, const Target *target);
Command toolchain_link_command(const Toolchain *toolchain, const char *const *objects, int count);
/* Starts a cache key with the compiler's identity and a command. */
Sha256 toolchain_hash(const Toolchain *toolchain, const Command *command);

#endif
