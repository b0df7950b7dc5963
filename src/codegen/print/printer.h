/* The state of the printer, and the names that it gives. */
#ifndef TENON_CODEGEN_PRINT_PRINTER_H
#define TENON_CODEGEN_PRINT_PRINTER_H

#include "loop/function.h"

/* What a GPU's kernel asks of the device. */
typedef struct KernelNeeds {
    int threads, residents; /* as its Function has them */
    int shared_bytes;
    int buffers, sizes; /* among its parameters */
} KernelNeeds;

/* Names in the text follow the order of first use, so functions that do the same work have the same text. */
typedef struct PrintedFunction {
    const char *text; /* its body, in braces; TN_TASK(name) goes before it */
    /* What the launch must supply, in order. Failure number n is failures.at[n - 1]. */
    LIST(const Buffer *) buffers;
    LIST(Sym) sizes;
    LIST(const Failure *) failures;
    KernelNeeds needs;
    bool needs_float64; /* of the device, for a function that is not emulated */
} PrintedFunction;

typedef struct Printer {
    Arena *arena;
    Text text;
    int indent;
    Map names; /* of symbols, variables and buffers */
    Map sizes; /* the Syms that the launch supplies */
    int name_count;
    PrintedFunction printed;
    bool is_gpu;
    bool narrows; /* computes an index in 32 bits wherever it fits */
    Map written;  /* the buffers that are stored to */
    Text shared;  /* the declarations of shared memory, which go first */
} Printer;

const char *printer_declare(Printer *printer, const void *thing, const char *stem);
/* How a Sym is written if all its arithmetic is in 64 bits. */
SymStyle printer_sym_style(Printer *printer);

#endif
