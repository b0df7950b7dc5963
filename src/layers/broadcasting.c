/* Arithmetic with NumPy's broadcasting. */
#include "layers/broadcasting.h"

Value *broadcast_place(Builder *builder, Value *x, int axis, int rank) {
    if (builder->failed)
        return NULL;
    if (axis < 0 || axis + x->shape.rank > rank)
        return refuse(builder, "rank-mismatch", "%s has too many axes to broadcast to rank %d",
                      describe_type(builder, x), rank);
    if (x->shape.rank == rank)
        return x;
    Shape shape = make_ones_shape(builder->pool, rank);
    for (int i = 0; i < x->shape.rank; i++)
        shape.dims[axis + i] = x->shape.dims[i];
    return build_reshape(builder, x, &shape);
}

Value *broadcast_with_rank(Builder *builder, Value *x, int rank) {
    return builder->failed ? NULL : broadcast_place(builder, x, rank - x->shape.rank, rank);
}

Value *broadcast_single(Builder *builder, Value *x, int rank, const char *what) {
    Shape ones = make_ones_shape(builder->pool, rank);
    if (!ENSURE(builder, sym_eq(shape_count(builder->pool, &x->shape), sym_const(builder->pool, 1)), "shape-mismatch",
                "%s must have one element, but is %s", what, describe_type(builder, x)))
        return NULL;
    return build_reshape(builder, x, &ones);
}

static Sym is_one(Sym size) {
    return sym_eq(size, sym_const(size->pool, 1));
}

/* A size that is 1 exactly when `size` is. Slicing a table of positions to a sequence's length gives min(length, 512);
 * seeing through that keeps the length a plain symbol in the rest of the model. */
static Sym without_cap(Sym size) {
    if (size->kind == SYM_MIN && size->right->low > 1)
        return without_cap(size->left);
    if (size->kind == SYM_MIN && size->left->low > 1)
        return without_cap(size->right);
    return size;
}

static Sym common_size(Sym a, Sym b) {
    if (a == b || sym_is(b, 1))
        return a;
    if (sym_is(a, 1) || sym_is_const(b))
        return b;
    if (sym_is(is_one(a), 0) || without_cap(b) == a)
        return a;
    if (sym_is(is_one(b), 0) || without_cap(a) == b)
        return b;
    return sym_broadcast(a, b);
}

/* Whether `size` may be 1 in a run where `target` is not. */
static bool may_stretch(Sym size, Sym target) {
    return without_cap(size) != without_cap(target) && !sym_is(is_one(size), 0);
}

static Sym stretches_to(Sym size, Sym target) {
    Sym equal = sym_eq(size, target);
    return may_stretch(size, target) ? sym_or(equal, is_one(size)) : equal;
}

/* Gives `x` the sizes of `target` on its first `count` axes, but for those of constant size 1. */
static Value *stretch(Builder *builder, Value *x, const Shape *target, int count) {
    for (int axis = 0; axis < count && !builder->failed; axis++) {
        Shape shape = x->shape;
        Sym size = shape.dims[axis];
        if (size == target->dims[axis] || sym_is(size, 1))
            continue;
        shape.dims[axis] = target->dims[axis];
        /* Sizes that a guard has proved equal only need relabelling, which a full slice does at no cost. */
        x = may_stretch(size, shape.dims[axis])
                ? build_broadcast(builder, x, &shape)
                : build_slice_axis(builder, x, axis, sym_const(builder->pool, 0), shape.dims[axis]);
    }
    return builder->failed ? NULL : x;
}

/* Merges `shape` into `common`, lined up at their ends, on all axes but the last `kept`. */
static bool merge_shape(Builder *builder, Shape *common, const Shape *shape, int kept) {
    Shape merged = common->rank >= shape->rank ? *common : *shape;
    for (int back = kept + 1; back <= common->rank && back <= shape->rank; back++) {
        Sym a = common->dims[common->rank - back], b = shape->dims[shape->rank - back];
        Sym size = merged.dims[merged.rank - back] = common_size(a, b);
        Sym agree = size == a   ? stretches_to(b, a)
                    : size == b ? stretches_to(a, b)
                                : sym_or(stretches_to(a, b), is_one(b));
        if (!ENSURE(builder, agree, "shape-mismatch",
                    "shapes %s and %s do not broadcast: %s and %s differ and neither is 1",
                    describe_shape(builder, common), describe_shape(builder, shape), sym_text(a), sym_text(b)))
            return false;
    }
    *common = merged;
    return true;
}

