/* Checks that several type rules make. */
#include <inttypes.h>

#include "ops/define.h"

const char *shape_of(const Builder *builder, const Value *value) {
    return shape_text(builder->context->arena, &value->shape);
}

Status check_dtype(Builder *builder, DType dtype) {
    return dtype_is_valid(dtype) ? STATUS_OK : builder_fail(builder, BAD_ATTRIBUTE, "needs an element type");
}

Status check_shape(Builder *builder, const Shape *shape) {
    if (shape->rank < 0 || shape->rank > MAX_RANK)
        return builder_fail(builder, BAD_SHAPE, "a tensor may have at most %d axes, not %d", MAX_RANK, shape->rank);
    for (int axis = 0; axis < shape->rank; axis++)
        REQUIRE(builder, sym_le(sym_const(builder->pool, 0), shape->dims[axis]), BAD_SHAPE,
                "the shape %s has a negative size along axis %d", shape_text(builder->context->arena, shape), axis);
    return STATUS_OK;
}

Status check_axis(Builder *builder, const Value *value, int64_t axis) {
    if (axis >= 0 && axis < value->shape.rank)
        return STATUS_OK;
    return builder_fail(builder, BAD_ATTRIBUTE, "a tensor of shape %s has no axis %" PRId64, shape_of(builder, value),
                        axis);
}

Status check_same_dtype(Builder *builder, const Value *a, const Value *b) {
    if (a->dtype == b->dtype)
        return STATUS_OK;
    return builder_fail(builder, BAD_TYPE, "needs inputs of one element type but gets %s and %s", dtype_name(a->dtype),
                        dtype_name(b->dtype));
}

Status check_same_rank(Builder *builder, const Value *a, const Value *b) {
    if (a->shape.rank == b->shape.rank)
        return STATUS_OK;
    return builder_fail(builder, BAD_SHAPE, "needs inputs of equal rank but gets shapes %s and %s",
                        shape_of(builder, a), shape_of(builder, b));
}

static Status broadcast_axis(Builder *builder, const Node *node, int axis, Sym *size) {
    const Value *sized = node->operands[0];
    for (int i = 1; i < node->operand_count; i++) {
        const Value *operand = node->operands[i];
        Sym known = sized->shape.dims[axis];
        Sym other = operand->shape.dims[axis];
        if (sym_is(other, 1))
            continue;
        if (!sym_is(known, 1))
            REQUIRE(builder, sym_eq(known, other), BAD_SHAPE,
                    "cannot broadcast shapes %s and %s: along axis %d, their sizes are %s and %s",
                    shape_of(builder, sized), shape_of(builder, operand), axis, sym_text(known), sym_text(other));
        if (sym_is(known, 1) || sym_is_const(other))
            sized = operand;
    }
    *size = sized->shape.dims[axis];
    return STATUS_OK;
}

Status check_broadcast(Builder *builder, const Node *node, int rank, Shape *shape) {
    for (int i = 1; i < node->operand_count; i++)
        TRY(check_same_rank(builder, node->operands[0], node->operands[i]));
    *shape = (Shape){.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        TRY(broadcast_axis(builder, node, axis, &shape->dims[axis]));
    return STATUS_OK;
}

Status add_result(Builder *builder, Node *node, DType dtype, const Shape *shape) {
    node_add_result(builder, node, dtype, shape);
    return builder_status(builder);
}
