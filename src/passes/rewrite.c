/* The driver of rewrite rules. It takes the nodes out of each region, and puts back each one or its replacement. */
#include "passes/rewrite.h"

#include "ops/constant.h"
#include "passes/pipeline.h"

/* How often the nodes that a rule built may be rewritten in turn. */
enum { MAX_GENERATIONS = 12 };

typedef struct Rewriter {
    Builder builder; /* first, so that rewrite_state can find the rest */
    const Rule *const *tables;
    void *state;
    Arena *scratch;
    Map replacements;
    LIST(const Node *) retired; /* the node being replaced, then those that only it needed */
} Rewriter;

void *rewrite_state(const Builder *builder) {
    return ((const Rewriter *)builder)->state;
}

Value *build_like(Builder *builder, const Node *node, Value *const *operands) {
    return build_value(builder, node->op, operands, node->operand_count, node->attributes);
}

Node *sole_producer(const Value *value, const OpDef *op) {
    return value->uses == 1 ? value_producer(value, op) : NULL;
}

/* Cuts off the nodes that follow `mark`, which is NULL for all, and returns the first. They stay linked together. */
static Node *detach_after(Region *region, Node *mark) {
    Node **link = mark ? &mark->next : &region->first;
    Node *first = *link;
    *link = NULL;
    region->last = mark;
    if (first)
        first->previous = NULL;
    return first;
}

static bool update_values(const Rewriter *rewriter, Value **values, int count) {
    bool changed = false;
    for (int i = 0; i < count; i++)
        for (Value *newer; (newer = map_get_pointer(&rewriter->replacements, values[i])); changed = true)
            values[i] = newer;
    return changed;
}

/* Use counts. A replacement takes over the uses of the old value at once, before its users are reached. */

static void replace(Rewriter *rewriter, Value *old, Value *replacement) {
    replacement->uses += old->uses;
    old->uses = 0;
    map_put_pointer(&rewriter->replacements, old, replacement);
}

static void count_built_uses(const Node *last_built) {
    for (const Node *node = last_built; node; node = node->previous)
        for (int i = 0; i < node->operand_count && node->result_count && node->results[0]->uses; i++)
            node->operands[i]->uses++;
}

static void retire(Rewriter *rewriter, const Node *root) {
    rewriter->retired.count = 0;
    LIST_PUSH(rewriter->scratch, rewriter->retired, root);
    for (int next = 0; next < rewriter->retired.count; next++) {
        const Node *node = rewriter->retired.at[next];
        for (int i = 0; i < node->operand_count; i++) {
            Value *operand = node->operands[i];
            if (--operand->uses == 0 && operand->node && operand->node->op->kind != OP_HOST)
                LIST_PUSH(rewriter->scratch, rewriter->retired, operand->node);
        }
    }
}

/* Locations. Built nodes start with that of the root. */

/* Of the built nodes with the op of `retired`, one that has its location already, or else the last. */
static Node *find_successor(Node *last_built, const Node *retired) {
    Node *successor = NULL;
    for (Node *node = last_built; node; node = node->previous)
        if (node->op == retired->op && node->result_count && !node->results[0]->constant_depth &&
            (!successor || node->location == retired->location))
            successor = node;
    return successor;
}

/* A retired node's location goes to the built node with the same op, or else to the last one. That of a data movement
 * op is kept only in the first case, or a transpose would collect the name of every layer that it was merged from. */
static void hand_on_locations(Rewriter *rewriter, Node *last_built) {
    const Node *root = rewriter->retired.at[0];
    for (int i = rewriter->retired.count - 1; i >= 0; i--) {
        const Node *retired = rewriter->retired.at[i];
        if (retired->results[0]->constant_depth)
            continue;
        Node *successor = find_successor(last_built, retired), *target = successor ? successor : last_built;
        if (successor && successor->location == root->location)
            successor->location = retired->location;
        else if (retired == root ? retired->op != &op_transpose : retired->op->kind != OP_MOVEMENT)
            target->location = location_merge(rewriter->builder.context->arena, target->location, retired->location);
    }
}

/* The walk. */

static void visit_list(Rewriter *rewriter, Node *first, int generation);

