/* Looks operators up in the table, and reports those that it lacks. */
#include "import/mxnet/operators.h"

#include "import/missing.h"

#include <string.h>

#define X(family) &mxnet_##family,
static const MxnetFamily *const families[] = {MXNET_FAMILIES(X)};
#undef X

static const char *next_word(const char *words) {
    words += strcspn(words, " ");
    return words + strspn(words, " ");
}

bool mxnet_lists(const char *words, const char *word) {
    for (size_t length = strlen(word); words && *words; words = next_word(words))
        if (strcspn(words, " ") == length && !memcmp(words, word, length))
            return true;
    return false;
}

static Map index_rows(Arena *arena) {
    Map rows = {.arena = arena};
    for (int i = 0; i < COUNT_OF(families); i++)
        for (const MxnetOperator *row = families[i]->rows; row < families[i]->rows + families[i]->count; row++)
            for (const char *name = row->names; *name; name = next_word(name))
                map_put(&rows, name, strcspn(name, " "), row);
    return rows;
}

static bool is_missing(const MxnetNode *node) {
    return node->is_needed && node->op && !node->row;
}

/* Every operator that was written in Python is a node "Custom". */
static const char *missing_name(Arena *arena, const MxnetNode *node) {
    const MxnetAttribute *kind = mxnet_node_attribute(node, "op_type");
    return kind ? arena_format(arena, "%s '%s'", node->op, kind->text) : node->op;
}

static Status report_missing(Context *context, const MxnetSymbol *symbol, const MxnetNode *first) {
    Arena *arena = context->arena;
    MissingOperators missing = {.by_name.arena = arena};
    for (int i = 0; i < symbol->nodes.count; i++)
        if (is_missing(symbol->nodes.at[i]))
            missing_add(&missing, missing_name(arena, symbol->nodes.at[i]), symbol->nodes.at[i]);
    Builder builder = builder_create(context, NULL);
    builder.location = location_create(arena, first->name, first->op);
    return missing_report(&builder, &missing,
                          "save the layers before it, which symbol.get_internals() gives, or export the model to "
                          "ONNX with mx.onnx.export_model");
}

Status mxnet_bind_operators(Context *context, MxnetSymbol *symbol) {
    Map rows = index_rows(context->arena);
    for (int i = 0; i < symbol->heads.count; i++)
        symbol->heads.at[i].node->is_needed = true;
    const MxnetNode *first_missing = NULL;
    for (int i = symbol->nodes.count - 1; i >= 0; i--) {
        MxnetNode *node = symbol->nodes.at[i];
        if (!node->is_needed || !node->op)
            continue;
        node->row = map_get_string(&rows, node->op);
        if (!node->row)
            first_missing = node;
        else if (node->row->flags & MXNET_LABELLED && node->inputs.count > 1)
            node->inputs.count = 1;
        for (int j = 0; j < node->inputs.count; j++)
            node->inputs.at[j].node->is_needed = true;
    }
    return first_missing ? report_missing(context, symbol, first_missing) : STATUS_OK;
}
