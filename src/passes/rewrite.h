/* The driver of rewrite rules. It goes through the graph once, in order, and offers each node to the rules for its op.
 *
 * A rule sees operands that have been rewritten already, with Value.uses up to date. It returns a value to stand for
 * the node's one result, or NULL. The driver does the rest: it replaces uses, transfers locations, folds nodes whose
 * operands have become constant, inlines an `if` on a constant, and offers the nodes that a rule built to the
 * rules in turn. It discards a replacement that could not be built, that has another type, or that turns a constant
 * into a run-time value. So a value's type never changes, and every guard stays as valid as it was. */
#ifndef TENON_PASSES_REWRITE_H
#define TENON_PASSES_REWRITE_H

#include "ops/ops.h"

typedef struct Rule {
    const OpDef *root; /* NULL for any op but those of the host */
    Value *(*apply)(Builder *builder, const Node *node);
} Rule;

/* `tables` ends with NULL, and each table with an empty rule. The first rule that gives a value wins. */
MUST_CHECK Status rewrite_graph(Context *context, Graph *graph, const Rule *const *tables, void *state);

/* For rules: the `state` given to rewrite_graph. */
void *rewrite_state(const Builder *builder);
/* For rules: the op of `node`, with its attributes, on other operands. */
Value *build_like(Builder *builder, const Node *node, Value *const *operands);
/* The producer of `value` if it is an `op` and nothing else uses the value, else NULL. */
Node *sole_producer(const Value *value, const OpDef *op);

#endif
