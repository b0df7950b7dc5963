/* What is printed differently for a GPU. One text serves CUDA and OpenCL, whose preludes define its macros. */
#ifndef TENON_CODEGEN_PRINT_GPU_H
#define TENON_CODEGEN_PRINT_GPU_H

#include "codegen/print/printer.h"

/* Returns false for a statement that is written as on the CPU. */
bool gpu_put_statement(Printer *printer, const Statement *statement);
/* The parameters, and the body up to its first statement. */
void gpu_put_opening(Text *text, Printer *printer);

#endif
