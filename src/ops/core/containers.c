/* The type rules of the ops on sequences and optionals. */
#include "ops/core/containers.h"

#include "ops/define.h"

#define CONTAINER_OP(text, operands, ...) \
    const OpDef op_##text = {             \
        .name = #text, .kind = OP_HOST, .operand_count = operands, .on_containers = true, __VA_ARGS__}
#define POSITION ATTRIBUTES(PositionAttributes, ATTRIBUTE(PositionAttributes, position, SYM))

Status add_container(Builder *builder, Node *node, Kind kind, DType dtype, Shape pattern) {
    node_add_result(builder, node, dtype, &pattern)->kind = kind;
    return STATUS_OK;
}

static Status expect(Builder *builder, bool holds, const char *wanted, const Value *value) {
    return holds ? STATUS_OK
                 : builder_fail(builder, BAD_TYPE, "needs %s but gets %s", wanted,
                                value_type_text(builder->context->arena, value));
}

static Status expect_sequence(Builder *builder, const Value *value) {
    return expect(builder, value->kind == KIND_SEQUENCE, "a sequence", value);
}

static Status expect_optional(Builder *builder, const Value *value) {
    return expect(builder, value->kind & KIND_OPTIONAL, "an optional", value);
}

/* Adds the operands from `first` on to a sequence of `pattern`. */
static Status add_sequence_with(Builder *builder, Node *node, int first, DType dtype, Shape pattern) {
    for (int i = first; i < node->operand_count; i++) {
        const Value *tensor = node->operands[i];
        TRY(expect(builder, tensor->kind == KIND_TENSOR && tensor->dtype == dtype,
                   arena_format(builder->context->arena, "a tensor of %s", dtype_name(dtype)), tensor));
        pattern = pattern_unite(&pattern, &tensor->shape);
    }
    return add_container(builder, node, KIND_SEQUENCE, dtype, pattern);
}

static Status infer_sequence(Builder *builder, Node *node) {
    DType dtype = ((const SequenceAttributes *)node->attributes)->dtype;
    TRY(check_dtype(builder, dtype));
    return add_sequence_with(builder, node, 0, dtype, (Shape){.rank = NO_RANK});
}

static Status infer_edit(Builder *builder, Node *node) {
    const Value *sequence = node->operands[0];
    TRY(expect_sequence(builder, sequence));
    return add_sequence_with(builder, node, 1, sequence->dtype, sequence->shape);
}

static Status check_has_rank(Builder *builder, const Value *container) {
    if (container->shape.rank == NO_RANK)
        return builder_fail(builder, container->kind == KIND_SEQUENCE ? "index-out-of-range" : "absent-optional",
                            "its input never holds a tensor");
    return expect(builder, container->shape.rank != ANY_RANK, "tensors of one known rank", container);
}

static Status add_taken_result(Builder *builder, Node *node, Shape shape) {
    for (int axis = 0; axis < shape.rank; axis++)
        if (sym_is(shape.dims[axis], ANY_SIZE))
            shape.dims[axis] = node_bind_symbol(builder, node, 0, MAX_TRIPS);
    return add_result(builder, node, node->operands[0]->dtype, &shape);
}

static Status infer_at(Builder *builder, Node *node) {
    TRY(expect_sequence(builder, node->operands[0]));
    TRY(check_has_rank(builder, node->operands[0]));
    return add_taken_result(builder, node, node->operands[0]->shape);
}

static Status infer_length(Builder *builder, Node *node) {
    TRY(expect_sequence(builder, node->operands[0]));
    node_bind_symbol(builder, node, 0, MAX_TRIPS);
    return STATUS_OK;
}

static Status infer_join(Builder *builder, Node *node) {
    const JoinAttributes *join = node->attributes;
    const Value *sequence = node->operands[0];
    TRY(expect_sequence(builder, sequence));
    TRY(check_has_rank(builder, sequence));
    TRY(expect(builder, dtype_bits(sequence->dtype) >= 8, "elements of whole bytes", sequence));
    Shape shape = {.rank = sequence->shape.rank + join->stacks};
    if (join->axis < 0 || join->axis >= shape.rank || shape.rank > MAX_RANK)
        return builder_fail(builder, BAD_ATTRIBUTE, "its axis is out of range for %s",
                            value_type_text(builder->context->arena, sequence));
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis == join->axis ? sym_const(builder->pool, ANY_SIZE)
                                              : sequence->shape.dims[axis - (join->stacks && axis > join->axis)];
    return add_taken_result(builder, node, shape);
}

static Status infer_optional(Builder *builder, Node *node) {
    const Value *value = node->operands[0];
    TRY(expect(builder, !(value->kind & KIND_OPTIONAL), "a tensor or a sequence", value));
    return add_container(builder, node, value->kind | KIND_OPTIONAL, value->dtype, value->shape);
}

static Status infer_absent(Builder *builder, Node *node) {
    const AbsentAttributes *absent = node->attributes;
    TRY(check_dtype(builder, absent->dtype));
    return add_container(builder, node, absent->sequence ? KIND_OPTIONAL_SEQUENCE : KIND_OPTIONAL, absent->dtype,
                         (Shape){.rank = NO_RANK});
}

static Status infer_has(Builder *builder, Node *node) {
    TRY(expect_optional(builder, node->operands[0]));
    node_bind_symbol(builder, node, 0, 1);
    return STATUS_OK;
}

static Status infer_get(Builder *builder, Node *node) {
    const Value *optional = node->operands[0];
    TRY(expect_optional(builder, optional));
    if (optional->kind & KIND_SEQUENCE)
        return add_container(builder, node, KIND_SEQUENCE, optional->dtype, optional->shape);
    TRY(check_has_rank(builder, optional));
    return add_taken_result(builder, node, optional->shape);
}

CONTAINER_OP(sequence, VARIADIC, ATTRIBUTES(SequenceAttributes, ATTRIBUTE(SequenceAttributes, dtype, DTYPE)),
             .infer = infer_sequence);
CONTAINER_OP(sequence_insert, 2, POSITION, .infer = infer_edit);
CONTAINER_OP(sequence_append, 2, .infer = infer_edit);
CONTAINER_OP(sequence_erase, 1, POSITION, .infer = infer_edit);
CONTAINER_OP(sequence_at, 1, POSITION, .infer = infer_at);
CONTAINER_OP(sequence_length, 1, .infer = infer_length);
CONTAINER_OP(sequence_join, 1,
             ATTRIBUTES(JoinAttributes, ATTRIBUTE(JoinAttributes, axis, INT), ATTRIBUTE(JoinAttributes, stacks, BOOL)),
             .infer = infer_join);
CONTAINER_OP(optional, 1, .infer = infer_optional);
CONTAINER_OP(absent, 0,
             ATTRIBUTES(AbsentAttributes, ATTRIBUTE(AbsentAttributes, dtype, DTYPE),
                        ATTRIBUTE(AbsentAttributes, sequence, BOOL)),
             .infer = infer_absent);
CONTAINER_OP(optional_has, 1, .infer = infer_has);
CONTAINER_OP(optional_get, 1, .infer = infer_get);
