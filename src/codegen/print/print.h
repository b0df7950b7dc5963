/* Prints a function of the loop IR as C, or for a GPU as what CUDA C and OpenCL C have in common. */
#ifndef TENON_CODEGEN_PRINT_PRINT_H
#define TENON_CODEGEN_PRINT_PRINT_H

#include "loop/function.h"

/* Names in the text follow the order of first use, so functions that do the same work have the same text. */
typedef struct PrintedFunction {
    const char *text; /* its body, in braces; TN_TASK(name) goes before it */
    /* What the launch must supply, in order. Failure number n is failures.at[n - 1]. */
    LIST(const Buffer *) buffers;
    LIST(Sym) sizes;
    LIST(const Failure *) failures;
    int threads; /* in a block, on a GPU */
    bool uses_float64;
} PrintedFunction;

/* All of the result lives in `arena`. */
PrintedFunction print_function(Arena *arena, const Function *function);
/* The C type of an element in memory. */
const char *print_storage_type(DType dtype);

#endif
