/* Rewrites of arithmetic with constants that change the last bits of a result.
 *
 * They leave alone any value that goes on to be rounded or compared, where a last bit can be the whole answer:
 * floor(x / 41) is 1 at x = 41, but floor(x * (1 / 41)) is 0. */
#include "passes/coefficients.h"
#include "passes/pipeline.h"

typedef struct Delicacy {
    bool *of; /* by Value.id, for the values that the pass found */
    int count;
} Delicacy;

static bool is_discontinuous(const Node *node) {
    const OpDef *op = node->op;
    return op == &op_floor || op == &op_ceil || op == &op_round || op == &op_rem || op == &op_mod ||
           (op->kind == OP_ELEMENTWISE && !dtype_is_float(node->results[0]->dtype));
}

/* A sum of products is rounded as its schedule sees fit, so nothing before one can count on a last bit. */
static void find_delicate(bool *delicate, const Region *region) {
    FOR_EACH_NODE_REVERSED (node, region) {
        for (int i = 0; i < node->region_count; i++) {
            for (int j = 0; j < node->result_count; j++)
                delicate[node->regions[i]->results.at[j]->id] |= delicate[node->results[j]->id];
            find_delicate(delicate, node->regions[i]);
        }
        if (node->op->kind == OP_HOST || node->op->kind == OP_CONTRACTION)
            continue;
        for (int i = 0; i < node->operand_count; i++)
            delicate[node->operands[i]->id] |= is_discontinuous(node) || delicate[node->results[0]->id];
    }
}

/* A node built by this pass stands for one that was not delicate. */
static bool may_change(const Builder *builder, const Node *node) {
    const Delicacy *delicacy = rewrite_state(builder);
    const Value *result = node->results[0];
    return !result->constant_depth && (result->id >= delicacy->count || !delicacy->of[result->id]);
}

static Value *multiply_by_reciprocal(Builder *builder, const Node *node) {
    Value *reciprocal = may_change(builder, node) ? build_reciprocal(builder, node->operands[1]) : NULL;
    return reciprocal ? build_binary(builder, &op_mul, node->operands[0], reciprocal) : NULL;
}

static Value *add_negation(Builder *builder, const Node *node) {
    if (!may_change(builder, node) || !is_coefficient(builder, node->operands[1]))
        return NULL;
    return build_binary(builder, &op_add, node->operands[0], build_unary(builder, &op_neg, node->operands[1]));
}

static Value *merge_chain(Builder *builder, const Node *node) {
    return may_change(builder, node) ? merge_coefficients(builder, node) : NULL;
}

Status pass_reassociate(Context *context, Graph *graph) {
    static const Rule rules[] = {
        {&op_div, multiply_by_reciprocal}, {&op_sub, add_negation}, {&op_add, merge_chain}, {&op_mul, merge_chain}, {0},
    };
    Delicacy delicacy = {ARENA_ARRAY(context->arena, bool, context->value_count), context->value_count};
    find_delicate(delicacy.of, graph->body);
    return rewrite_graph(context, graph, (const Rule *[]){rules, NULL}, &delicacy);
}
