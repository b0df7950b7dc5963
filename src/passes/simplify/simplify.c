/* The two passes of exact rewrites: one tidies what was imported, the other what the later passes leave. */
#include "passes/simplify/simplify.h"

#include "passes/permutation.h"
#include "passes/pipeline.h"

Status pass_simplify(Context *context, Graph *graph) {
    const Rule *tables[] = {arithmetic_rules, movement_rules, window_rules, group_rules, slice_rules, NULL};
    return rewrite_graph(context, graph, tables, NULL);
}

/* This waits until after the layout pass, which can sink a transpose but cannot tell what a reshape was. */
static Value *transpose_as_reshape(Builder *builder, const Node *node) {
    const Value *result = node->results[0];
    if (!permutation_keeps_order(value_permutation(result), &node->operands[0]->shape))
        return NULL;
    return build_reshape(builder, node->operands[0], &result->shape);
}

Status pass_clean_up(Context *context, Graph *graph) {
    static const Rule late_rules[] = {{&op_transpose, transpose_as_reshape}, {0}};
    const Rule *tables[] = {arithmetic_rules, movement_rules, window_rules, late_rules, NULL};
    TRY(rewrite_graph(context, graph, tables, NULL));
    return pass_cse(context, graph);
}
