/* Recognises a softmax: exp(x - max(x)), divided by its sum. */
#include "schedule/softmax.h"

#include "ops/constant.h"
#include "ops/ops.h"

/* The operand of a reduction of this kind along the last axis alone, or NULL. */
static const Value *reduced(const Value *value, ReduceKind kind) {
    const Node *node = value_producer(value, &op_reduce);
    const ReduceAttributes *reduce = node ? node->attributes : NULL;
    return reduce && reduce->kind == kind && reduce->axes.count == 1 && reduce->axes.at[0] == value->shape.rank - 1
               ? node->operands[0]
               : NULL;
}

/* b, if `value` is a / b or a * (1 / b); else NULL. */
static const Value *divisor_of(const Value *value) {
    if (value_producer(value, &op_div))
        return value->node->operands[1];
    const Node *reciprocal = value_producer(value, &op_mul) ? value_producer(value->node->operands[1], &op_div) : NULL;
    Scalar one;
    return reciprocal && constant_is_uniform(reciprocal->operands[0], &one) && one.f == 1 ? reciprocal->operands[1]
                                                                                          : NULL;
}

const Value *softmax_operand(const Value *weights) {
    const Value *total = divisor_of(weights), *powers = total ? weights->node->operands[0] : NULL;
    const Node *exp = total && reduced(total, REDUCE_SUM) == powers ? value_producer(powers, &op_exp) : NULL;
    const Node *shift = exp ? value_producer(exp->operands[0], &op_sub) : NULL;
    return shift && reduced(shift->operands[1], REDUCE_MAX) == shift->operands[0] ? shift->operands[0] : NULL;
}
