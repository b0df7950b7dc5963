/* Rewrites of arithmetic with constants. Those that change the last bits of a result leave alone any value in which a
 * last bit can be the whole answer: floor(x / 41) is 1 at x = 41, but floor(x * (1 / 41)) is 0. */
#include "passes/coefficients.h"
#include "passes/pipeline.h"

/* Where a value must stay exact, given that unoptimised code would compute it exactly. */
typedef enum { EXACT_NOWHERE, EXACT_AT_ZERO, EXACT_EVERYWHERE } Exactness;

typedef struct Needs {
    Exactness *of; /* by Value.id, for the values that the pass found */
    int count;
} Needs;

static bool only_scales(const Node *node, int operand) {
    const OpDef *op = node->op;
    return op->kind == OP_MOVEMENT || op == &op_mul || op == &op_neg || op == &op_abs || op == &op_select ||
           (op == &op_div && operand == 0);
}

/* What an operand of `node` needs, given what its result does. */
static Exactness need_of_operand(Pool *pool, const Node *node, int operand, Exactness result) {
    const OpDef *op = node->op;
    if (op == &op_exp || op == &op_sigmoid)
        return EXACT_NOWHERE;
    if (op == &op_erf || op == &op_tanh || (op->kind == OP_CONTRACTION && has_inexact_weights(pool, node)))
        return result == EXACT_NOWHERE ? EXACT_NOWHERE : EXACT_AT_ZERO;
    if (only_scales(node, operand))
        return result;
    /* These are continuous, but nonzero terms can cancel to an exact zero. */
    if (op == &op_add || op == &op_sub || op == &op_fma || op == &op_min || op == &op_max || op->kind == OP_REDUCTION ||
        op->kind == OP_CONTRACTION)
        return result == EXACT_NOWHERE ? EXACT_NOWHERE : EXACT_EVERYWHERE;
    return EXACT_EVERYWHERE;
}

static void find_needs(Pool *pool, Exactness *needs, const Region *region) {
    for (int i = 0; i < region->results.count; i++)
        needs[region->results.at[i]->id] = EXACT_EVERYWHERE;
    FOR_EACH_NODE_REVERSED (node, region) {
        for (int i = 0; i < node->region_count; i++)
            find_needs(pool, needs, node->regions[i]);
        for (int i = 0; i < node->operand_count; i++) {
            Exactness *need = &needs[node->operands[i]->id];
            Exactness more = node->op->kind == OP_HOST ? EXACT_EVERYWHERE
                                                       : need_of_operand(pool, node, i, needs[node->results[0]->id]);
            *need = more > *need ? more : *need;
        }
    }
}

/* Rescaling keeps zeros exact. A node that this pass built replaces one that was already allowed to change. */
static bool may_rescale(const Builder *builder, const Node *node) {
    const Needs *needs = rewrite_state(builder);
    const Value *result = node->results[0];
    return !result->constant_depth && (result->id >= needs->count || needs->of[result->id] != EXACT_EVERYWHERE);
}

static Value *multiply_by_reciprocal(Builder *builder, const Node *node) {
    Value *reciprocal = may_rescale(builder, node) ? build_reciprocal(builder, node->operands[1]) : NULL;
    return reciprocal ? build_binary(builder, &op_mul, node->operands[0], reciprocal) : NULL;
}

static Value *merge_scales(Builder *builder, const Node *node) {
    return may_rescale(builder, node) ? merge_coefficients(builder, node) : NULL;
}

/* It is exact, and lets fold-scales look for adds alone. */
static Value *add_negation(Builder *builder, const Node *node) {
    if (node->results[0]->constant_depth || !is_coefficient(builder, node->operands[1]))
        return NULL;
    return build_binary(builder, &op_add, node->operands[0], build_unary(builder, &op_neg, node->operands[1]));
}

Status pass_reassociate(Context *context, Graph *graph) {
    static const Rule rules[] = {
        {&op_div, multiply_by_reciprocal}, {&op_mul, merge_scales}, {&op_sub, add_negation}, {0}};
    Needs needs = {ARENA_ARRAY(context->arena, Exactness, context->value_count), context->value_count};
    find_needs(context->pool, needs.of, graph->body);
    return rewrite_graph(context, graph, (const Rule *[]){rules, NULL}, &needs);
}
