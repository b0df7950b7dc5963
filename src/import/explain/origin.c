/* Traces a size back through the core ops, but reports only the user's own layers. So the transposes and reshapes
 * that an importer wraps around an op cancel out, and never appear in a message. */
#include "import/explain/origin.h"

#include "ops/ops.h"

static void index_values(Map *index, const NamedValues *values, const OutlineLayer *layer) {
    for (const NamedValue *named = values->at; named && named < values->at + values->count; named++)
        if (named->value && !map_get_pointer(index, named->value))
            map_put_pointer(index, named->value, arena_copy(index->arena, &(Known){named->name, layer}, sizeof(Known)));
}

Map origin_index(const Context *context) {
    Map index = {.arena = context->arena};
    for (int i = 0; i < context->outline.count; i++) {
        const OutlineLayer *layer = context->outline.at[i];
        index_values(&index, &layer->inputs, NULL);
        index_values(&index, &layer->outputs, layer->inputs.count ? layer : NULL);
    }
    return index;
}

static const ValueAxis nowhere = {NULL, 0};

/* Finds the operand's axes that cover the same elements as `at`. A single axis is the answer; several become the
 * origin's factors. */
static ValueAxis before_reshape(const Value *operand, ValueAxis at, Origin *origin) {
    Pool *pool = axis_size(at)->pool;
    const Shape *from = &operand->shape;
    Sym outer = shape_product(pool, &at.value->shape, 0, at.axis);
    for (int begin = 0; begin < from->rank; begin++) {
        if (shape_product(pool, from, 0, begin) != outer)
            continue;
        if (from->dims[begin] == axis_size(at))
            return (ValueAxis){operand, begin};
        for (int end = begin + 2; end <= from->rank && !sym_is(from->dims[begin], 1); end++) {
            if (shape_product(pool, from, begin, end) != axis_size(at))
                continue;
            for (int axis = begin; axis < end; axis++)
                if (!sym_is(from->dims[axis], 1))
                    origin->factors[origin->factor_count++] = (ValueAxis){operand, axis};
            return nowhere;
        }
    }
    return nowhere;
}

static ValueAxis before_gather(const Node *node, int axis) {
    int picked = (int)((const AxisAttributes *)node->attributes)->axis, rank = node->operands[1]->shape.rank;
    if (axis >= picked && axis < picked + rank)
        return (ValueAxis){node->operands[1], axis - picked};
    return (ValueAxis){node->operands[0], axis < picked ? axis : axis - rank + 1};
}

/* Finds an operand with the same size on the same axis, preferring the data to a bias that was added to it. */
static ValueAxis before_any(const Node *node, ValueAxis at) {
    ValueAxis best = nowhere;
    for (int i = 0; i < node->operand_count; i++) {
        const Value *operand = node->operands[i];
        if (operand->shape.rank == at.value->shape.rank && operand->shape.dims[at.axis] == axis_size(at) &&
            (!best.value || (best.value->constant_depth && !operand->constant_depth)))
            best = (ValueAxis){operand, at.axis};
    }
    return best;
}

static ValueAxis step_back(ValueAxis at, Origin *origin) {
    const Node *node = at.value->folded_from ? at.value->folded_from : at.value->node;
    if (!node || node->region_count)
        return nowhere;
    const OpDef *op = node->op;
    int last = at.value->shape.rank - 1;
    if (op == &op_transpose)
        return (ValueAxis){node->operands[0],
                           (int)((const TransposeAttributes *)node->attributes)->permutation.at[at.axis]};
    if (op == &op_reshape)
        return before_reshape(node->operands[0], at, origin);
    if (op == &op_gather)
        return before_gather(node, at.axis);
    if (op == &op_matmul && at.axis >= last - 1)
        return (ValueAxis){node->operands[at.axis == last], at.axis};
    if (op == &op_conv && at.axis == last)
        return (ValueAxis){node->operands[1], 0};
    if (op == &op_conv || op == &op_pool || op == &op_pad || op == &op_slice)
        return (ValueAxis){node->operands[0], at.axis};
    return before_any(node, at);
}

Origin origin_trace(const Map *index, ValueAxis size) {
    Origin origin = {0};
    for (ValueAxis at = size; at.value; at = step_back(at, &origin)) {
        const Known *known = map_get_pointer(index, at.value);
        if (!known)
            continue;
        if (origin.known && axis_size(at) != axis_size(origin.at))
            LIST_PUSH(index->arena, origin.resized, origin.known->layer);
        else if (origin.known && at.axis != origin.at.axis)
            LIST_PUSH(index->arena, origin.moved, origin.known->layer);
        origin.known = known;
        origin.at = at;
        if (!known->layer)
            break;
    }
    return origin;
}
