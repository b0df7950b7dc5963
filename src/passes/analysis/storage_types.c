/* Finds the values that are stored in another float type than their own.
 *
 * A result of float16 or bfloat16 arithmetic that only kernels read is stored as float32, so that no answer depends on
 * how far fusion reached: the squares in a norm overflow float16 at 256. A GPU's matmuls and convolutions still read
 * 16 bits, which tensor cores need.
 *
 * Under --precision float16, the float32 values that such a contraction reads are stored as float16. It would round
 * them anyway, so none can overflow that would not otherwise.
 *
 * What the host or the caller sees keeps its type. A reshape shares its operand's memory, so a chain of them is decided
 * as one, at its root. */
#include "codegen/plan/plan.h"

#include "ops/ops.h"

/* By value id. */
typedef struct Usage {
    bool is_kept;      /* of a root: it must have its own type in memory */
    bool is_factor;    /* of a root: a contraction reads it */
    bool is_unrounded; /* it is computed with more digits than its type has */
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

static void survey(const Plan *plan, const Region *region, Usage *usage) {
    FOR_EACH_NODE (node, region) {
        for (int i = 0; i < node->region_count; i++)
            survey(plan, node->regions[i], usage);
        for (int i = 0; i < node->operand_count; i++) {
            const Value *operand = node->operands[i];
            usage[root_of(operand)->id].is_kept |= node->op->kind == OP_HOST || plan->placements[operand->id].whole;
            usage[root_of(behind_views(operand))->id].is_factor |= node->op->kind == OP_CONTRACTION;
        }
        if (node->op->kind != OP_HOST)
            usage[node->results[0]->id].is_unrounded = is_unrounded(usage, node);
    }
    for (int i = 0; i < region->results.count; i++)
        usage[root_of(region->results.at[i])->id].is_kept = true;
}

static bool can_halve(const Plan *plan, const Value *root) {
    const Node *node = root->node;
    return plan->level && plan->program->target->precision == PRECISION_FLOAT16 && node && root->dtype == DTYPE_F32 &&
           !root->constant_depth && node->op != &op_concat && node->op->kind != OP_HOST && node->op->kind != OP_ORDERED;
}

static void apply(const Plan *plan, const Region *region, const Usage *usage) {
    FOR_EACH_NODE (node, region) {
        for (int i = 0; i < node->region_count; i++)
            apply(plan, node->regions[i], usage);
        for (int i = 0; i < node->result_count; i++) {
            const Value *root = root_of(node->results[i]);
            const Usage *used = &usage[root->id];
            Placement *placement = &plan->placements[node->results[i]->id];
            placement->is_halved = !used->is_kept && used->is_factor && can_halve(plan, root);
            placement->is_widened =
                !used->is_kept && used->is_unrounded && !(used->is_factor && plan->program->target->gpu);
        }
    }
}

void plan_storage_types(Plan *plan) {
    Usage *usage = ARENA_ARRAY(plan->context->arena, Usage, plan->context->value_count);
    survey(plan, plan->graph->body, usage);
    apply(plan, plan->graph->body, usage);
}
