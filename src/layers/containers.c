/* Sequences and optionals. Like the other helpers, these return NULL after a failure. */
#include "layers/containers.h"

#include "layers/rearrange.h"
#include "layers/repeat.h"

#include <inttypes.h>

/* Each edit of a known sequence copies its list of values, so a longer one is left to run time. */
enum { MAX_KNOWN_LENGTH = 1024 };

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

/* Splitting. An iteration appends one part, and carries the sequence and then where the next part starts. */

typedef struct Split {
    Value *x;
    int axis;
    Sym size; /* of every part, or else */
    Value *sizes;
    bool drops_axis;
} Split;

static void append_part(Builder *builder, Iteration *iteration, const Split *split, Sym start, Sym size) {
    Value *part = build_slice_axis(builder, split->x, split->axis, start, size);
    if (split->drops_axis)
        part = rearrange_squeeze(builder, part, &(Ints){1, {split->axis}});
    LIST_PUSH(builder->context->arena, iteration->results, sequence_insert(builder, iteration->carried[0], part, NULL));
}

static void append_even_part(Builder *builder, void *user, Iteration *iteration) {
    const Split *split = user;
    Sym start = sym_mul(iteration->counter, split->size), left = sym_sub(split->x->shape.dims[split->axis], start);
    append_part(builder, iteration, split, start, sym_is(split->size, 1) ? split->size : sym_min(split->size, left));
}

static void append_listed_part(Builder *builder, void *user, Iteration *iteration) {
    const Split *split = user;
    Value *listed = build_cast(builder, repeat_element(builder, split->sizes, 0, iteration->counter, false), DTYPE_I64);
    const Sym *start = build_elements(builder, iteration->carried[1]), *size = build_elements(builder, listed);
    if (!size || !ENSURE(builder, sym_le(sym_const(builder->pool, 0), *size), "shape-mismatch",
                         "the size of a part is negative"))
        return;
    append_part(builder, iteration, split, *start, *size);
    LIST_PUSH(builder->context->arena, iteration->results, numpy_size(builder, sym_add(*start, *size), DTYPE_I64));
}

static Value *const *build_parts(Builder *builder, Repeat repeat) {
    bool dissolves = sym_is_const(repeat.trips) && repeat.trips->value <= MAX_KNOWN_LENGTH;
    return dissolves ? repeat_unrolled(builder, &repeat) : repeat_build(builder, &repeat);
}

Value *sequence_split_evenly(Builder *builder, Value *x, int axis, Sym size, bool drops_axis) {
    Sym one = sym_const(builder->pool, 1);
    if (builder->failed ||
        !ENSURE(builder, sym_le(one, size), "shape-mismatch", "the size of the parts must be positive"))
        return NULL;
    Split split = {x, axis, sym_max(size, one), NULL, drops_axis};
    Value *empty = sequence_create(builder, x->dtype, NULL, 0);
    Value *const *results = build_parts(
        builder,
        (Repeat){sym_ceil_div(x->shape.dims[axis], split.size), NULL, {&empty, 1, 1}, append_even_part, &split});
    return results ? results[0] : NULL;
}

Value *sequence_split(Builder *builder, Value *x, int axis, Value *sizes) {
    if (builder->failed)
        return NULL;
    Split split = {x, axis, .sizes = sizes};
    Value *initial[] = {sequence_create(builder, x->dtype, NULL, 0),
                        numpy_size(builder, sym_const(builder->pool, 0), DTYPE_I64)};
    Value *const *results =
        build_parts(builder, (Repeat){sizes->shape.dims[0], NULL, {initial, 2, 2}, append_listed_part, &split});
    const Sym *total = results ? build_elements(builder, results[1]) : NULL;
    return total && ENSURE(builder, sym_eq(*total, x->shape.dims[axis]), "shape-mismatch",
                           "the sizes of the parts do not add up to that of axis %d of %s", axis,
                           describe_type(builder, x))
               ? results[0]
               : NULL;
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