static bool can_replace(const Value *old, const Value *replacement) {
    return replacement && replacement != old && replacement->dtype == old->dtype &&
           shape_equal(&replacement->shape, &old->shape) && (replacement->constant_depth || !old->constant_depth);
}

/* Takes the nodes built since `mark` in place of `node` if `replacement` will do, and otherwise drops them. */
static bool settle(Rewriter *rewriter, const Node *node, Value *replacement, Node *mark, int generation) {
    Builder *builder = &rewriter->builder;
    Node *last_built = builder->region->last == mark ? NULL : builder->region->last;
    Node *built = detach_after(builder->region, mark);
    bool accepted = !builder->failed && can_replace(node->results[0], replacement);
    builder->failed = false;
    if (!accepted)
        return false;
    replace(rewriter, node->results[0], replacement);
    count_built_uses(last_built);
    retire(rewriter, node);
    if (last_built)
        hand_on_locations(rewriter, last_built);
    visit_list(rewriter, built, generation + 1);
    return true;
}

static bool rewrite_node(Rewriter *rewriter, Node *node, bool has_new_operands, int generation) {
    Builder *builder = &rewriter->builder;
    Node *mark = builder->region->last;
    builder->location = node->location;
    if (has_new_operands && settle(rewriter, node, builder->context->ops->fold(builder, node), mark, generation))
        return true;
    for (const Rule *const *table = rewriter->tables; *table; table++)
        for (const Rule *rule = *table; rule->apply; rule++)
            if ((!rule->root || rule->root == node->op) &&
                settle(rewriter, node, rule->apply(builder, node), mark, generation))
                return true;
    return false;
}

/* An `if` that binds symbols stays: the types of later values are written in them. */
static bool inline_known_branch(Rewriter *rewriter, const Node *node) {
    Scalar condition;
    if (node->op != &op_if || node->binds.count || !constant_is_uniform(node->operands[0], &condition))
        return false;
    Region *live = node->regions[condition.i ? 0 : 1];
    for (int i = 0; i < node->result_count; i++)
        if (!shape_equal(&live->results.at[i]->shape, &node->results[i]->shape))
            return false;
    for (int i = 0; i < node->result_count; i++) {
        update_values(rewriter, &live->results.at[i], 1);
        replace(rewriter, node->results[i], live->results.at[i]);
        live->results.at[i]->uses--;
    }
    visit_list(rewriter, detach_after(live, NULL), 0);
    return true;
}

static void visit_region(Rewriter *rewriter, Region *region) {
    Region *outer = rewriter->builder.region;
    rewriter->builder.region = region;
    region->parent = outer;
    visit_list(rewriter, detach_after(region, NULL), 0);
    update_values(rewriter, region->results.at, region->results.count);
    rewriter->builder.region = outer;
}

static void visit(Rewriter *rewriter, Node *node, int generation) {
    bool is_pure = node->op->kind != OP_HOST && !node->op->has_effect;
    if (is_pure && generation && !node->results[0]->uses)
        return;
    bool has_new_operands = update_values(rewriter, node->operands, node->operand_count);
    node->parent = rewriter->builder.region;
    if (is_pure && generation < MAX_GENERATIONS && rewrite_node(rewriter, node, has_new_operands, generation))
        return;
    if (inline_known_branch(rewriter, node))
        return;
    for (int i = 0; i < node->region_count; i++)
        visit_region(rewriter, node->regions[i]);
    region_append(rewriter->builder.region, node);
}

static void visit_list(Rewriter *rewriter, Node *first, int generation) {
    for (Node *node = first, *next; node; node = next) {
        next = node->next;
        visit(rewriter, node, generation);
    }
}

Status rewrite_graph(Context *context, Graph *graph, const Rule *const *tables, void *state) {
    Arena *scratch = arena_create_scratch(context->arena);
    Rewriter rewriter = {builder_create(context, NULL), tables, state, scratch, {.arena = scratch}, {0}};
    rewriter.builder.trusted = true;
    graph_count_uses(graph);
    visit_region(&rewriter, graph->body);
    arena_free(scratch);
    return pass_dead_code(context, graph);
}
