/* Evaluates values that depend on no input. */
#include "import/closed.h"

#include "ops/constant.h"

/* Bounds the recursion here and in the evaluator. */
enum { MAX_DEPTH = 200 };

static bool reads_only_constants(Map *known, const Value *value, int depth) {
    if (value->constant_depth || map_get_pointer(known, value))
        return true;
    const Node *node = value->node;
    if (!node || !node->op->meaning || shape_static_count(&value->shape) < 0 || depth == MAX_DEPTH)
        return false;
    for (int i = 0; i < node->operand_count; i++)
        if (!reads_only_constants(known, node->operands[i], depth + 1))
            return false;
    map_put_pointer(known, value, value);
    return true;
}

static bool uses_only_its_index(const Tabulation *table) {
    SymSet rest = table->element->symbols;
    for (int axis = 0; axis < table->shape.rank; axis++)
        rest = symset_without(table->element->pool->arena, rest, table->index.at[axis]);
    return !rest.count;
}

const void *evaluate_closed(Builder *builder, const Value *value) {
    Arena *arena = builder->context->arena;
    if (builder->failed || !reads_only_constants(&(Map){.arena = arena}, value, 0))
        return NULL;
    if (value->data)
        return value->data;
    Tabulation table = constant_tabulation(builder->pool, value);
    int64_t count = shape_static_count(&value->shape);
    void *data = arena_array(arena, (size_t)count, (size_t)dtype_bytes(value->dtype, 1));
    return uses_only_its_index(&table) && !tabulate(&table, 0, count, data) ? data : NULL;
}
