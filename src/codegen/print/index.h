/* Prints indices and addresses. They have 64 bits, but 32 on a GPU wherever their ranges allow. */
#ifndef TENON_CODEGEN_PRINT_INDEX_H
#define TENON_CODEGEN_PRINT_INDEX_H

#include "codegen/print/printer.h"

/* The C type of a variable that holds `symbol`. */
const char *printer_index_type(const Printer *printer, Sym symbol);
void printer_put_sym(Printer *printer, Sym value);
void printer_put_buffer(Printer *printer, const Buffer *buffer);
/* The pointer to what `load` would read. */
void printer_put_address(Printer *printer, Expr load);

#endif
