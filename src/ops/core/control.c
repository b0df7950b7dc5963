/* The ops that own regions: if and loop. */
#include "base/integer.h"
#include "ops/define.h"

static bool holds_the_same(const Value *a, const Value *b) {
    return a->kind == b->kind && a->dtype == b->dtype;
}

static Status add_if_result(Builder *builder, Node *node, int number) {
    const Value *then = node->regions[0]->results.at[number];
    const Value *otherwise = node->regions[1]->results.at[number];
    Arena *arena = builder->context->arena;
    if (!holds_the_same(then, otherwise) || (then->kind == KIND_TENSOR && then->shape.rank != otherwise->shape.rank))
        return builder_fail(builder, holds_the_same(then, otherwise) ? BAD_SHAPE : BAD_TYPE,
                            "its branches give %s and %s as output %d", value_type_text(arena, then),
                            value_type_text(arena, otherwise), number);
    if (then->kind != KIND_TENSOR) {
        Shape a = region_export_pattern(node->regions[0], &then->shape);
        Shape b = region_export_pattern(node->regions[1], &otherwise->shape);
        return add_container(builder, node, then->kind, then->dtype, pattern_unite(&a, &b));
    }
    Shape shape = then->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        Sym a = then->shape.dims[axis];
        Sym b = otherwise->shape.dims[axis];
        int64_t low = int_max(int_min(a->low, b->low), 0);
        if (a != b || region_binds_any(node->regions[0], a) || region_binds_any(node->regions[1], b))
            shape.dims[axis] = node_bind_symbol(builder, node, low, int_max(int_max(a->high, b->high), low));
    }
    return add_result(builder, node, then->dtype, &shape);
}

static Status infer_if(Builder *builder, Node *node) {
    const Value *condition = node->operands[0];
    const Region *then = node->regions[0];
    const Region *otherwise = node->regions[1];
    if (condition->kind != KIND_TENSOR || condition->dtype != DTYPE_BOOL)
        return builder_fail(builder, BAD_TYPE, "needs a bool as its condition but gets %s",
                            value_type_text(builder->context->arena, condition));
    REQUIRE(builder, sym_eq(shape_count(builder->pool, &condition->shape), sym_const(builder->pool, 1)), BAD_SHAPE,
            "needs one bool as its condition but gets a tensor of shape %s", shape_of(builder, condition));
    if (then->counter || otherwise->counter || then->parameters.count || otherwise->parameters.count)
        return builder_fail(builder, BAD_ATTRIBUTE, "its branches cannot have inputs");
    if (then->results.count != otherwise->results.count)
        return builder_fail(builder, BAD_TYPE, "its branches give %d and %d outputs", then->results.count,
                            otherwise->results.count);
    for (int i = 0; i < then->results.count; i++)
        TRY(add_if_result(builder, node, i));
    return STATUS_OK;
}

const OpDef op_if = {
    .name = "if", .kind = OP_HOST, .operand_count = 1, .region_count = 2, .on_containers = true, .infer = infer_if};

Node *build_if(Builder *builder, Value *condition, Region *then, Region *otherwise) {
    if (!condition)
        return NULL;
    Region *regions[] = {then, otherwise};
    return build_node(builder,
                      &(NodeSpec){.op = &op_if, .operands = &condition, .operand_count = 1, .regions = regions});
}

/* Whether the body binds `size`, and it is not in `taken` yet. If so, adds it. */
static bool takes_own_size(const Region *body, Sym size, SymSet *taken, Arena *arena) {
    if (!symset_has(body->binds, size) || symset_has(*taken, size))
        return false;
    *taken = symset_union(arena, *taken, size->symbols);
    return true;
}

