/* Exact rewrites of data movement. A node that only copies its operand needs none: the builder folds it away. */
#include "passes/permutation.h"
#include "passes/simplify/simplify.h"

enum { MAX_INSPECTED_INDICES = 1 << 14 };

/* A reshape of a reshape, or a broadcast of a broadcast. */
static Value *skip_inner_shape(Builder *builder, const Node *node) {
    const Node *inner = value_producer(node->operands[0], node->op);
    return inner ? build_like(builder, node, inner->operands) : NULL;
}

static Value *merge_transposes(Builder *builder, const Node *node) {
    const Ints *inner = value_permutation(node->operands[0]);
    if (!inner)
        return NULL;
    Ints both = permutation_compose(inner, value_permutation(node->results[0]));
    return build_transpose(builder, node->operands[0]->node->operands[0], &both);
}

static Value *merge_slices(Builder *builder, const Node *node) {
    const Node *producer = value_producer(node->operands[0], &op_slice);
    if (!producer)
        return NULL;
    const SliceAttributes *inner = producer->attributes;
    SliceAttributes both = *(const SliceAttributes *)node->attributes;
    for (int axis = 0; axis < both.steps.count; axis++) {
        int64_t step = inner->steps.at[axis];
        if (__builtin_mul_overflow(both.steps.at[axis], step, &both.steps.at[axis]))
            return NULL;
        both.starts.dims[axis] = sym_add(inner->starts.dims[axis], sym_times(both.starts.dims[axis], step));
    }
    return build_slice(builder, producer->operands[0], &both);
}

/* Where an index points along an axis, or NULL unless that is known to be in range: a slice has no run-time check. */
static Sym gathered_position(int64_t index, Sym size) {
    if (index < -size->low || index >= size->low)
        return NULL;
    return index < 0 ? sym_plus(size, index) : sym_const(size->pool, index);
}

static bool find_progression(const Value *indices, Sym size, Sym *start, int64_t *step) {
    int64_t count = shape_static_count(&indices->shape);
    if (!indices->data || !dtype_is_signed(indices->dtype) || count < 1 || count > MAX_INSPECTED_INDICES)
        return false;
    *step = 1;
    for (int64_t i = 0; i < count; i++) {
        Sym position = gathered_position(scalar_load(indices->dtype, indices->data, i).i, size);
        if (!position)
            return false;
        *start = i ? *start : position;
        Sym distance = sym_sub(position, *start);
        if (i == 1 && sym_is_const(distance) && distance->value)
            *step = distance->value;
        if (!sym_is(distance, i * *step))
            return false;
    }
    return true;
}

static Value *gather_as_slice(Builder *builder, const Node *node) {
    Value *source = node->operands[0];
    const Value *indices = node->operands[1];
    int64_t axis = ((const AxisAttributes *)node->attributes)->axis;
    SliceAttributes slice = {source->shape, source->shape, {.count = source->shape.rank}};
    for (int i = 0; i < source->shape.rank; i++) {
        slice.starts.dims[i] = sym_const(builder->pool, 0);
        slice.steps.at[i] = 1;
    }
    if (!find_progression(indices, source->shape.dims[axis], &slice.starts.dims[axis], &slice.steps.at[axis]))
        return NULL;
    slice.sizes.dims[axis] = shape_count(builder->pool, &indices->shape);
    return build_reshape(builder, build_slice(builder, source, &slice), &node->results[0]->shape);
}

const Rule movement_rules[] = {
    {&op_reshape, skip_inner_shape}, {&op_broadcast, skip_inner_shape}, {&op_transpose, merge_transposes},
    {&op_slice, merge_slices},       {&op_gather, gather_as_slice},     {0},
};
