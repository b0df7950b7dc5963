/* Finds where flushing subnormal floats to zero would change a result visibly. A backward pass finds the values in
 * which subnormals matter, and a forward pass finds those that can hold any. */
#include "passes/analysis/subnormals.h"

#include "passes/coefficients.h"

#include <float.h>

/* Adding a subnormal to a number of this size changes nothing. */
#define ABSORBING 0x1p-100

struct Subnormals {
    Pool *pool;
    int count;
    bool *matter; /* by value id */
    bool *occur;  /* by value id, but for constants; those that come out of a contraction do not count */
};

static bool absorbs(const Subnormals *subnormals, const Value *value) {
    Magnitudes found;
    return find_magnitudes(subnormals->pool, value, &found) && found.least >= ABSORBING;
}

/* Whether `value` is a constant with an element far above 1, or far below it. */
static bool is_extreme(const Subnormals *subnormals, const Value *value, bool above) {
    Magnitudes found;
    return find_magnitudes(subnormals->pool, value, &found) &&
           (above ? found.greatest > MODERATE_SCALE : found.least_nonzero < 1 / MODERATE_SCALE);
}

/* The sum of exp(x - max(x)) is at least 1. */
static bool is_softmax_total(const Value *value) {
    const Node *sum = value_producer(value, &op_reduce);
    const Node *power = sum ? value_producer(sum->operands[0], &op_exp) : NULL;
    const Node *shift = power ? value_producer(power->operands[0], &op_sub) : NULL;
    const Node *peak = shift ? value_producer(shift->operands[1], &op_reduce) : NULL;
    return peak && peak->operands[0] == shift->operands[0] &&
           ((const ReduceAttributes *)peak->attributes)->kind == REDUCE_MAX;
}

/* x < 0 ? x * slope : x has a comparison, but is continuous at 0. */
static bool is_leaky_relu(const Node *node) {
    const Node *test = node->op == &op_select ? value_producer(node->operands[0], &op_lt) : NULL;
    const Node *scaled = test ? value_producer(node->operands[1], &op_mul) : NULL;
    return scaled && test->operands[0] == node->operands[2] && scaled->operands[0] == node->operands[2];
}

static bool is_one_of(const OpDef *op, const OpDef *const *ops) {
    while (*ops && *ops != op)
        ops++;
    return *ops;
}

/* Whether subnormals matter in an operand, on account of this use. */
static bool matter_in_operand(const Subnormals *subnormals, const Node *node, int index) {
    static const OpDef *const flat_at_zero[] = {&op_exp, &op_sigmoid, &op_cos, &op_cosh, &op_acos, NULL};
    static const OpDef *const steep_at_zero[] = {&op_log,  &op_sqrt, &op_pow, &op_floor,
                                                 &op_ceil, &op_rem,  &op_mod, NULL};
    static const OpDef *const subtracting[] = {&op_add, &op_sub, &op_eq, &op_lt, &op_le, NULL};
    const OpDef *op = node->op;
    if (op->kind == OP_HOST || is_one_of(op, steep_at_zero))
        return true;
    if (op->kind == OP_CONTRACTION || is_one_of(op, flat_at_zero))
        return false;
    if (!dtype_is_float(node->operands[index]->dtype))
        return !is_leaky_relu(node);
    bool in_result = subnormals->matter[node->results[0]->id];
    if (is_one_of(op, subtracting))
        return in_result && !absorbs(subnormals, node->operands[1 - index]);
    if (op == &op_div && index == 1)
        return !is_softmax_total(node->operands[1]);
    if (op == &op_div || op == &op_mul || (op == &op_fma && index < 2))
        return in_result || is_extreme(subnormals, node->operands[1 - index], op != &op_div);
    return in_result;
}

static void find_where_they_matter(const Subnormals *subnormals, const Region *region) {
    for (int i = 0; i < region->results.count; i++)
        subnormals->matter[region->results.at[i]->id] = true;
    FOR_EACH_NODE_REVERSED (node, region) {
        for (int i = 0; i < node->region_count; i++)
            find_where_they_matter(subnormals, node->regions[i]);
        for (int i = 0; i < node->operand_count; i++)
            subnormals->matter[node->operands[i]->id] |= matter_in_operand(subnormals, node, i);
    }
}

static bool occur_in(const Subnormals *subnormals, const Value *value) {
    Magnitudes found;
    if (value->dtype != DTYPE_F32 && value->dtype != DTYPE_F64 && value->dtype != DTYPE_BF16 &&
        value->dtype != DTYPE_F8E8M0)
        return false;
    if (value->constant_depth)
        return !find_magnitudes(subnormals->pool, value, &found) || found.least_nonzero < FLT_MIN;
    return !value->node || value->node->op->kind == OP_HOST || subnormals->occur[value->id];
}

/* Whether `node` may underflow on operands that are far above the subnormal range. */
static bool may_underflow(const Subnormals *subnormals, const Node *node) {
    static const OpDef *const keeping_scale[] = {&op_add, &op_sub,    &op_neg,    &op_abs, &op_min,
                                                 &op_max, &op_select, &op_demote, NULL};
    if (node->op == &op_mul || node->op == &op_div)
        return !node->operands[1]->constant_depth || is_extreme(subnormals, node->operands[1], node->op == &op_div);
    if (node->op == &op_cast)
        return node->operands[0]->dtype == DTYPE_F64;
    if (node->op == &op_pool)
        return ((const PoolAttributes *)node->attributes)->kind == REDUCE_PRODUCT;
    return node->op->kind != OP_MOVEMENT && !is_one_of(node->op, keeping_scale);
}

static void find_where_they_occur(const Subnormals *subnormals, const Region *region) {
    FOR_EACH_NODE (node, region) {
        for (int i = 0; i < node->region_count; i++)
            find_where_they_occur(subnormals, node->regions[i]);
        if (node->op->kind == OP_HOST || node->op->kind == OP_CONTRACTION || node->results[0]->constant_depth)
            continue;
        bool occur = may_underflow(subnormals, node);
        for (int i = 0; i < node->operand_count && !occur; i++)
            occur = occur_in(subnormals, node->operands[i]);
        subnormals->occur[node->results[0]->id] = occur;
    }
}

Subnormals *subnormals_analyze(Context *context, const Graph *graph) {
    Subnormals *subnormals = ARENA_NEW(context->arena, Subnormals);
    *subnormals =
        (Subnormals){context->pool, context->value_count, ARENA_ARRAY(context->arena, bool, context->value_count),
                     ARENA_ARRAY(context->arena, bool, context->value_count)};
    find_where_they_matter(subnormals, graph->body);
    find_where_they_occur(subnormals, graph->body);
    return subnormals;
}

bool subnormals_matter_in(const Subnormals *subnormals, const Value *value) {
    return value->id >= subnormals->count || subnormals->matter[value->id];
}

bool subnormals_may_flush(const Subnormals *subnormals, const Node *node) {
    if (node->op->kind == OP_MOVEMENT) /* it copies bits */
        return true;
    for (int i = 0; i < node->operand_count; i++)
        if (matter_in_operand(subnormals, node, i) && occur_in(subnormals, node->operands[i]))
            return false;
    return !subnormals->matter[node->results[0]->id] || !occur_in(subnormals, node->results[0]);
}
