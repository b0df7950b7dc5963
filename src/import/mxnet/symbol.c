/* Reads the JSON of a graph. */
#include "import/mxnet/symbol.h"

#include "import/json.h"

#include <limits.h>
#include <string.h>

enum { VERSION_UNSTATED = 800, VERSION_WITH_STATISTICS = 900 };

typedef struct Reader {
    Context *context;
    const char *name;
    MxnetSymbol *symbol;
    LIST(MxnetNode *) numbered; /* as the file counts them */
} Reader;

static Status damaged(const Reader *reader, const char *where, const char *problem) {
    diagnose(&reader->context->diagnostic, "invalid-model", "'%s' is not a sound MXNet graph: %s %s", reader->name,
             where, problem);
    return diagnose_help(&reader->context->diagnostic, "download or export it again");
}

const MxnetAttribute *mxnet_node_attribute(const MxnetNode *node, const char *name) {
    for (int i = 0; i < node->attributes.count; i++)
        if (!strcmp(node->attributes.at[i].name, name))
            return &node->attributes.at[i];
    return NULL;
}

/* Annotations appear bare, between double underscores, or after an argument's name, as in weight_lr_mult. */
static bool is_annotation(const char *name) {
    static const char *const endings[] = {"__", "ctx_group", "lr_mult", "wd_mult", "force_mirroring", "mirror_stage"};
    size_t length = strlen(name);
    for (int i = 0; i < COUNT_OF(endings); i++)
        if (length >= strlen(endings[i]) && !strcmp(name + length - strlen(endings[i]), endings[i]))
            return true;
    return false;
}

/* MXNet's releases have used three keys for the attributes. Where "param" is present, "attr" holds the user's
 * annotations. */
static Status read_attributes(const Reader *reader, const char *where, const json_t *source, MxnetNode *node) {
    static const char *const spellings[] = {"param", "attrs", "attr"};
    for (int i = 0; i < COUNT_OF(spellings); i++) {
        const json_t *attributes = json_object_get(source, spellings[i]);
        if (attributes && !json_is_object(attributes))
            return damaged(reader, where, "has attributes that are not an object");
        bool are_notes = i > 0 && json_object_get(source, "param");
        for (size_t j = 0; j < json_object_size(attributes); j++) {
            const json_t *value = json_object_at(attributes, j);
            const char *name = json_key(value);
            if (!json_is_string(value))
                return damaged(reader, where, "has an attribute that is not a string");
            LIST_PUSH(reader->context->arena, node->attributes,
                      (MxnetAttribute){name, json_string_value(value), are_notes || is_annotation(name)});
        }
    }
    return STATUS_OK;
}

static Status read_entries(const Reader *reader, const char *where, const json_t *list, MxnetEntries *entries) {
    if (!json_is_array(list))
        return damaged(reader, where, "is missing");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *node = json_array_get(json_array_get(list, i), 0);
        const json_t *output = json_array_get(json_array_get(list, i), 1);
        int64_t number = json_integer_value(node), index = json_integer_value(output);
        if (!json_is_integer(node) || !json_is_integer(output) || index < 0 || index > INT_MAX)
            return damaged(reader, where, "has an entry that is not [node, output]");
        if (number < 0 || number >= reader->numbered.count)
            return damaged(reader, where, "refers to a node that does not come before it");
        LIST_PUSH(reader->context->arena, *entries, (MxnetEntry){reader->numbered.at[number], (int)index});
    }
    return STATUS_OK;
}

/* Returns the node, or the earlier variable that it repeats. */
static MxnetNode *add_node(Reader *reader, const MxnetNode *node) {
    Arena *arena = reader->context->arena;
    MxnetNode *added = node->op ? NULL : map_get_string(&reader->symbol->variables, node->name);
    if (added)
        return added;
    added = arena_copy(arena, node, sizeof *node);
    LIST_PUSH(arena, reader->symbol->nodes, added);
    if (!node->op)
        map_put_string(&reader->symbol->variables, node->name, added);
    return added;
}

/* Old graphs leave out what training does not differentiate. */
static void add_statistics(Reader *reader, MxnetNode *node) {
    static const char *const names[] = {"moving_mean", "moving_var"};
    Arena *arena = reader->context->arena;
    if (!node->op || !strstr(node->op, "BatchNorm") || node->inputs.count != 3)
        return;
    for (int i = 0; i < COUNT_OF(names); i++) {
        MxnetNode variable = {.name = arena_format(arena, "%s_%s", node->name, names[i])};
        LIST_PUSH(arena, node->inputs, (MxnetEntry){add_node(reader, &variable), 0});
    }
}

static Status read_node(Reader *reader, const json_t *source) {
    Arena *arena = reader->context->arena;
    MxnetNode node = {.op = json_string_value(json_object_get(source, "op")),
                      .name = json_string_value(json_object_get(source, "name"))};
    const char *where = arena_format(arena, "node %d", reader->numbered.count);
    if (!node.op || !node.name)
        return damaged(reader, where, "lacks an operator or a name");
    if (!strcmp(node.op, "tvm_op")) {
        diagnose(&reader->context->diagnostic, "not-a-source-model",
                 "'%s' is a graph for TVM's executor, which only lists calls into a compiled library", reader->name);
        return diagnose_help(&reader->context->diagnostic, "give the model that it was built from");
    }
    TRY(read_attributes(reader, where, source, &node));
    if (!strcmp(node.op, "null"))
        node.op = NULL;
    else
        TRY(read_entries(reader, arena_format(arena, "the list of inputs of %s", where),
                         json_object_get(source, "inputs"), &node.inputs));
    if (reader->symbol->version < VERSION_WITH_STATISTICS)
        add_statistics(reader, &node);
    LIST_PUSH(arena, reader->numbered, add_node(reader, &node));
    return STATUS_OK;
}

Status mxnet_read_symbol(Context *context, Span file, const char *name, MxnetSymbol *symbol) {
    json_t *root;
    TRY(import_json(context, file, name, &root));
    const json_t *version = json_array_get(json_object_get(json_object_get(root, "attrs"), "mxnet_version"), 1);
    *symbol = (MxnetSymbol){.version = json_is_integer(version) ? json_integer_value(version) : VERSION_UNSTATED};
    symbol->variables.arena = context->arena;
    Reader reader = {.context = context, .name = name, .symbol = symbol};
    const json_t *nodes = json_object_get(root, "nodes");
    if (!json_is_array(nodes))
        return damaged(&reader, "the list of nodes", "is missing");
    for (size_t i = 0; i < json_array_size(nodes); i++)
        TRY(read_node(&reader, json_array_get(nodes, i)));
    TRY(read_entries(&reader, "the list of heads", json_object_get(root, "heads"), &symbol->heads));
    return symbol->heads.count ? STATUS_OK : damaged(&reader, "the list of heads", "is empty");
}