/* Finds the earlier operand whose size `values[last]` cannot broadcast with. */
static void blame_operands(Builder *builder, Value *const *values, int last, const Shape *common, int kept) {
    const Shape *shape = &values[last]->shape;
    for (int back = kept + 1; back <= common->rank && back <= shape->rank; back++) {
        Sym a = common->dims[common->rank - back], b = shape->dims[shape->rank - back];
        if (!sym_is_const(a) || !sym_is_const(b) || a == b || a->value == 1 || b->value == 1)
            continue;
        for (int i = 0; i < last; i++) {
            int axis = values[i]->shape.rank - back;
            if (axis >= 0 && values[i]->shape.dims[axis] == a)
                builder_blame(builder, sym_eq(a, b), (ValueAxis){values[i], axis},
                              (ValueAxis){values[last], shape->rank - back});
        }
    }
}

static bool broadcast_leading(Builder *builder, Value **values, int count, int kept) {
    if (builder->failed)
        return false;
    Shape common = values[0]->shape;
    for (int i = 1; i < count; i++) {
        blame_operands(builder, values, i, &common, kept);
        if (!merge_shape(builder, &common, &values[i]->shape, kept))
            return false;
    }
    for (int i = 0; i < count; i++)
        values[i] = stretch(builder, broadcast_with_rank(builder, values[i], common.rank), &common, common.rank - kept);
    return !builder->failed;
}

bool broadcast_operands(Builder *builder, Value **values, int count) {
    return broadcast_leading(builder, values, count, 0);
}

Value *broadcast_fit_at(Builder *builder, Value *x, const Shape *shape, int axis, const char *what) {
    if (builder->failed)
        return NULL;
    if (axis < 0 || axis + x->shape.rank > shape->rank)
        return refuse(builder, "rank-mismatch", "%s is %s, which has too many axes to broadcast to %s", what,
                      describe_type(builder, x), describe_shape(builder, shape));
    for (int i = 0; i < x->shape.rank; i++) {
        Sym size = x->shape.dims[i], target = shape->dims[axis + i];
        Sym fits = stretches_to(size, target);
        builder_blame(builder, fits, (ValueAxis){x, i}, (ValueAxis){0});
        if (!ENSURE(builder, fits, "shape-mismatch",
                    "%s is %s, which does not broadcast to %s: axis %d has size %s, not %s", what,
                    describe_type(builder, x), describe_shape(builder, shape), axis + i, sym_text(target),
                    sym_text(size)))
            return NULL;
    }
    return stretch(builder, broadcast_place(builder, x, axis, shape->rank), shape, shape->rank);
}

Value *broadcast_fit_to(Builder *builder, Value *x, const Value *like, int axis, const char *what) {
    if (builder->failed)
        return NULL;
    for (int i = 0; axis >= 0 && i < x->shape.rank && axis + x->shape.rank <= like->shape.rank; i++)
        builder_blame(builder, stretches_to(x->shape.dims[i], like->shape.dims[axis + i]), (ValueAxis){x, i},
                      (ValueAxis){like, axis + i});
    return broadcast_fit_at(builder, x, &like->shape, axis, what);
}

Value *broadcast_fit(Builder *builder, Value *x, const Shape *shape, const char *what) {
    return builder->failed ? NULL : broadcast_fit_at(builder, x, shape, shape->rank - x->shape.rank, what);
}

Value *broadcast_expand(Builder *builder, Value *x, const Shape *shape) {
    if (builder->failed)
        return NULL;
    Shape common = x->shape;
    if (!merge_shape(builder, &common, shape, 0))
        return NULL;
    x = stretch(builder, broadcast_with_rank(builder, x, common.rank), &common, common.rank);
    return build_broadcast(builder, x, &common);
}

