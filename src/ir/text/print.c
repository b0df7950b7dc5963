/* Prints a graph as IR text. */
#include "ir/attribute.h"
#include "ir/text/element_text.h"
#include "ir/text/lexer.h"
#include "ir/text/text.h"

#include <inttypes.h>

enum { MAX_BRIEF_ELEMENTS = 16, MAX_DECIMAL_ELEMENTS = 256, INDENT = 2 };

typedef struct Printer {
    Text *text;
    PrintDetail detail;
    Map labels;                    /* of values and symbols, by address */
    Map input_names, symbol_names; /* the labels that are taken */
    int value_count, renamed_symbols;
    int depth;
} Printer;

static void put(Printer *printer, const char *string) {
    text_put(printer->text, string);
}

static void put_separator(Printer *printer, int64_t position) {
    put(printer, position ? ", " : "");
}

static void put_name(Printer *printer, const char *name) {
    if (text_is_word(name))
        put(printer, name);
    else
        text_quote(printer->text, name);
}

static void start_line(Printer *printer) {
    text_format(printer->text, "%*s", printer->depth * INDENT, "");
}

/* A symbol is labelled with its name, if that is a plain word and is not taken. */
static const char *symbol_label(Printer *printer, Sym symbol) {
    const char *label = map_get_pointer(&printer->labels, symbol);
    if (label)
        return label;
    const char *stem = text_is_word(symbol->name) ? symbol->name : "s";
    for (label = stem; map_get_string(&printer->symbol_names, label);)
        label = arena_format(printer->text->arena, "%s.%d", stem, ++printer->renamed_symbols);
    map_put_string(&printer->symbol_names, label, label);
    map_put_pointer(&printer->labels, symbol, label);
    return label;
}

static void put_symbol(void *printer, Text *text, Sym symbol) {
    text_put(text, symbol_label(printer, symbol));
}

static void put_syms(Printer *printer, const Sym *syms, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        put_separator(printer, i);
        sym_print(printer->text, syms[i], &(SymStyle){.put_symbol = put_symbol, .user = printer});
    }
}

static void put_sym_list(Printer *printer, const Sym *syms, int64_t count) {
    put(printer, "[");
    put_syms(printer, syms, count);
    put(printer, "]");
}

/* So is an input. Other values are numbered. */
static const char *value_label(Printer *printer, const Value *value) {
    const char *label = map_get_pointer(&printer->labels, value);
    if (label)
        return label;
    if (value->name && text_is_word(value->name) && !map_get_string(&printer->input_names, value->name)) {
        label = value->name;
        map_put_string(&printer->input_names, label, label);
    } else {
        label = arena_format(printer->text->arena, "%d", printer->value_count++);
    }
    map_put_pointer(&printer->labels, value, label);
    return label;
}

static void put_values(Printer *printer, Value *const *values, int count) {
    for (int i = 0; i < count; i++)
        text_format(printer->text, "%s%%%s", i ? ", " : "", value_label(printer, values[i]));
}

static void put_type(Printer *printer, const Value *value) {
    put(printer, ": ");
    type_print(printer->text, value->kind, value->dtype, &value->shape,
               &(SymStyle){.put_symbol = put_symbol, .user = printer});
}

static void put_hex(Printer *printer, const uint8_t *bytes, int64_t count) {
    put(printer, "hex\"");
    for (int64_t i = 0; i < count; i++) {
        static const char digits[] = "0123456789abcdef";
        text_append(printer->text, (char[]){digits[bytes[i] >> 4], digits[bytes[i] & 15]}, 2);
    }
    put(printer, "\"");
}

static void put_data(Printer *printer, const Value *value, const void *data) {
    int64_t count = shape_static_count(&value->shape);
    if (printer->detail == PRINT_BRIEF && count > MAX_BRIEF_ELEMENTS) {
        put(printer, "elided");
    } else if (count > MAX_DECIMAL_ELEMENTS) {
        put_hex(printer, data, dtype_bytes(value->dtype, count));
    } else {
        put(printer, count == 1 ? "" : "[");
        for (int64_t i = 0; i < count; i++) {
            put_separator(printer, i);
            element_print(printer->text, value->dtype, data, i);
        }
        put(printer, count == 1 ? "" : "]");
    }
}

static void put_ints(Printer *printer, const int64_t *ints, int count) {
    put(printer, "[");
    for (int i = 0; i < count; i++)
        text_format(printer->text, "%s%" PRId64, i ? ", " : "", ints[i]);
    put(printer, "]");
}

static void put_attribute(Printer *printer, const Node *node, const AttributeDef *def) {
    const void *field = attribute_field(node, def);
    int64_t sym_count;
    const Sym *syms = attribute_syms(node, def, &sym_count);
    text_format(printer->text, " %s=", def->name);
    switch (def->kind) {
    case ATTRIBUTE_INT:
        text_format(printer->text, "%" PRId64, *(const int64_t *)field);
        break;
    case ATTRIBUTE_BOOL:
        put(printer, *(const bool *)field ? "true" : "false");
        break;
    case ATTRIBUTE_ENUM:
        put(printer, def->choices[*(const int *)field]);
        break;
    case ATTRIBUTE_DTYPE:
        put(printer, dtype_name(*(const DType *)field));
        break;
    case ATTRIBUTE_INTS:
        put_ints(printer, ((const Ints *)field)->at, ((const Ints *)field)->count);
        break;
    case ATTRIBUTE_SYM:
        put_syms(printer, syms, sym_count);
        break;
    case ATTRIBUTE_SHAPE:
    case ATTRIBUTE_SYMS:
        put_sym_list(printer, syms, sym_count);
        break;
    case ATTRIBUTE_TEXT:
        put_name(printer, *(const char *const *)field);
        break;
    case ATTRIBUTE_DATA:
        put_data(printer, node->results[0], *(const void *const *)field);
        break;
    }
}

