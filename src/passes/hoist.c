/* Loop-invariant code motion: moves nodes that do not depend on the iteration to just before their loop. */
#include "ir/attribute.h"
#include "ops/define.h"
#include "passes/pipeline.h"

typedef struct Hoister {
    Map varying; /* the values and symbols that belong to an iteration */
    Map needed;  /* the values that a hoisted node reads */
} Hoister;

static void add_all(Map *map, Value *const *values, int count) {
    for (int i = 0; i < count; i++)
        map_put_pointer(map, values[i], values[i]);
}

static void add_symbols(Map *map, SymSet symbols) {
    for (int i = 0; i < symbols.count; i++)
        map_put_pointer(map, symbols.at[i], symbols.at[i]);
}

static bool reads_varying(const Hoister *hoister, const Node *node) {
    for (int i = 0; i < node->operand_count; i++)
        if (map_get_pointer(&hoister->varying, node->operands[i]))
            return true;
    FOR_EACH_ATTRIBUTE (def, node->op) {
        int64_t count;
        const Sym *syms = attribute_syms(node, def, &count);
        for (int64_t i = 0; i < count; i++)
            for (int j = 0; j < syms[i]->symbols.count; j++)
                if (map_get_pointer(&hoister->varying, syms[i]->symbols.at[j]))
                    return true;
    }
    return false;
}

static bool is_harmless(const Node *node) {
    return node->op->kind != OP_HOST && node->op->kind != OP_ORDERED && !node->op->has_effect && !node_can_fail(node);
}

/* The loop may not run at all, so nothing that can fail is hoisted. Nor is what follows a guard on outer sizes, since
 * it may rely on that guard. */
static void find_varying(Hoister *hoister, const Region *body) {
    add_all(&hoister->varying, body->parameters.at, body->parameters.count);
    add_symbols(&hoister->varying, body->counter->symbols);
    add_symbols(&hoister->varying, body->binds);
    bool guarded = false;
    FOR_EACH_NODE (node, body) {
        bool varies = reads_varying(hoister, node);
        guarded |= node->op == &op_guard && !varies;
        if (varies || guarded || !is_harmless(node)) {
            add_all(&hoister->varying, node->results, node->result_count);
            add_symbols(&hoister->varying, node->binds);
        }
    }
}

/* These cost nothing in the kernel that reads them, but would have to be stored outside the loop. */
static bool is_free(const Node *node) {
    return node->op->kind == OP_SOURCE || node->results[0]->constant_depth || node->op == &op_reshape ||
           node->op == &op_slice || node->op == &op_broadcast;
}

static void move_before(Node *node, Node *next) {
    region_remove(node->parent, node);
    node->parent = next->parent;
    node->previous = next->previous;
    node->next = next;
    *(next->previous ? &next->previous->next : &next->parent->first) = node;
    next->previous = node;
}

static void hoist_from(Context *context, Node *loop) {
    Arena *scratch = arena_create_scratch(context->arena);
    Hoister hoister = {{.arena = scratch}, {.arena = scratch}};
    find_varying(&hoister, loop->regions[0]);
    Node *next = loop;
    for (Node *node = loop->regions[0]->last, *previous; node; node = previous) {
        previous = node->previous;
        if (!node->result_count || map_get_pointer(&hoister.varying, node->results[0]) ||
            (is_free(node) && !map_get_pointer(&hoister.needed, node->results[0])))
            continue;
        add_all(&hoister.needed, node->operands, node->operand_count);
        move_before(node, next);
        next = node;
    }
    arena_free(scratch);
}

/* Inner loops go first, so that a node can leave several. */
static void hoist_region(Context *context, const Region *region) {
    FOR_EACH_NODE (node, region) {
        for (int i = 0; i < node->region_count; i++)
            hoist_region(context, node->regions[i]);
        if (node->op == &op_loop)
            hoist_from(context, node);
    }
}

Status pass_hoist(Context *context, Graph *graph) {
    hoist_region(context, graph->body);
    return STATUS_OK;
}
