/* Sequences and optionals. Like the other helpers, these return NULL after a failure. */
#include "layers/containers.h"

#include "layers/rearrange.h"

#include <inttypes.h>

static Value *build_result(Builder *builder, const OpDef *op, Value *const *operands, int count,
                           const void *attributes) {
    Node *node = build_node(builder, &(NodeSpec){op, operands, count, attributes, NULL});
    return node ? node->results[0] : NULL;
}

static Sym build_bound(Builder *builder, const OpDef *op, Value *operand) {
    Node *node = build_node(builder, &(NodeSpec){.op = op, .operands = &operand, .operand_count = 1});
    return node ? node->binds.at[0] : NULL;
}

const Node *sequence_contents(const Value *sequence) {
    return sequence ? value_producer(sequence, &op_sequence) : NULL;
}

Value *sequence_create(Builder *builder, DType dtype, Value *const *tensors, int count) {
    return build_result(builder, &op_sequence, tensors, count, &(SequenceAttributes){dtype});
}

/* The index in a known sequence, or else -1. `past` is 1 where the position may be that of the end. */
static int known_index(Builder *builder, const Value *sequence, Sym position, int past) {
    const Node *known = builder->failed ? NULL : sequence_contents(sequence);
    if (!known || (position && !sym_is_const(position)))
        return -1;
    int64_t count = known->operand_count, index = position ? position->value : count;
    if (index >= -count && index < count + past)
        return (int)(index < 0 ? index + count : index);
    refuse(builder, "index-out-of-range", "position %" PRId64 " is outside a sequence of %" PRId64, index, count);
    return -1;
}

/* A known sequence with `tensor` inserted at `index`, or with that element erased if `tensor` is NULL. */
static Value *edit_known(Builder *builder, const Value *sequence, int index, Value *tensor) {
    const Node *known = sequence->node;
    ValueList tensors = {0};
    for (int i = 0; i <= known->operand_count; i++) {
        if (i == index && tensor)
            LIST_PUSH(builder->context->arena, tensors, tensor);
        if (i < known->operand_count && (i != index || tensor))
            LIST_PUSH(builder->context->arena, tensors, known->operands[i]);
    }
    return sequence_create(builder, sequence->dtype, tensors.at, tensors.count);
}

Value *sequence_insert(Builder *builder, Value *sequence, Value *tensor, Sym position) {
    int index = known_index(builder, sequence, position, 1);
    if (index >= 0 && sequence->node->operand_count < MAX_KNOWN_LENGTH)
        return edit_known(builder, sequence, index, tensor);
    return build_result(builder, position ? &op_sequence_insert : &op_sequence_append, (Value *[]){sequence, tensor}, 2,
                        position ? &(PositionAttributes){position} : NULL);
}

Value *sequence_erase(Builder *builder, Value *sequence, Sym position) {
    int index = known_index(builder, sequence, position, 0);
    return index >= 0 ? edit_known(builder, sequence, index, NULL)
                      : build_result(builder, &op_sequence_erase, &sequence, 1, &(PositionAttributes){position});
}

Value *sequence_at(Builder *builder, Value *sequence, Sym position) {
    int index = known_index(builder, sequence, position, 0);
    return index >= 0 ? sequence->node->operands[index]
                      : build_result(builder, &op_sequence_at, &sequence, 1, &(PositionAttributes){position});
}

Sym sequence_length(Builder *builder, Value *sequence) {
    const Node *known = sequence_contents(sequence);
    return known ? sym_const(builder->pool, known->operand_count) : build_bound(builder, &op_sequence_length, sequence);
}

Value *sequence_join(Builder *builder, Value *sequence, int axis, bool stacks) {
    const Node *known = sequence_contents(sequence);
    if (!known || !known->operand_count)
        return build_result(builder, &op_sequence_join, &sequence, 1, &(JoinAttributes){axis, stacks});
    Value **parts = ARENA_ARRAY(builder->context->arena, Value *, known->operand_count);
    for (int i = 0; i < known->operand_count; i++)
        parts[i] = stacks ? rearrange_unsqueeze(builder, known->operands[i], &(Ints){1, {axis}}) : known->operands[i];
    return builder->failed ? NULL : build_concat(builder, parts, known->operand_count, axis);
}

Value *optional_create(Builder *builder, Value *value) {
    return build_result(builder, &op_optional, &value, 1, NULL);
}

Value *optional_absent(Builder *builder, DType dtype, bool of_sequence) {
    return build_result(builder, &op_absent, NULL, 0, &(AbsentAttributes){dtype, of_sequence});
}

Sym optional_has(Builder *builder, Value *optional) {
    bool is_present = !(optional->kind & KIND_OPTIONAL) || value_producer(optional, &op_optional);
    if (is_present || value_producer(optional, &op_absent))
        return sym_const(builder->pool, is_present);
    return build_bound(builder, &op_optional_has, optional);
}

Value *optional_get(Builder *builder, Value *optional) {
    if (!(optional->kind & KIND_OPTIONAL))
        return optional;
    const Node *known = value_producer(optional, &op_optional);
    return known ? known->operands[0] : build_result(builder, &op_optional_get, &optional, 1, NULL);
}
