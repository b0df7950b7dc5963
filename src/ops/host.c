/* The ops of the host program: guard, bind and if. */
#include "base/integer.h"
#include "ops/define.h"

static Status infer_guard(Builder *builder, Node *node) {
    const GuardAttributes *guard = node->attributes;
    if (!guard->condition || !guard->code || !guard->message)
        return builder_fail(builder, BAD_ATTRIBUTE, "needs a condition, a code and a message");
    return STATUS_OK;
}

const OpDef op_guard = {
    .name = "guard",
    .kind = OP_HOST,
    .has_effect = true,
    ATTRIBUTES(GuardAttributes, ATTRIBUTE(GuardAttributes, condition, SYM), ATTRIBUTE(GuardAttributes, code, TEXT),
               ATTRIBUTE(GuardAttributes, message, TEXT)),
    .infer = infer_guard,
};

static Status infer_bind(Builder *builder, Node *node) {
    const Value *input = node->operands[0];
    if (dtype_is_float(input->dtype))
        return builder_fail(builder, BAD_TYPE, "needs integers but gets %s", dtype_name(input->dtype));
    int64_t count = shape_static_count(&input->shape);
    if (count < 0 || count > MAX_SYMBOLIC_ELEMENTS)
        return builder_fail(builder, BAD_SHAPE, "needs a fixed number of integers, at most %d, but gets shape %s",
                            MAX_SYMBOLIC_ELEMENTS, shape_of(builder, input));
    DType range = input->dtype == DTYPE_U64 ? DTYPE_I64 : input->dtype;
    for (int64_t i = 0; i < count; i++)
        node_bind_symbol(builder, node, dtype_lowest(range).i, dtype_highest(range).i);
    return STATUS_OK;
}

const OpDef op_bind = {.name = "bind", .kind = OP_HOST, .operand_count = 1, .has_effect = true, .infer = infer_bind};

static bool bound_inside(const Region *region, Sym size) {
    FOR_EACH_NODE (node, region)
        for (int i = 0; i < node->binds.count; i++)
            if (sym_uses(size, node->binds.at[i]))
                return true;
    return false;
}

static Status add_if_result(Builder *builder, Node *node, int number) {
    const Value *then = node->regions[0]->results.at[number];
    const Value *otherwise = node->regions[1]->results.at[number];
    Arena *arena = builder->context->arena;
    if (then->dtype != otherwise->dtype || then->shape.rank != otherwise->shape.rank)
        return builder_fail(builder, then->dtype != otherwise->dtype ? BAD_TYPE : BAD_SHAPE,
                            "its branches give %s and %s as output %d", value_type_text(arena, then),
                            value_type_text(arena, otherwise), number);
    Shape shape = then->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        Sym a = then->shape.dims[axis];
        Sym b = otherwise->shape.dims[axis];
        int64_t low = int_max(int_min(a->low, b->low), 0);
        if (a != b || bound_inside(node->regions[0], a) || bound_inside(node->regions[1], b))
            shape.dims[axis] = node_bind_symbol(builder, node, low, int_max(int_max(a->high, b->high), low));
    }
    return add_result(builder, node, then->dtype, &shape);
}

static Status infer_if(Builder *builder, Node *node) {
    const Value *condition = node->operands[0];
    const Region *then = node->regions[0];
    const Region *otherwise = node->regions[1];
    if (condition->dtype != DTYPE_BOOL)
        return builder_fail(builder, BAD_TYPE, "needs a bool as its condition but gets %s",
                            dtype_name(condition->dtype));
    REQUIRE(builder, sym_eq(shape_count(builder->pool, &condition->shape), sym_const(builder->pool, 1)), BAD_SHAPE,
            "needs one bool as its condition but gets a tensor of shape %s", shape_of(builder, condition));
    if (then->parameters.count > 0 || otherwise->parameters.count > 0)
        return builder_fail(builder, BAD_ATTRIBUTE, "its branches cannot have inputs");
    if (then->results.count != otherwise->results.count)
        return builder_fail(builder, BAD_TYPE, "its branches give %d and %d outputs", then->results.count,
                            otherwise->results.count);
    for (int i = 0; i < then->results.count; i++)
        TRY(add_if_result(builder, node, i));
    return STATUS_OK;
}

const OpDef op_if = {.name = "if", .kind = OP_HOST, .operand_count = 1, .region_count = 2, .infer = infer_if};

const Sym *build_elements(Builder *builder, Value *a) {
    if (builder->failed || !a)
        return NULL;
    if (a->elements)
        return a->elements;
    if (shape_static_count(&a->shape) == 0)
        return ARENA_NEW(builder->context->arena, Sym);
    Node *node = build_node(builder, &(NodeSpec){.op = &op_bind, .operands = &a, .operand_count = 1});
    return node ? node->binds.at : NULL;
}

Node *build_if(Builder *builder, Value *condition, Region *then, Region *otherwise) {
    if (!condition)
        return NULL;
    Region *regions[] = {then, otherwise};
    return build_node(builder,
                      &(NodeSpec){.op = &op_if, .operands = &condition, .operand_count = 1, .regions = regions});
}
