/* Which sizes follow from the shapes of the inputs. */
#include "passes/analysis/input_sizes.h"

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
