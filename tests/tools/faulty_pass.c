/* A fault for `tenon compare` to find. The test command is linked so that this runs in place of the pass `reassociate`.
 * It turns max(a - b, c) into max(b - a, c), but only where nothing else reads the difference. So it vanishes if the
 * difference is made an output, as faults in rewrites and fusion tend to. */
#include "passes/pipeline.h"
#include "passes/rewrite.h"

/* The linker's names for the pass and its stand-in. */
Status real_pass(Context *context, Graph *graph) __asm__("__real_pass_reassociate");
Status faulty_pass(Context *context, Graph *graph) __asm__("__wrap_pass_reassociate");

static Value *swap_difference(Builder *builder, const Node *node) {
    const Node *sub = sole_producer(node->operands[0], &op_sub);
    if (!sub || !sub->operands[1]->constant_depth)
        return NULL;
    Value *swapped = build_binary(builder, &op_sub, sub->operands[1], sub->operands[0]);
    return build_binary(builder, &op_max, swapped, node->operands[1]);
}

Status faulty_pass(Context *context, Graph *graph) {
    static const Rule rules[] = {{&op_max, swap_difference}, {0}};
    TRY(rewrite_graph(context, graph, (const Rule *[]){rules, NULL}, NULL));
    return real_pass(context, graph);
}
