/* Layout. Convolution and pooling are channels-last, and an importer puts a transpose on either side of each. This
 * pass sinks transposes towards the outputs, op(transpose(x)) becoming transpose(op(x)), until they meet and cancel. */
#include "passes/layout/layout.h"

#include "passes/permutation.h"
#include "passes/pipeline.h"
#include "passes/simplify/simplify.h"

/* Whether to sink. */

/* Whether the transpose that is wanted of a node's result undoes `permutation`. */
static bool will_cancel(const LayoutFact *fact, const Node *node, const Ints *permutation) {
    if (!fact->wanted)
        return false;
    Ints inverse = ints_inverse(permutation), both = permutation_compose(permutation, fact->wanted);
    Shape sunk = shape_permuted(&node->results[0]->shape, &inverse);
    return permutation_keeps_order(&both, &sunk);
}

/* The operand whose transpose is the best to sink, or NULL if none has one. */
static const Value *choose_leader(const LayoutFact *fact, const Node *node) {
    const Value *leader = NULL;
    int best = -1;
    for (int i = 0; i < layout_operand_count(node); i++) {
        const Value *operand = node->operands[i];
        const Ints *permutation = value_permutation(operand);
        if (!permutation || operand->constant_depth)
            continue;
        int merit = 2 * !layout_is_stretched(node, operand) + will_cancel(fact, node, permutation);
        leader = merit > best ? operand : leader;
        best = merit > best ? merit : best;
    }
    return leader;
}

/* Whether `operand` can be transposed by `inverse` at little or no cost. */
static bool follows_freely(const LayoutFact *fact, const Node *node, const Value *operand, const Ints *inverse) {
    if (operand->constant_depth || layout_is_stretched(node, operand))
        return true;
    const Node *broadcast = value_producer(operand, &op_broadcast);
    if (broadcast)
        return follows_freely(fact, broadcast, broadcast->operands[0], inverse);
    const Ints *own = value_permutation(operand);
    if (own) {
        Ints both = permutation_compose(own, inverse);
        return permutation_keeps_order(&both, &operand->node->operands[0]->shape);
    }
    /* Such a transpose is always free, but with a batch of one it would transpose a transformer's whole residual
     * stream. */
    return fact->origin == ORIGIN_TRANSPOSED && permutation_keeps_order(inverse, &operand->shape);
}

static bool may_enlarge(const Node *node, const Value *leader) {
    if (node->op != &op_gather)
        return layout_is_stretched(node, leader);
    Sym before = leader->shape.dims[((const AxisAttributes *)node->attributes)->axis];
    return !sym_is(sym_le(node->operands[1]->shape.dims[0], before), 1);
}

static bool pays_to_sink(const LayoutFact *fact, const Node *node, const Value *leader) {
    const Ints *permutation = value_permutation(leader);
    Ints inverse = ints_inverse(permutation);
    bool cancels = will_cancel(fact, node, permutation), from_window = fact->origin == ORIGIN_TRANSPOSED;
    bool is_free = true, is_last_use = true;
    for (int i = 0; i < layout_operand_count(node); i++) {
        const Value *operand = node->operands[i];
        is_free &= follows_freely(fact, node, operand, &inverse);
        is_last_use &= operand->uses == 1 || operand->constant_depth || !value_permutation(operand);
    }
    if (cancels && fact->for_window)
        return is_free || from_window;
    /* If another use keeps the transpose, sinking it here only makes a second one. */
    if (!is_free || fact->reads_pinned)
        return false;
    if (cancels)
        return true;
    return !may_enlarge(node, leader) && (from_window || is_last_use || node->op == &op_slice);
}

/* How to sink. Axis i of the node is axis permutation[i] of the node that replaces it. */

static Value *build_transposed(Builder *builder, Value *value, const Ints *permutation) {
    const Node *broadcast = value_producer(value, &op_broadcast);
    if (!broadcast)
        return build_transpose(builder, value, permutation);
    Shape shape = shape_permuted(&value->shape, permutation);
    return build_broadcast(builder, build_transpose(builder, broadcast->operands[0], permutation), &shape);
}

static Value *build_sunk_reduce(Builder *builder, const Node *node, Value *operand, const Ints *inverse) {
    const ReduceAttributes *reduce = node->attributes;
    Ints axes = {0};
    for (int axis = 0; axis < inverse->count; axis++)
        if (ints_contain(&reduce->axes, inverse->at[axis]))
            axes.at[axes.count++] = axis;
    return build_reduce(builder, operand, reduce->kind, &axes);
}

static Value *build_sunk(Builder *builder, const Node *node, Value *const *operands, const Ints *permutation) {
    Ints inverse = ints_inverse(permutation);
    if (node->op == &op_reduce)
        return build_sunk_reduce(builder, node, operands[0], &inverse);
    if (node->op == &op_pad) {
        const PadAttributes *pad = node->attributes;
        PadAttributes sunk = {shape_permuted(&pad->before, &inverse), shape_permuted(&pad->after, &inverse), pad->mode};
        return build_pad(builder, operands[0], operands[1], &sunk);
    }
    if (node->op == &op_slice) {
        const SliceAttributes *slice = node->attributes;
        SliceAttributes sunk = {shape_permuted(&slice->starts, &inverse), shape_permuted(&slice->sizes, &inverse),
                                permutation_compose(&slice->steps, &inverse)};
        return build_slice(builder, operands[0], &sunk);
    }
    if (node->op == &op_broadcast) {
        Shape sunk = shape_permuted(&node->results[0]->shape, &inverse);
        return build_broadcast(builder, operands[0], &sunk);
    }
    if (node->op == &op_concat || node->op == &op_gather) {
        AxisAttributes sunk = {permutation->at[((const AxisAttributes *)node->attributes)->axis]};
        return build_value(builder, node->op, operands, node->operand_count, &sunk);
    }
    return build_like(builder, node, operands);
}

static Value *sink_transpose(Builder *builder, const Node *node) {
    const LayoutFact *fact = layout_fact(builder, node);
    const Value *leader = fact ? choose_leader(fact, node) : NULL;
    if (!leader || !pays_to_sink(fact, node, leader))
        return NULL;
    const Ints *permutation = value_permutation(leader);
    Ints inverse = ints_inverse(permutation);
    Value **operands = ARENA_ARRAY(builder->context->arena, Value *, node->operand_count);
    for (int i = 0; i < node->operand_count; i++) {
        Value *operand = node->operands[i];
        if (operand == leader)
            operands[i] = operand->node->operands[0];
        else
            operands[i] = i < layout_operand_count(node) ? build_transposed(builder, operand, &inverse) : operand;
    }
    return build_transpose(builder, build_sunk(builder, node, operands, permutation), permutation);
}

Status pass_layout(Context *context, Graph *graph) {
    static const Rule sinking_rules[] = {{NULL, sink_transpose}, {0}};
    Arena *scratch = arena_create_scratch(context->arena);
    LayoutFacts facts = layout_analyse(scratch, context, graph);
    const Rule *tables[] = {sinking_rules, layout_reshape_rules, movement_rules, NULL};
    Status status = rewrite_graph(context, graph, tables, &facts);
    arena_free(scratch);
    return status;
}