Value *broadcast_binary(Builder *builder, const OpDef *op, Value *a, Value *b) {
    Value *operands[] = {a, b};
    return broadcast_operands(builder, operands, 2) ? build_binary(builder, op, operands[0], operands[1]) : NULL;
}

Value *broadcast_add(Builder *builder, Value *a, Value *b) {
    return broadcast_binary(builder, &op_add, a, b);
}

Value *broadcast_sub(Builder *builder, Value *a, Value *b) {
    return broadcast_binary(builder, &op_sub, a, b);
}

Value *broadcast_mul(Builder *builder, Value *a, Value *b) {
    return broadcast_binary(builder, &op_mul, a, b);
}

Value *broadcast_div(Builder *builder, Value *a, Value *b) {
    return broadcast_binary(builder, &op_div, a, b);
}

Value *broadcast_where(Builder *builder, Value *condition, Value *then, Value *otherwise) {
    Value *operands[] = {condition, then, otherwise};
    if (!broadcast_operands(builder, operands, 3))
        return NULL;
    return build_ternary(builder, &op_select, operands[0], operands[1], operands[2]);
}

Value *broadcast_with_number(Builder *builder, const OpDef *op, Value *x, double number) {
    return build_binary(builder, op, x, build_number(builder, x, number));
}

Value *broadcast_reciprocal(Builder *builder, Value *x) {
    return build_binary(builder, &op_div, build_number(builder, x, 1), x);
}

Value *broadcast_clip(Builder *builder, Value *x, double low, double high) {
    return broadcast_with_number(builder, &op_min, broadcast_with_number(builder, &op_max, x, low), high);
}

Value *broadcast_is_nan(Builder *builder, Value *x) {
    return build_unary(builder, &op_not, build_binary(builder, &op_eq, x, x));
}

Value *broadcast_sign(Builder *builder, Value *x) {
    if (builder->failed)
        return NULL;
    Value *result = x;
    if (dtype_is_float(x->dtype) || dtype_is_signed(x->dtype)) {
        Value *negative = broadcast_with_number(builder, &op_lt, x, 0);
        result = broadcast_where(builder, negative, build_number(builder, x, -1), x);
    }
    Value *positive = build_binary(builder, &op_lt, build_number(builder, x, 0), x);
    return broadcast_where(builder, positive, build_number(builder, x, 1), result);
}

Value *broadcast_matmul(Builder *builder, Value *a, Value *b) {
    return broadcast_matmul_with(builder, a, b, (MatmulAttributes){0});
}

Value *broadcast_matmul_with(Builder *builder, Value *a, Value *b, MatmulAttributes attributes) {
    if (!ensure_rank_at_least(builder, a, 1, "the left operand") ||
        !ensure_rank_at_least(builder, b, 1, "the right operand"))
        return NULL;
    bool row = a->shape.rank == 1, column = b->shape.rank == 1;
    ValueAxis left = {a, a->shape.rank - 1}, right = {b, column ? 0 : b->shape.rank - 2};
    Sym columns = a->shape.dims[left.axis], rows = b->shape.dims[right.axis];
    builder_blame(builder, sym_eq(columns, rows), left, right);
    if (!ENSURE(builder, sym_eq(columns, rows), "shape-mismatch",
                "cannot multiply %s by %s: the left has %s columns and the right has %s rows",
                describe_shape(builder, &a->shape), describe_shape(builder, &b->shape), sym_text(columns),
                sym_text(rows)))
        return NULL;
    Value *operands[] = {row ? broadcast_place(builder, a, 1, 2) : a, column ? broadcast_place(builder, b, 0, 2) : b};
    if (!broadcast_leading(builder, operands, 2, 2))
        return NULL;
    Value *product = build_matmul(builder, operands[0], operands[1], attributes.may_quantize);
    if (!product || (!row && !column))
        return product;
    Shape shape = product->shape;
    if (row)
        shape.dims[shape.rank - 2] = shape.dims[shape.rank - 1];
    shape.rank -= row + column;
    return build_reshape(builder, product, &shape);
}
