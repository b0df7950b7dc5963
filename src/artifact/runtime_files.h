/* The runtime's own source, which the compiler carries for emitted C and for WebAssembly. */
#ifndef TENON_ARTIFACT_RUNTIME_FILES_H
#define TENON_ARTIFACT_RUNTIME_FILES_H

#include "base/text.h"
#include "codegen/program.h"

typedef struct RuntimeFile {
    const char *path; /* as it is included, such as "runtime/abi.h" */
    const char *text;
} RuntimeFile;

/* Moves to the next file, or from a zeroed one to the first. Returns false after the last. */
bool runtime_file_next(RuntimeFile *file);
bool runtime_file_is_source(const RuntimeFile *file);
/* The systems that have threads and a heap share one set of files, which builds on any of them. */
bool runtime_file_suits(const RuntimeFile *file, System system);
/* The preprocessor's test for the systems that a source is for, or NULL if it is for all of its set. */
const char *runtime_file_condition(const RuntimeFile *file);

/* `source`, with the text of each of the runtime's headers in place of the first line that includes it. */
const char *runtime_inline_includes(Arena *arena, const char *source);
/* Defines `routines`, the RoutineRows of those that the program asks the runtime for. */
void runtime_put_routines(Text *text, const Program *program);

#endif
