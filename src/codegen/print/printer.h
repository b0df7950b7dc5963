/* The state of the printer, for the files that share its work. */
#ifndef TENON_CODEGEN_PRINT_PRINTER_H
#define TENON_CODEGEN_PRINT_PRINTER_H

#include "codegen/print/print.h"

typedef struct Printer {
    Arena *arena;
    Text text;
    int indent;
    Map names; /* of symbols, variables and buffers */
    Map sizes; /* the Syms that the launch supplies */
    int name_count;
    PrintedFunction printed;
    bool is_gpu;
    Map written; /* the buffers that are stored to */
    Text shared; /* the declarations of shared memory, which go first */
} Printer;

const char *printer_declare(Printer *printer, const void *thing, const char *stem);
/* The pointer to what `load` would read. */
void printer_put_address(Printer *printer, Expr load);
/* How a Sym is written if all its arithmetic is in 64 bits. */
SymStyle printer_sym_style(Printer *printer);

/* What differs on a GPU. One text serves CUDA and OpenCL, whose preludes define its macros. */
void gpu_put_sym(Printer *printer, Sym value);
const char *gpu_index_type(Sym symbol);
/* Returns false for a statement that is written as on the CPU. */
bool gpu_put_statement(Printer *printer, const Statement *statement);
/* The parameters, and the body up to its first statement. */
void gpu_put_opening(Text *text, const Printer *printer);

#endif
