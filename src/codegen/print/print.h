/* Prints a function of the loop IR as C, or for a GPU as what CUDA C and OpenCL C have in common. */
#ifndef TENON_CODEGEN_PRINT_PRINT_H
#define TENON_CODEGEN_PRINT_PRINT_H

#include "codegen/print/printer.h"
#include "codegen/print/types.h"

/* All of the result lives in `arena`. */
PrintedFunction print_function(Arena *arena, const Function *function);

#endif
