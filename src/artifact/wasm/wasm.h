/* What an artifact for WebAssembly needs beyond a library's: the runtime inside it, and JavaScript beside it. */
#ifndef TENON_ARTIFACT_WASM_WASM_H
#define TENON_ARTIFACT_WASM_WASM_H

#include "codegen/program.h"

/* Fails, naming a layer, if the program needs more memory than a module has, or types that JavaScript is not given. */
MUST_CHECK Status wasm_check_program(Context *context, const Program *program);
/* A copy of the program, whose units include the parts of the runtime that it needs. */
const Program *wasm_add_runtime(Arena *arena, const Program *program);
/* The loader and its types go beside the module at `path`. The check fails if they would replace another's files. */
MUST_CHECK Status wasm_check_loader(Context *context, const Program *program, const char *path);
MUST_CHECK Status wasm_write_loader(Context *context, const Program *program, const char *path);

#endif
