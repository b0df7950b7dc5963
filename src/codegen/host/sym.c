/* Writes symbolic integers in the host program. */
#include "codegen/host/sym.h"

/* A product of sums repeats each atom in many of its terms. Beyond this weight, each is computed once. */
enum { MAX_PLAIN_WEIGHT = 64 };

typedef struct SymWriter {
    Host *host;
    Text text;
    Map locals; /* atom -> its name */
    int local_count;
} SymWriter;

static bool has_name(void *user, Sym atom) {
    return map_get_pointer(&((SymWriter *)user)->locals, atom);
}

static void put_name(void *user, Text *text, Sym atom) {
    SymWriter *writer = user;
    Host *host = writer->host;
    if (atom->kind == SYM_SYMBOL && !map_get_pointer(&host->symbols, atom))
        map_put_pointer(&host->symbols, atom, arena_format(host->arena, "f->sizes[%d]", host->symbol_count++));
    text_put(text, map_get_pointer(atom->kind == SYM_SYMBOL ? &host->symbols : &writer->locals, atom));
}

static void put_sym(SymWriter *writer, Sym value) {
    sym_print(&writer->text, value,
              &(SymStyle){.prefix = "tn_", .put_symbol = put_name, .user = writer, .has_name = has_name});
}

static void define_atoms(SymWriter *writer, Sym value) {
    if (!value || has_name(writer, value))
        return;
    define_atoms(writer, value->left);
    define_atoms(writer, value->right);
    for (int i = 0; i < value->term_count; i++)
        define_atoms(writer, value->terms[i].factor);
    if (value->kind <= SYM_SYMBOL)
        return;
    const char *name = arena_format(writer->host->arena, "atom%d", writer->local_count++);
    text_format(&writer->text, "int64_t %s = ", name);
    put_sym(writer, value);
    text_put(&writer->text, "; ");
    map_put_pointer(&writer->locals, value, name);
}

const char *host_sym(Host *host, Sym value) {
    SymWriter writer = {.host = host, .text.arena = host->arena, .locals.arena = host->arena};
    bool is_heavy = value->weight > MAX_PLAIN_WEIGHT;
    if (is_heavy) {
        text_put(&writer.text, "__extension__({ ");
        define_atoms(&writer, value);
    }
    put_sym(&writer, value);
    text_put(&writer.text, is_heavy ? "; })" : "");
    return text_string(&writer.text);
}
