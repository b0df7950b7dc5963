/* Names in printed code. One that is used before it is declared is an argument of the launch. */
#include "codegen/print/printer.h"

const char *printer_declare(Printer *printer, const void *thing, const char *stem) {
    const char *name = arena_format(printer->arena, "%s%d", stem, printer->name_count++);
    map_put_pointer(&printer->names, thing, name);
    return name;
}

static void put_symbol(void *user, Text *text, Sym symbol) {
    Printer *printer = user;
    if (!map_get_pointer(&printer->names, symbol)) {
        map_put_pointer(&printer->sizes, symbol, printer_declare(printer, symbol, "size"));
        LIST_PUSH(printer->arena, printer->printed.sizes, symbol);
    }
    text_put(text, map_get_pointer(&printer->names, symbol));
}

/* The host computes what is the same throughout a launch. Layers that differ only in such sizes then share code. */
static bool is_launch_size(void *user, Sym atom) {
    const Printer *printer = user;
    for (int i = 0; i < atom->symbols.count; i++)
        if (map_get_pointer(&printer->names, atom->symbols.at[i]) &&
            !map_get_pointer(&printer->sizes, atom->symbols.at[i]))
            return false;
    return true;
}

SymStyle printer_sym_style(Printer *printer) {
    return (SymStyle){"tn_", put_symbol, printer, "natural_", is_launch_size};
}
