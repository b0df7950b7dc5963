/* The analysis that tells the layout pass where sinking a transpose will pay. */
#include "passes/layout/layout.h"
#include "passes/permutation.h"

int layout_operand_count(const Node *node) {
    const OpDef *op = node->op;
    if (op->kind == OP_ELEMENTWISE || op == &op_concat)
        return node->operand_count;
    if (op == &op_gather)
        return node->operands[1]->shape.rank == 1;
    return op == &op_reduce || op == &op_pad || op == &op_slice || op == &op_broadcast;
}

bool layout_is_stretched(const Node *node, const Value *operand) {
    if (node->op->kind != OP_ELEMENTWISE && node->op != &op_broadcast)
        return false;
    for (int axis = 0; axis < operand->shape.rank; axis++)
        if (sym_is(operand->shape.dims[axis], 1) && !sym_is(node->results[0]->shape.dims[axis], 1))
            return true;
    return false;
}

static bool has_window(const Node *node) {
    return node->op == &op_conv || node->op == &op_pool;
}

static Origin find_origin(const LayoutFact *facts, const Node *node) {
    if (has_window(node))
        return ORIGIN_WINDOW;
    if (node->op == &op_transpose || node->op == &op_reshape) {
        Origin needed = node->op == &op_transpose ? ORIGIN_WINDOW : ORIGIN_TRANSPOSED;
        return facts[node->operands[0]->id].origin == needed ? ORIGIN_TRANSPOSED : ORIGIN_OTHER;
    }
    Origin origin = ORIGIN_OTHER;
    for (int i = 0; i < layout_operand_count(node); i++)
        if (facts[node->operands[i]->id].origin > origin)
            origin = facts[node->operands[i]->id].origin;
    return origin;
}

static void find_origins(LayoutFact *facts, const Region *region) {
    FOR_EACH_NODE (node, region) {
        for (int i = 0; i < node->region_count; i++)
            find_origins(facts, node->regions[i]);
        if (node->result_count == 1)
            facts[node->results[0]->id].origin = find_origin(facts, node);
    }
}

static void want(LayoutFact *fact, const Ints *permutation, bool for_window) {
    if (permutation && (!fact->wanted || (for_window && !fact->for_window))) {
        fact->wanted = permutation;
        fact->for_window = for_window;
    }
}

/* Propagates the transpose that is wanted of a node's result to its operands. Returns how many of them are free to
 * change layout. */
static int pass_wants_back(Arena *arena, LayoutFact *facts, const Node *node) {
    if (node->result_count != 1 || !node->operand_count)
        return 0;
    const LayoutFact *result = &facts[node->results[0]->id];
    LayoutFact *first = &facts[node->operands[0]->id];
    if (has_window(node)) {
        Ints identity = permutation_identity(node->operands[0]->shape.rank);
        want(first, arena_copy(arena, &identity, sizeof identity), true);
        return 0;
    }
    if (node->op == &op_transpose) {
        const Ints *own = value_permutation(node->results[0]);
        Ints both = result->for_window ? permutation_compose(own, result->wanted) : *own;
        want(first, arena_copy(arena, &both, sizeof both), result->for_window);
        return 1;
    }
    /* Away from convolutions, a reduction is a softmax or a norm, and is already on its best axis. */
    if (node->op == &op_reduce && result->origin != ORIGIN_TRANSPOSED && !result->for_window)
        return 0;
    for (int i = 0; i < layout_operand_count(node); i++)
        want(&facts[node->operands[i]->id], result->wanted, result->for_window);
    return node->op == &op_reshape ? 1 : layout_operand_count(node);
}

static void find_wants(Arena *arena, LayoutFact *facts, const Region *region) {
    for (int i = 0; i < region->results.count; i++)
        facts[region->results.at[i]->id].is_pinned = true;
    FOR_EACH_NODE_REVERSED (node, region) {
        for (int i = 0; i < node->region_count; i++)
            find_wants(arena, facts, node->regions[i]);
        for (int i = pass_wants_back(arena, facts, node); i < node->operand_count; i++)
            facts[node->operands[i]->id].is_pinned = true;
    }
}

static void find_pinned_reads(LayoutFact *facts, const Region *region) {
    FOR_EACH_NODE (node, region) {
        for (int i = 0; i < node->region_count; i++)
            find_pinned_reads(facts, node->regions[i]);
        for (int i = 0; i < node->operand_count && node->result_count == 1; i++) {
            const Value *operand = node->operands[i];
            if (facts[operand->id].is_pinned && !operand->constant_depth && !layout_is_stretched(node, operand))
                facts[node->results[0]->id].reads_pinned = true;
        }
    }
}

LayoutFacts layout_analyse(Arena *arena, const Context *context, const Graph *graph) {
    LayoutFacts facts = {ARENA_ARRAY(arena, LayoutFact, context->value_count), context->value_count};
    find_origins(facts.of, graph->body);
    find_wants(arena, facts.of, graph->body);
    find_pinned_reads(facts.of, graph->body);
    return facts;
}

const LayoutFact *layout_fact(const Builder *builder, const Node *node) {
    const LayoutFacts *facts = rewrite_state(builder);
    int id = node->results[0]->id;
    return id < facts->count ? &facts->of[id] : NULL;
}
