/* Compiling a program's units and linking them, in child processes, while the caller does other work. */
#ifndef TENON_ARTIFACT_COMPILATION_H
#define TENON_ARTIFACT_COMPILATION_H

#include "artifact/toolchain.h"
#include "base/file.h"
#include "codegen/program.h"

typedef struct Compilation Compilation;

/* Starts nothing yet. */
Compilation *compilation_create(Context *context, const Program *program, const Toolchain *toolchain);
/* Collects the jobs that have ended and starts others. With `wait`, it first waits briefly for one of them. */
MUST_CHECK Status compilation_advance(Compilation *compilation, bool wait);
/* How many jobs have ended, out of one for each unit and one for the link. */
int compilation_jobs_done(const Compilation *compilation);
/* The linked library, which lasts as long as the arena; NULL until all jobs have ended. */
const Span *compilation_library(const Compilation *compilation);
/* Stops running jobs and removes the temporary files. Freeing the arena does this too. */
void compilation_close(Compilation *compilation);

/* Such as "kernels_2.c". */
const char *unit_file_name(Arena *arena, const Program *program, int index);

#endif
