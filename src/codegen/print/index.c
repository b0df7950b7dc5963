/* Prints indices and addresses. */
#include "codegen/print/index.h"

#include "base/integer.h"

#include <math.h>

static int64_t magnitude(Sym value) {
    return value->low <= INT32_MIN || value->high > INT32_MAX ? INT64_C(1) << 31 : int_max(-value->low, value->high);
}

/* Whether every step of computing `value` stays within 32 bits, in whatever order its terms are added. */
static bool is_small(Sym value) {
    if (!value)
        return true;
    double bound = value->kind == SYM_SUM ? fabs((double)value->value) : (double)magnitude(value);
    for (int i = 0; i < value->term_count; i++) {
        if (!is_small(value->terms[i].factor))
            return false;
        bound += fabs((double)value->terms[i].coefficient) * (double)int_max(magnitude(value->terms[i].factor), 1);
    }
    return bound <= INT32_MAX && is_small(value->left) && is_small(value->right);
}

const char *printer_index_type(const Printer *printer, Sym symbol) {
    return printer->narrows && is_small(symbol) ? "int32_t" : "int64_t";
}

/* In a 64-bit expression, each small atom is computed in 32 bits and then widened. */
static bool is_operand(void *user, Sym atom) {
    return is_small(atom) || printer_sym_style(user).has_name(user, atom);
}

static void put_operand(void *user, Text *text, Sym atom) {
    if (!is_small(atom)) {
        printer_sym_style(user).put_symbol(user, text, atom);
        return;
    }
    text_put(text, "(int64_t)");
    printer_put_sym(user, atom);
}

void printer_put_sym(Printer *printer, Sym value) {
    SymStyle style = printer_sym_style(printer);
    if (printer->narrows && is_small(value)) {
        style.prefix = "tn_small_";
    } else if (printer->narrows) {
        style.has_name = is_operand;
        style.put_symbol = put_operand;
    }
    sym_print(&printer->text, value, &style);
}

void printer_put_buffer(Printer *printer, const Buffer *buffer) {
    if (!map_get_pointer(&printer->names, buffer)) {
        printer_declare(printer, buffer, "tensor");
        LIST_PUSH(printer->arena, printer->printed.buffers, buffer);
    }
    text_put(&printer->text, map_get_pointer(&printer->names, buffer));
}

void printer_put_address(Printer *printer, Expr load) {
    printer_put_buffer(printer, load->buffer);
    if (sym_is(load->sym, 0))
        return;
    text_put(&printer->text, " + (");
    printer_put_sym(printer, load->sym);
    text_put(&printer->text, ")");
}
