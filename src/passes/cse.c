/* Common subexpression elimination: a node with the op, operands and attributes of an earlier one is replaced by it. */
#include "ir/attribute.h"
#include "ir/verify.h"
#include "passes/pipeline.h"
#include "passes/rewrite.h"

/* Larger constants are compared by address, so that weights are not read. */
enum { MAX_COMPARED_BYTES = 256 };

typedef struct Sharing {
    Map nodes; /* by key */
    Text key;
} Sharing;

static void add_integer(Text *key, int64_t value) {
    text_append(key, (const char *)&value, sizeof value);
}

static void add_address(Text *key, const void *address) {
    add_integer(key, (int64_t)(intptr_t)address);
}

static void add_bytes(Text *key, const void *bytes, int64_t size) {
    add_integer(key, size);
    text_append(key, bytes, (size_t)size);
}

static void add_data(Text *key, const Value *value, const void *data) {
    int64_t size = dtype_bytes(value->dtype, shape_static_count(&value->shape));
    if (size <= MAX_COMPARED_BYTES)
        add_bytes(key, data, size);
    else
        add_address(key, data);
}

/* Field by field, since the struct has padding and unused entries. */
static void add_attribute(Text *key, const Node *node, const AttributeDef *def) {
    const void *field = attribute_field(node, def);
    int64_t sym_count;
    const Sym *syms = attribute_syms(node, def, &sym_count);
    switch (def->kind) {
    case ATTRIBUTE_INT:
        add_integer(key, *(const int64_t *)field);
        break;
    case ATTRIBUTE_BOOL:
        add_integer(key, *(const bool *)field);
        break;
    case ATTRIBUTE_ENUM:
    case ATTRIBUTE_DTYPE:
        add_integer(key, *(const int *)field);
        break;
    case ATTRIBUTE_INTS:
        add_bytes(key, ((const Ints *)field)->at, ((const Ints *)field)->count * (int64_t)sizeof(int64_t));
        break;
    case ATTRIBUTE_SYM:
    case ATTRIBUTE_SHAPE:
    case ATTRIBUTE_SYMS:
        add_bytes(key, (const void *)syms, sym_count * (int64_t)sizeof(Sym));
        break;
    case ATTRIBUTE_TEXT:
        add_bytes(key, *(const char *const *)field, (int64_t)strlen(*(const char *const *)field));
        break;
    case ATTRIBUTE_DATA:
        add_data(key, node->results[0], *(const void *const *)field);
        break;
    }
}

static Value *share_earlier_node(Builder *builder, const Node *node) {
    Sharing *sharing = rewrite_state(builder);
    Text *key = &sharing->key;
    key->length = 0;
    add_address(key, node->op);
    add_bytes(key, (const void *)node->operands, node->operand_count * (int64_t)sizeof(Value *));
    FOR_EACH_ATTRIBUTE (def, node->op)
        add_attribute(key, node, def);
    Node *earlier = map_get(&sharing->nodes, key->data, key->length);
    if (earlier && region_encloses(earlier->parent, builder->region))
        return earlier->results[0];
    map_put(&sharing->nodes, key->data, key->length, node);
    return NULL;
}

Status pass_cse(Context *context, Graph *graph) {
    static const Rule rules[] = {{NULL, share_earlier_node}, {0}};
    Arena *scratch = arena_create_scratch(context->arena);
    Sharing sharing = {{.arena = scratch}, {.arena = scratch}};
    Status status = rewrite_graph(context, graph, (const Rule *[]){rules, NULL}, &sharing);
    arena_free(scratch);
    return status;
}
