/* The units of a GPU artifact, beside its host program. */
#ifndef TENON_CODEGEN_GPU_UNITS_H
#define TENON_CODEGEN_GPU_UNITS_H

#include "codegen/program.h"
#include "codegen/tasks.h"

#define PROGRAM_DEVICE_TABLE "tenon_device_table" /* an AbiDevice */

/* Adds the kernels as the program's modules, and the code that drives the device as its units. */
void gpu_units_create(Program *program, const Tasks *tasks);
/* Adds a unit that has the declarations of the device code before `source`. */
void gpu_units_add(Arena *arena, Program *program, const char *source);

#endif
