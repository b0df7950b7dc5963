/* Finds the concatenations that need no copy: their operands are computed in place in the result. */
#include "passes/analysis/placement.h"

#include "ops/ops.h"
#include "passes/analysis/input_sizes.h"

enum { PLACING_LEVEL = 2 };

typedef struct Placer {
    Pool *pool;
    const Graph *graph;
    SymSet input_symbols;
    Placement *placements;
    int *dense; /* by value id: how often the host reads it, and so needs it in memory of its own */
} Placer;

static void find_dense(int *dense, const Region *region) {
    FOR_EACH_NODE (node, region) {
        for (int i = 0; i < node->operand_count; i++)
            dense[node->operands[i]->id] += node->op->kind == OP_HOST;
        for (int i = 0; i < node->region_count; i++)
            find_dense(dense, node->regions[i]);
    }
    for (int i = 0; i < region->results.count; i++) {
        const Value *result = region->results.at[i];
        dense[result->id]++;
        for (; value_producer(result, &op_reshape); result = result->node->operands[0])
            dense[result->node->operands[0]->id]++;
    }
}

static bool can_be_placed(const Placer *placer, const Value *value, const Region *region) {
    const Node *node = value->node;
    return node && node->parent == region && !node->fused && !value->constant_depth && !placer->dense[value->id] &&
           node->op->kind != OP_HOST && node->op->kind != OP_ORDERED && node->op->kind != OP_SOURCE &&
           node->op != &op_reshape && !placer->placements[value->id].whole;
}

static bool is_sized_at_start(const Placer *placer, const Node *node, Sym size) {
    return sym_is_const(size) ||
           (node->parent == placer->graph->body && is_known_at_start(placer->input_symbols, size));
}

/* A part is computed before the concatenation's guards run, so it must fit its slice even if they would fail. */
static bool parts_fit(const Placer *placer, const Node *concat, int axis) {
    const Shape *whole = &concat->results[0]->shape;
    for (int i = 0; i < concat->operand_count; i++) {
        const Shape *part = &concat->operands[i]->shape;
        for (int other = 0; other < whole->rank; other++)
            if (other != axis && part->dims[other] != whole->dims[other])
                return false;
        if (!is_sized_at_start(placer, concat, part->dims[axis]))
            return false;
    }
    return true;
}

/* The result must be allocated before its first part is computed, and the parts' offsets must stay simple. */
static bool can_hold_parts(const Placer *placer, const Node *concat, int axis) {
    const Value *whole = concat->results[0];
    const Shape *shape = &whole->shape;
    for (int i = 0; i < shape->rank; i++)
        if (!is_sized_at_start(placer, concat, shape->dims[i]))
            return false;
    bool is_rows = axis == shape->rank - 1 && sym_is_const(shape->dims[axis]);
    return !placer->dense[whole->id] && !dtype_is_packed(whole->dtype) &&
           (is_rows || sym_is(shape_product(placer->pool, shape, 0, axis), 1));
}

/* Whether the parts are already adjacent in another concatenation, as in a DenseNet block, where each extends the
 * last. */
static bool lie_together(const Placement *placements, const Node *concat, int axis) {
    const Placement *first = &placements[concat->operands[0]->id];
    Sym start = first->start;
    for (int i = 0; i < concat->operand_count; i++) {
        const Placement *part = &placements[concat->operands[i]->id];
        if (!part->whole || part->whole != first->whole || part->axis != axis || part->start != start)
            return false;
        start = sym_add(start, concat->operands[i]->shape.dims[axis]);
    }
    return true;
}

/* Whether its other sizes are known to be the result's. The guard that checks them runs only after it is computed. */
static bool surely_fits(const Value *part, const Value *whole, int axis) {
    Shape shape = part->shape;
    shape.dims[axis] = whole->shape.dims[axis];
    return shape_equal(&shape, &whole->shape);
}

static void place_parts(const Placer *placer, const Node *concat) {
    Placement *placements = placer->placements;
    const Value *result = concat->results[0];
    int axis = (int)((const AxisAttributes *)concat->attributes)->axis;
    if (!parts_fit(placer, concat, axis))
        return;
    if (lie_together(placements, concat, axis) && can_be_placed(placer, result, concat->parent)) {
        placements[result->id] = placements[concat->operands[0]->id];
        return;
    }
    Placement place = placements[result->id];
    if (place.whole ? place.axis != axis : !can_hold_parts(placer, concat, axis))
        return;
    if (!place.whole)
        place = (Placement){.whole = result, .axis = axis, .start = sym_const(placer->pool, 0)};
    for (int i = 0; i < concat->operand_count; i++) {
        const Value *part = concat->operands[i];
        if (can_be_placed(placer, part, concat->parent) && surely_fits(part, result, axis))
            placements[part->id] = place;
        place.start = sym_add(place.start, part->shape.dims[axis]);
    }
}

static void place_region(const Placer *placer, const Region *region) {
    FOR_EACH_NODE_REVERSED (node, region) {
        for (int i = 0; i < node->region_count; i++)
            place_region(placer, node->regions[i]);
        if (node->op == &op_concat && !node->results[0]->constant_depth)
            place_parts(placer, node);
    }
}

Placement *placements_find(Context *context, const Graph *graph, int level) {
    Arena *arena = context->arena;
    Placement *placements = ARENA_ARRAY(arena, Placement, context->value_count);
    if (level < PLACING_LEVEL)
        return placements;
    Placer placer = {context->pool, graph, input_symbols(arena, graph), placements,
                     ARENA_ARRAY(arena, int, context->value_count)};
    find_dense(placer.dense, graph->body);
    place_region(&placer, graph->body);
    return placements;
}

/* Nothing else may read the input, which has the output's layout if the two are bound as a state. */
static bool appends(const Graph *graph, const Node *concat) {
    const Value *past = concat->operands[0];
    return concat->parent == graph->body && !past->node && past->uses == 1 && !dtype_is_packed(past->dtype) &&
           past->dtype != DTYPE_STRING &&
           !sym_is_const(past->shape.dims[((const AxisAttributes *)concat->attributes)->axis]);
}

void placements_add_appends(Context *context, const Graph *graph, int level, bool kernels_move, Placement *placements) {
    int *dense = ARENA_ARRAY(context->arena, int, context->value_count);
    find_dense(dense, graph->body);
    for (int i = 0; i < graph->body->results.count && level >= PLACING_LEVEL; i++) {
        const Value *output = graph->body->results.at[i];
        const Node *concat = value_producer(output, &op_concat);
        if (!concat || dense[output->id] != 1 || !appends(graph, concat) || !shape_static_count(&output->shape))
            continue;
        placements[output->id].axis = (int)((const AxisAttributes *)concat->attributes)->axis;
        placements[output->id].capacity = sym_symbol(context->pool, "capacity", 0, INT64_MAX / 2);
        if (kernels_move)
            placements[concat->operands[0]->id] =
                (Placement){.axis = placements[output->id].axis,
                            .capacity = sym_symbol(context->pool, "capacity", 0, INT64_MAX / 2)};
    }
}

Shape stored_shape(const Placement *placements, const Value *value) {
    const Placement *place = &placements[value->id];
    Shape shape = value->shape;
    if (place->capacity)
        shape.dims[place->axis] = place->capacity;
    return shape;
}
