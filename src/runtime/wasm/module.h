/* What a WebAssembly module exports for loader.mjs, beside the functions of tenon/runtime.h. */
#ifndef TENON_RUNTIME_WASM_MODULE_H
#define TENON_RUNTIME_WASM_MODULE_H

#include "runtime/routines/routine.h"

/* Generated for each model. */
typedef struct WasmProgram {
    AbiEntry entry;
    const AbiPacking *packings; /* or NULL */
    const RoutineRow *routines;
} WasmProgram;

extern const WasmProgram tenon_wasm_program;

/* The loader's buffer number `slot`, which grows to `bytes` and then loses its contents. NULL if memory has run out. */
void *tenon_wasm_reserve(int slot, int64_t bytes);
/* As tenon_model_load, from the two parts of the file's custom section. The model borrows both. */
tenon_status tenon_wasm_open(const char *header, size_t header_bytes, const char *weights, size_t weight_bytes,
                             tenon_model **opened, tenon_error **error);

#endif
