/* Checks that importers make as they compose a layer from core ops. */
#include "layers/checks.h"

#include <inttypes.h>

Value *refuse(Builder *builder, const char *code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vformat(builder->context->arena, format, arguments);
    va_end(arguments);
    builder_fail(builder, code, "%s", message);
    return NULL;
}

bool ensure_rank_fits(Builder *builder, int64_t rank) {
    if (rank > MAX_RANK)
        refuse(builder, "unsupported-rank", "it needs a tensor of %" PRId64 " axes, and the limit is %d", rank,
               MAX_RANK);
    return !builder->failed;
}

bool ensure_rank(Builder *builder, const Value *value, int rank, const char *what) {
    if (!builder->failed && value->shape.rank != rank)
        refuse(builder, "rank-mismatch", "%s must have rank %d, but is %s", what, rank, describe_type(builder, value));
    return !builder->failed;
}

bool ensure_rank_at_least(Builder *builder, const Value *value, int rank, const char *what) {
    if (!builder->failed && value->shape.rank < rank)
        refuse(builder, "rank-mismatch", "%s must have rank %d or more, but is %s", what, rank,
               describe_type(builder, value));
    return !builder->failed;
}

bool ensure_shape(Builder *builder, const Value *value, const Shape *shape, const char *what) {
    if (!ensure_rank(builder, value, shape->rank, what))
        return false;
    for (int axis = 0; axis < shape->rank; axis++) {
        Sym agree = sym_eq(value->shape.dims[axis], shape->dims[axis]);
        builder_blame(builder, agree, (ValueAxis){value, axis}, (ValueAxis){0});
        if (!ENSURE(builder, agree, "shape-mismatch", "%s must have the shape %s, not %s", what,
                    describe_shape(builder, shape), describe_shape(builder, &value->shape)))
            return false;
    }
    return true;
}

bool ensure_per_channel(Builder *builder, const Value *value, ValueAxis channels, const char *what) {
    if (!ensure_rank(builder, value, 1, what))
        return false;
    Sym count = value->shape.dims[0], wanted = channels.value->shape.dims[channels.axis];
    Sym agree = sym_eq(count, wanted);
    builder_blame(builder, agree, (ValueAxis){value, 0}, channels);
    return ENSURE(builder, agree, "shape-mismatch", "%s has the size %s, but there are %s channels", what,
                  sym_text(count), sym_text(wanted));
}

bool ensure_integer(Builder *builder, const Value *value, const char *what) {
    if (!builder->failed && !dtype_is_integer(value->dtype))
        refuse(builder, "type-mismatch", "%s must have an integer type, not %s", what, dtype_name(value->dtype));
    return !builder->failed;
}

const char *describe_shape(const Builder *builder, const Shape *shape) {
    return shape_text(builder->context->arena, shape);
}

const char *describe_type(const Builder *builder, const Value *value) {
    return value_type_text(builder->context->arena, value);
}