static Status add_carried_result(Builder *builder, Node *node, int number, SymSet *taken) {
    Arena *arena = builder->context->arena;
    const Region *body = node->regions[0];
    const Value *first = node->operands[number], *parameter = body->parameters.at[number];
    const Value *next = body->results.at[number];
    bool same_dtype = holds_the_same(first, parameter) && holds_the_same(next, parameter);
    Shape shape = parameter->shape, outside = region_export_pattern(body, &shape);
    if (same_dtype && parameter->kind != KIND_TENSOR && shape_equal(&shape, &outside) &&
        pattern_covers(&shape, &first->shape) && pattern_covers(&shape, &next->shape))
        return add_container(builder, node, parameter->kind, parameter->dtype, shape);
    bool fits = same_dtype && parameter->kind == KIND_TENSOR && first->shape.rank == shape.rank &&
                next->shape.rank == shape.rank;
    for (int axis = 0; fits && axis < shape.rank; axis++) {
        Sym size = shape.dims[axis];
        if (takes_own_size(body, size, taken, arena))
            shape.dims[axis] = node_bind_symbol(builder, node, size->low, size->high);
        else
            fits = first->shape.dims[axis] == size && next->shape.dims[axis] == size;
    }
    if (!fits)
        return builder_fail(builder, same_dtype ? BAD_SHAPE : BAD_TYPE,
                            "it carries value %d as %s, but that starts as %s and becomes %s", number,
                            value_type_text(arena, parameter), value_type_text(arena, first),
                            value_type_text(arena, next));
    return add_result(builder, node, parameter->dtype, &shape);
}

static Status add_stacked_result(Builder *builder, Node *node, const Value *part, Sym count) {
    if (part->kind != KIND_TENSOR)
        return builder_fail(builder, BAD_TYPE, "cannot stack %s", value_type_text(builder->context->arena, part));
    if (part->shape.rank == MAX_RANK)
        return builder_fail(builder, BAD_SHAPE, "cannot stack tensors that have %d axes already", MAX_RANK);
    if (dtype_bits(part->dtype) < 8)
        return builder_fail(builder, BAD_TYPE, "cannot stack %s, whose elements share bytes", dtype_name(part->dtype));
    Shape shape = {part->shape.rank + 1, {count}};
    for (int axis = 0; axis < part->shape.rank; axis++) {
        Sym size = part->shape.dims[axis];
        bool varies = region_binds_any(node->regions[0], size);
        shape.dims[axis + 1] = varies ? node_bind_symbol(builder, node, 0, int_max(size->high, 1)) : size;
    }
    return add_result(builder, node, part->dtype, &shape);
}

static bool starts_with_condition(const Region *body) {
    const Value *first = body->parameters.count ? body->parameters.at[0] : NULL;
    return first && first->kind == KIND_TENSOR && first->dtype == DTYPE_BOOL && shape_static_count(&first->shape) == 1;
}

static Status infer_loop(Builder *builder, Node *node) {
    const Region *body = node->regions[0];
    bool conditional = ((const LoopAttributes *)node->attributes)->conditional;
    int carried = node->operand_count;
    if (!body->counter)
        return builder_fail(builder, BAD_ATTRIBUTE, "its body needs a counter");
    if (body->parameters.count != carried || body->results.count < carried)
        return builder_fail(builder, BAD_TYPE, "it carries %d values, but its body takes %d and gives %d", carried,
                            body->parameters.count, body->results.count);
    if (conditional && !starts_with_condition(body))
        return builder_fail(builder, BAD_TYPE, "needs one bool as the first value that it carries");
    SymSet taken = {0};
    for (int i = 0; i < carried; i++)
        TRY(add_carried_result(builder, node, i, &taken));
    if (taken.count != body->binds.count)
        return builder_fail(builder, BAD_SHAPE, "its body binds a symbol that is not the size of a carried value");
    Sym count = sym_max(body->trips, sym_const(builder->pool, 0));
    if (conditional && body->results.count > carried)
        count = node_bind_symbol(builder, node, 0, body->counter->high + 1);
    for (int i = carried; i < body->results.count; i++)
        TRY(add_stacked_result(builder, node, body->results.at[i], count));
    return STATUS_OK;
}

const OpDef op_loop = {
    .name = "loop",
    .kind = OP_HOST,
    .operand_count = VARIADIC,
    .region_count = 1,
    .on_containers = true,
    ATTRIBUTES(LoopAttributes, ATTRIBUTE(LoopAttributes, conditional, BOOL)),
    .infer = infer_loop,
};

Node *build_loop(Builder *builder, const ValueList *initial, Region *body, bool conditional) {
    return build_node(builder,
                      &(NodeSpec){&op_loop, initial->at, initial->count, &(LoopAttributes){conditional}, &body});
}
