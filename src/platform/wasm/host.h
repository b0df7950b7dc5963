/* What the JavaScript loader gives a WebAssembly module, and what it calls in a worker. */
#ifndef TENON_PLATFORM_WASM_HOST_H
#define TENON_PLATFORM_WASM_HOST_H

#define HOST_IMPORT(name) __attribute__((import_module("env"), import_name(#name)))

HOST_IMPORT(now) double host_milliseconds(void);
/* Uniform in [0, 1). */
HOST_IMPORT(random) double host_random(void);
HOST_IMPORT(cores) int host_cores(void);
/* Has an idle worker move its stack pointer to `stack_end` and call tenon_wasm_thread. Returns 0 if there is none. */
HOST_IMPORT(spawn) int host_spawn(void *start, void *stack_end);

void tenon_wasm_thread(void *start);

#endif
