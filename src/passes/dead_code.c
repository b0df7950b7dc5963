/* Removes the nodes whose results nothing uses, and leaves the use counts exact. */
#include "passes/pipeline.h"

#include "ir/op.h"

static bool has_effect(const Node *node) {
    for (int i = 0; i < node->region_count; i++)
        FOR_EACH_NODE (inner, node->regions[i])
            if (has_effect(inner))
                return true;
    return node->op->has_effect;
}

/* Uses of symbols are not counted, so a node that binds one stays. */
static bool is_needed(const Node *node) {
    for (int i = 0; i < node->result_count; i++)
        if (node->results[i]->uses)
            return true;
    return node->binds.count || has_effect(node);
}

static void release_operands(const Node *node) {
    for (int i = 0; i < node->operand_count; i++)
        node->operands[i]->uses--;
    for (int i = 0; i < node->region_count; i++) {
        const Region *region = node->regions[i];
        for (int j = 0; j < region->results.count; j++)
            region->results.at[j]->uses--;
        FOR_EACH_NODE (inner, region)
            release_operands(inner);
    }
}

/* Goes backwards, so that a node is visited after all of its users. */
static void sweep(Region *region) {
    FOR_EACH_NODE_REVERSED (node, region) {
        if (is_needed(node)) {
            for (int i = 0; i < node->region_count; i++)
                sweep(node->regions[i]);
        } else {
            release_operands(node);
            region_remove(region, node);
        }
    }
}

Status pass_dead_code(Context *context, Graph *graph) {
    (void)context;
    graph_count_uses(graph);
    sweep(graph->body);
    return STATUS_OK;
}
