/* Which sizes follow from the shapes of the inputs. */
#include "passes/analysis/input_sizes.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "ops/ops.h"

enum { TYPICAL_BATCH = 1, TYPICAL_LENGTH = 128, TYPICAL_SIDE = 224, IMAGE_RANK = 4 };

SymSet input_symbols(Arena *arena, const Graph *graph) {
    SymSet symbols = {0};
    for (int i = 0; i < graph->body->parameters.count; i++) {
        const Shape *shape = &graph->body->parameters.at[i]->shape;
        for (int axis = 0; axis < shape->rank; axis++)
            symbols = symset_union(arena, symbols, shape->dims[axis]->symbols);
    }
    return symbols;
}

bool is_known_at_start(SymSet inputs, Sym value) {
    for (int i = 0; i < value->symbols.count; i++)
        if (!symset_has(inputs, value->symbols.at[i]))
            return false;
    return true;
}

static void guess(Sym size, int64_t value) {
    if (size->kind == SYM_SYMBOL && !sym_has_typical(size))
        sym_set_typical(size, value);
}

/* Later axes go first, so that a length which is also some input's first axis does not count as a batch. */
void input_sizes_guess(const Graph *graph) {
    const ValueList *inputs = &graph->body->parameters;
    for (int axis = MAX_RANK - 1; axis >= 0; axis--) {
        for (int i = 0; i < inputs->count; i++) {
            const Shape *shape = &inputs->at[i]->shape;
            if (axis < shape->rank)
                guess(shape->dims[axis], !axis                       ? TYPICAL_BATCH
                                         : shape->rank == IMAGE_RANK ? TYPICAL_SIDE
                                                                     : TYPICAL_LENGTH);
        }
    }
}

static int64_t value_required(Sym condition, Sym symbol) {
    if (!sym_uses(condition, symbol))
        return 0;
    if (condition->kind == SYM_MIN) {
        int64_t left = value_required(condition->left, symbol);
        return left ? left : value_required(condition->right, symbol);
    }
    Sym difference = condition->kind == SYM_IS_ZERO ? condition->left : NULL;
    if (!difference || difference->kind != SYM_SUM || difference->term_count != 1 ||
        difference->terms[0].factor != symbol)
        return 0;
    return int_max(-difference->value / difference->terms[0].coefficient, 0);
}

int64_t input_size_required(const Graph *graph, Sym symbol) {
    int64_t required = 0;
    for (const Node *node = graph->body->first; node && !required; node = node->next)
        if (node->op == &op_guard)
            required = value_required(((const GuardAttributes *)node->attributes)->condition, symbol);
    return required;
}
