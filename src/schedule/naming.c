/* Names a kernel after the normalization that accounts for all of its reductions. */
#include "schedule/naming.h"

#include "ir/op.h"
#include "schedule/normalization.h"

/* The nodes that a kernel computes, each after its operands. */
typedef struct Members {
    const Value *result;
    const Node *excluded; /* the walk does not enter it; may be NULL */
    LIST(const Node *) nodes, reductions;
    Map seen;
} Members;

static void gather(Members *members, const Value *value) {
    const Node *node = value->node;
    if (!node || node == members->excluded || map_get_pointer(&members->seen, value) ||
        (value != members->result && (!node->fused || value->constant_depth)))
        return;
    map_put_pointer(&members->seen, value, value);
    for (int i = 0; i < node->operand_count; i++)
        gather(members, node->operands[i]);
    LIST_PUSH(members->seen.arena, members->nodes, node);
    if (node->op->kind == OP_REDUCTION || node->op->kind == OP_CONTRACTION)
        LIST_PUSH(members->seen.arena, members->reductions, node);
}

static Members find_members(Arena *arena, const Value *result, const Node *excluded) {
    Members members = {result, excluded, .seen = {.arena = arena}};
    gather(&members, result);
    return members;
}

static const char *role_of(const Normalization *found, const Node *reduce) {
    for (int i = 0; i < found->count; i++)
        if (found->statistics[i].reduce == reduce)
            return found->statistics[i].role;
    return NULL;
}

/* The kernel's name if `node` ends a normalization to which all of the kernel's reductions belong; else NULL. */
static const char *name_after(Arena *arena, const Members *members, const Node *node, bool is_member) {
    Normalization found;
    if (!normalization_match(node, &found))
        return NULL;
    const char *role = NULL;
    for (int i = 0; i < members->reductions.count; i++) {
        role = role_of(&found, members->reductions.at[i]);
        if (!role)
            return NULL;
    }
    /* What follows may use the normalized values, but not the statistics again: (x - mean) / std / std is no norm. */
    if (!role || (is_member && find_members(arena, members->result, node).reductions.count))
        return NULL;
    if (is_member && members->reductions.count == found.count)
        return found.name;
    return arena_format(arena, "%s (%s)", found.name, members->reductions.count == 1 ? role : "statistics");
}

const char *name_reduction(Arena *arena, const Value *value) {
    Members members = find_members(arena, value, NULL);
    const char *name = NULL;
    for (int i = 0; i < members.nodes.count && !name; i++)
        name = name_after(arena, &members, members.nodes.at[i], true);
    const Node *later = value->node;
    for (int i = 0; i < NORMALIZATION_REACH && !name && later && later->next; i++) {
        later = later->next;
        name = name_after(arena, &members, later, false);
    }
    return name ? name : "reduction";
}