static void put_location(Printer *printer, const Location *location) {
    for (const Location *place = location; place; place = place->also) {
        put(printer, place == location ? " @ " : ", ");
        put_name(printer, place->op);
        put(printer, " ");
        put_name(printer, place->layer);
    }
}

static void put_definitions(Printer *printer, Value *const *values, int count) {
    for (int i = 0; i < count; i++) {
        put_separator(printer, i);
        put_values(printer, &values[i], 1);
        put_type(printer, values[i]);
    }
}

static void put_binds(Printer *printer, SymSet binds) {
    if (binds.count) {
        put(printer, " binds ");
        put_sym_list(printer, binds.at, binds.count);
    }
}

static void print_iteration(Printer *printer, const Region *body) {
    start_line(printer);
    text_format(printer->text, "each %s below ", symbol_label(printer, body->counter));
    put_syms(printer, &body->trips, 1);
    put_binds(printer, body->binds);
    put(printer, body->parameters.count ? " with " : "");
    put_definitions(printer, body->parameters.at, body->parameters.count);
    put(printer, "\n");
}

static void print_node(Printer *printer, const Node *node);

static void print_region(Printer *printer, const Region *region) {
    put(printer, " {\n");
    printer->depth++;
    if (region->counter)
        print_iteration(printer, region);
    FOR_EACH_NODE (node, region)
        print_node(printer, node);
    start_line(printer);
    put(printer, region->results.count ? "yield " : "yield");
    put_values(printer, region->results.at, region->results.count);
    put(printer, "\n");
    printer->depth--;
    start_line(printer);
    put(printer, "}");
}

static void print_node(Printer *printer, const Node *node) {
    start_line(printer);
    put_definitions(printer, node->results, node->result_count);
    text_format(printer->text, "%s%s%s", node->result_count ? " = " : "", node->fused ? "fused " : "", node->op->name);
    if (node->operand_count) {
        put(printer, "(");
        put_values(printer, node->operands, node->operand_count);
        put(printer, ")");
    }
    FOR_EACH_ATTRIBUTE (def, node->op)
        if (!attribute_restates_type(def) && !attribute_is_unset(node, def))
            put_attribute(printer, node, def);
    put_binds(printer, node->binds);
    put_location(printer, node->location);
    for (int i = 0; i < node->region_count; i++)
        print_region(printer, node->regions[i]);
    put(printer, "\n");
}

/* Follows a label with the name that it stands for, if they differ. */
static void put_true_name(Printer *printer, const char *label, const char *name) {
    if (strcmp(label, name) != 0) {
        put(printer, " ");
        text_quote(printer->text, name);
    }
}

static void declare_symbols(Printer *printer, SymSet symbols) {
    for (int i = 0; i < symbols.count; i++) {
        Sym symbol = symbols.at[i];
        if (map_get_pointer(&printer->labels, symbol))
            continue;
        const char *label = symbol_label(printer, symbol);
        text_format(printer->text, "symbol %s", label);
        put_true_name(printer, label, symbol->name);
        put(printer, " in ");
        put_ints(printer, (int64_t[]){symbol->low, symbol->high}, 2);
        put(printer, "\n");
    }
}

static void declare_bound_symbols(Printer *printer, const Region *region) {
    FOR_EACH_NODE (node, region) {
        for (int i = 0; i < node->region_count; i++)
            declare_bound_symbols(printer, node->regions[i]);
        declare_symbols(printer, node->binds);
    }
}

static void print_input(Printer *printer, const Value *input) {
    const char *label = value_label(printer, input);
    text_format(printer->text, "input %%%s", label);
    put_true_name(printer, label, input->name ? input->name : label);
    put_type(printer, input);
    put(printer, "\n");
}

static void print_state(Printer *printer, const Graph *graph, int number) {
    const Value *parameter = graph->body->parameters.at[graph_input_count(graph) + number];
    text_format(printer->text, "state %%%s", value_label(printer, parameter));
    text_format(printer->text, " = %%%s",
                value_label(printer, graph->body->results.at[graph_output_count(graph) + number]));
    if (graph->states.at[number]) {
        put(printer, " initial=");
        put_data(printer, parameter, graph->states.at[number]);
    }
    put(printer, "\n");
}

void graph_print(Text *text, const Graph *graph, PrintDetail detail) {
    Map empty = {.arena = text->arena};
    Printer printer = {.text = text, .detail = detail, .labels = empty, .input_names = empty, .symbol_names = empty};
    const Region *body = graph->body;
    text_format(text, "%s %d\n", IR_TEXT_MAGIC, IR_TEXT_VERSION);
    for (int i = 0; i < body->parameters.count; i++)
        for (int axis = 0; axis < body->parameters.at[i]->shape.rank; axis++)
            declare_symbols(&printer, body->parameters.at[i]->shape.dims[axis]->symbols);
    declare_bound_symbols(&printer, body);
    for (int i = 0; i < body->parameters.count; i++)
        print_input(&printer, body->parameters.at[i]);
    FOR_EACH_NODE (node, body)
        print_node(&printer, node);
    for (int i = 0; i < graph_output_count(graph); i++) {
        put(&printer, "output ");
        put_name(&printer, graph->output_names.at[i]);
        text_format(text, " = %%%s\n", value_label(&printer, body->results.at[i]));
    }
    for (int i = 0; i < graph->states.count; i++)
        print_state(&printer, graph, i);
}
