/* Moves a slice ahead of the work that only it uses, so that what it drops is never computed. An LLM then multiplies
 * only its last position by the vocabulary. */
#include "passes/simplify/simplify.h"

enum { MAX_OPERANDS = 3 };

/* The same slice of an operand that may be broadcast. All of `whole_axis` is kept, unless that is -1. */
static Value *slice_operand(Builder *builder, const Node *node, Value *operand, int whole_axis) {
    SliceAttributes slice = *(const SliceAttributes *)node->attributes;
    for (int axis = 0; axis < operand->shape.rank; axis++) {
        if (axis != whole_axis && operand->shape.dims[axis] == node->operands[0]->shape.dims[axis])
            continue;
        slice.starts.dims[axis] = sym_const(builder->pool, 0);
        slice.sizes.dims[axis] = operand->shape.dims[axis];
        slice.steps.at[axis] = 1;
    }
    return build_slice(builder, operand, &slice);
}

static bool keeps_axis(const Node *node, int axis) {
    const SliceAttributes *slice = node->attributes;
    return slice->sizes.dims[axis] == node->operands[0]->shape.dims[axis] && slice->steps.at[axis] == 1;
}

/* Whether a matmul by weights lies at most `steps` element-wise ops back, with no other use on the way. Fusion already
 * skips the element-wise work alone. */
static bool follows_matmul(const Value *value, int steps) {
    const Node *node = value->node;
    if (!node || value->uses != 1 || value->constant_depth || node_can_fail(node))
        return false;
    if (node->op == &op_matmul)
        return node->operands[1]->constant_depth;
    for (int i = 0; steps && node->op->kind == OP_ELEMENTWISE && i < node->operand_count; i++)
        if (shape_equal(&node->operands[i]->shape, &value->shape) && follows_matmul(node->operands[i], steps - 1))
            return true;
    return false;
}

static Value *slice_first(Builder *builder, const Node *node) {
    enum { MAX_STEPS = 6 };
    const Node *producer = node->operands[0]->node;
    int last = node->results[0]->shape.rank - 1;
    if (last < 0 || !keeps_axis(node, last) || !follows_matmul(node->operands[0], MAX_STEPS))
        return NULL;
    Value *operands[MAX_OPERANDS];
    for (int i = 0; i < producer->operand_count; i++) {
        Value *operand = producer->operands[i];
        int summed = producer->op != &op_matmul ? -1 : last - i;
        operands[i] = slice_operand(builder, node, operand, summed);
        if (!operands[i] || (operand->constant_depth && !operands[i]->constant_depth && summed >= 0))
            return NULL;
    }
    builder->location = producer->location;
    return build_like(builder, producer, operands);
}

const Rule slice_rules[] = {{&op_slice, slice_first}, {0}};
