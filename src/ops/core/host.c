/* The ops that check and bind symbols: guard and bind. */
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
    if (!dtype_is_whole(input->dtype))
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
