/* Hashes a kernel's description, in which values and symbols are numbered as they first appear. */
#include "schedule/fingerprint.h"

#include "ir/attribute.h"

#include <inttypes.h>

typedef struct Description {
    Text text;
    Map labels; /* of values and symbols */
} Description;

static void put_label(Description *description, const void *thing) {
    Map *labels = &description->labels;
    if (!map_get_pointer(labels, thing))
        map_put_pointer(labels, thing, arena_format(labels->arena, "%%%zu", labels->count));
    text_put(&description->text, map_get_pointer(labels, thing));
}

static void put_symbol(void *description, Text *text, Sym symbol) {
    (void)text;
    put_label(description, symbol);
}

static void put_syms(Description *description, const Sym *syms, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        text_put(&description->text, " ");
        sym_print(&description->text, syms[i],
                  &(SymStyle){.prefix = "", .put_symbol = put_symbol, .user = description});
    }
}

static void put_value(Description *description, const Value *value) {
    put_label(description, value);
    text_format(&description->text, " %d%s", (int)value->dtype, value->constant_depth ? " constant" : "");
    put_syms(description, value->shape.dims, value->shape.rank);
    text_put(&description->text, ",");
}

static void put_attribute(Description *description, const Node *node, const AttributeDef *def) {
    Text *text = &description->text;
    const void *field = attribute_field(node, def);
    int64_t sym_count;
    const Sym *syms = attribute_syms(node, def, &sym_count);
    text_format(text, " %s=", def->name);
    put_syms(description, syms, sym_count);
    if (def->kind == ATTRIBUTE_INT)
        text_format(text, "%" PRId64, *(const int64_t *)field);
    else if (def->kind == ATTRIBUTE_BOOL)
        text_format(text, "%d", *(const bool *)field);
    else if (def->kind == ATTRIBUTE_ENUM || def->kind == ATTRIBUTE_DTYPE)
        text_format(text, "%d", *(const int *)field);
    for (int i = 0; def->kind == ATTRIBUTE_INTS && i < ((const Ints *)field)->count; i++)
        text_format(text, " %" PRId64, ((const Ints *)field)->at[i]);
}

/* FNV-1a. The maps' own hash is free to change. */
static uint64_t stable_hash(const char *text) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t kernel_fingerprint(const Kernel *kernel) {
    Arena *scratch = arena_create_scratch(kernel->pool->arena);
    Description description = {{.arena = scratch}, {.arena = scratch}};
    for (int i = 0; i < kernel->nodes.count; i++) {
        const Node *node = kernel->nodes.at[i];
        put_value(&description, node->results[0]);
        text_put(&description.text, node->op->name);
        for (int j = 0; j < node->operand_count; j++)
            put_value(&description, node->operands[j]);
        FOR_EACH_ATTRIBUTE (def, node->op)
            if (!attribute_is_unset(node, def))
                put_attribute(&description, node, def);
        text_put(&description.text, "\n");
    }
    uint64_t hash = stable_hash(text_string(&description.text));
    arena_free(scratch);
    return hash;
}
