/* Finds the values that are stored in a different float type from their own. */
#include "passes/analysis/storage_types.h"

#include "ops/ops.h"

/* By value id. */
typedef struct Usage {
    bool is_kept;       /* of a root: it must have its own type in memory */
    bool is_multiplied; /* of a root: a contraction reads it */
    bool is_unrounded;  /* it is computed with more digits than its type has */
} Usage;

static const Value *root_of(const Value *value) {
    while (value_producer(value, &op_reshape))
        value = value->node->operands[0];
    return value;
}

static const Value *behind_views(const Value *value) {
    while (value->node && value->node->fused &&
           (value->node->op == &op_reshape || value->node->op == &op_transpose || value->node->op == &op_slice))
        value = value->node->operands[0];
    return value;
}

static bool is_unrounded(const Usage *usage, const Node *node) {
    const Value *result = node->results[0];
    if (!dtype_is_half(result->dtype) || result->constant_depth || node->op == &op_cast || node->op == &op_dequantize)
        return false;
    bool unrounded = node->op->kind != OP_MOVEMENT;
    for (int i = 0; i < node->operand_count; i++)
        unrounded |= usage[node->operands[i]->id].is_unrounded;
    return unrounded;
}

static void survey(const Placement *placements, const Region *region, Usage *usage) {
    FOR_EACH_NODE (node, region) {
        for (int i = 0; i < node->region_count; i++)
            survey(placements, node->regions[i], usage);
        for (int i = 0; i < node->operand_count; i++) {
            const Value *operand = node->operands[i];
            usage[root_of(operand)->id].is_kept |= node->op->kind == OP_HOST || placements[operand->id].whole;
            usage[root_of(behind_views(operand))->id].is_multiplied |= node->op->kind == OP_CONTRACTION;
        }
        if (node->op->kind != OP_HOST)
            usage[node->results[0]->id].is_unrounded = is_unrounded(usage, node);
    }
    for (int i = 0; i < region->results.count; i++)
        usage[root_of(region->results.at[i])->id].is_kept = true;
}

static bool can_store_as_float16(const Value *root) {
    const Node *node = root->node;
    return node && root->dtype == DTYPE_F32 && !root->constant_depth && node->op != &op_concat &&
           node->op->kind != OP_HOST && node->op->kind != OP_ORDERED;
}

static void apply(StorageRules rules, Placement *placements, const Region *region, const Usage *usage) {
    FOR_EACH_NODE (node, region) {
        for (int i = 0; i < node->region_count; i++)
            apply(rules, placements, node->regions[i], usage);
        for (int i = 0; i < node->result_count; i++) {
            const Value *root = root_of(node->results[i]);
            const Usage *used = &usage[root->id];
            Placement *placement = &placements[node->results[i]->id];
            placement->stored_as_float16 =
                !used->is_kept && used->is_multiplied && rules.rounds_to_float16 && can_store_as_float16(root);
            placement->stored_as_float32 =
                !used->is_kept && used->is_unrounded && !(used->is_multiplied && rules.is_gpu);
        }
    }
}

void storage_types_choose(Context *context, const Graph *graph, StorageRules rules, Placement *placements) {
    Usage *usage = ARENA_ARRAY(context->arena, Usage, context->value_count);
    survey(placements, graph->body, usage);
    apply(rules, placements, graph->body, usage);
}
