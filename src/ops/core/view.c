/* The ops that only rearrange one operand: reshape, transpose, broadcast and slice. */
#include "ops/define.h"

static Status infer_reshape(Builder *builder, Node *node) {
    const Shape *target = &((const ShapeAttributes *)node->attributes)->shape;
    const Value *input = node->operands[0];
    TRY(check_shape(builder, target));
    Sym has = shape_count(builder->pool, &input->shape);
    Sym needs = shape_count(builder->pool, target);
    REQUIRE(builder, sym_eq(has, needs), BAD_SHAPE, "cannot reshape %s (%s elements) to %s (%s elements)",
            shape_of(builder, input), sym_text(has), shape_text(builder->context->arena, target), sym_text(needs));
    return add_result(builder, node, input->dtype, target);
}

/* One side of a reshape, with the number of elements before and from each axis on. */
typedef struct Side {
    const Shape *shape;
    Sym before[MAX_RANK + 1], after[MAX_RANK + 1];
} Side;

/* A boundary between groups of axes: the axis of the operand and the axis of the result. */
typedef struct Cut {
    int from, to;
} Cut;

static Side side_of(Pool *pool, const Shape *shape) {
    Side side = {.shape = shape};
    side.before[0] = side.after[shape->rank] = sym_const(pool, 1);
    for (int axis = 0, back = shape->rank - 1; axis < shape->rank; axis++, back--) {
        side.before[axis + 1] = sym_mul(side.before[axis], shape->dims[axis]);
        side.after[back] = sym_mul(side.after[back + 1], shape->dims[back]);
    }
    return side;
}

/* The end of the shortest group from `begin` that holds the same elements on both sides. */
static Cut next_cut(const Side *from, const Side *to, Cut begin) {
    for (int i = begin.from; i <= from->shape->rank; i++)
        for (int j = begin.to + (i == begin.from); j <= to->shape->rank; j++)
            if (from->before[i] == to->before[j] || from->after[i] == to->after[j])
                return (Cut){i, j};
    return (Cut){from->shape->rank, to->shape->rank};
}

/* Maps coordinates group by group, so that only axes that are split or merged need division. */
static Expr reshape_meaning(Meaning *meaning, const Node *node, const Index *index) {
    Pool *pool = meaning->pool;
    Side from = side_of(pool, &node->operands[0]->shape);
    Side to = side_of(pool, &node->results[0]->shape);
    Index place = {.flat = index_flatten(pool, index, to.shape)};
    for (Cut begin = {0, 0}, end; begin.from < from.shape->rank; begin = end) {
        end = next_cut(&from, &to, begin);
        Sym offset = sym_const(pool, 0);
        for (int axis = begin.to; axis < end.to; axis++)
            offset = sym_add(sym_mul(offset, to.shape->dims[axis]), index->at[axis]);
        bool spans_all = to.after[begin.to] == to.after[0] && to.before[end.to] == to.after[0];
        if (spans_all)
            offset = place.flat;
        for (int axis = end.from - 1; axis > begin.from; axis--) {
            place.at[axis] = sym_mod(offset, from.shape->dims[axis]);
            offset = sym_div(offset, from.shape->dims[axis]);
        }
        if (end.from > begin.from)
            place.at[begin.from] = offset;
    }
    return meaning_read(meaning, node->operands[0], &place);
}

const OpDef op_reshape = {
    .name = "reshape",
    .kind = OP_MOVEMENT,
    .operand_count = 1,
    ATTRIBUTES(ShapeAttributes, ATTRIBUTE(ShapeAttributes, shape, SHAPE)),
    .infer = infer_reshape,
    .meaning = reshape_meaning,
};

static Status infer_transpose(Builder *builder, Node *node) {
    const Ints *permutation = &((const TransposeAttributes *)node->attributes)->permutation;
    const Value *input = node->operands[0];
    if (permutation->count != input->shape.rank)
        return builder_fail(builder, BAD_ATTRIBUTE, "has a permutation of %d axes but gets a tensor of shape %s",
                            permutation->count, shape_of(builder, input));
    for (int axis = 0; axis < permutation->count; axis++)
        if (!ints_contain(permutation, axis))
            return builder_fail(builder, BAD_ATTRIBUTE, "its permutation must name each axis once, but lacks axis %d",
                                axis);
    Shape shape = {.rank = permutation->count};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = input->shape.dims[permutation->at[axis]];
    return add_result(builder, node, input->dtype, &shape);
}

static Expr transpose_meaning(Meaning *meaning, const Node *node, const Index *index) {
    const Ints *permutation = &((const TransposeAttributes *)node->attributes)->permutation;
    Index place = {.flat = NULL};
    for (int axis = 0; axis < permutation->count; axis++)
        place.at[permutation->at[axis]] = index->at[axis];
    return meaning_read(meaning, node->operands[0], &place);
}

const OpDef op_transpose = {
    .name = "transpose",
    .kind = OP_MOVEMENT,
    .operand_count = 1,
    ATTRIBUTES(TransposeAttributes, ATTRIBUTE(TransposeAttributes, permutation, INTS)),
    .infer = infer_transpose,
    .meaning = transpose_meaning,
};

static Sym is_one(Sym size) {
    return sym_eq(size, sym_const(size->pool, 1));
}

static Status infer_broadcast(Builder *builder, Node *node) {
    const Shape *target = &((const ShapeAttributes *)node->attributes)->shape;
    const Value *input = node->operands[0];
    Arena *arena = builder->context->arena;
    TRY(check_shape(builder, target));
    if (target->rank != input->shape.rank)
        return builder_fail(builder, BAD_SHAPE, "cannot broadcast %s to %s, which has another rank",
                            shape_of(builder, input), shape_text(arena, target));
    for (int axis = 0; axis < target->rank; axis++) {
        Sym size = input->shape.dims[axis];
        Sym wanted = target->dims[axis], stretches = is_one(size);
        if (wanted->kind != SYM_BROADCAST || wanted->left != size)
            REQUIRE(builder, sym_or(sym_eq(size, wanted), stretches), BAD_SHAPE,
                    "cannot broadcast %s to %s: along axis %d, the size %s is neither 1 nor %s",
                    shape_of(builder, input), shape_text(arena, target), axis, sym_text(size), sym_text(wanted));
    }
    return add_result(builder, node, input->dtype, target);
}

static Expr broadcast_meaning(Meaning *meaning, const Node *node, const Index *index) {
    const Shape *shape = &node->operands[0]->shape;
    Index place = {.flat = NULL};
    for (int axis = 0; axis < shape->rank; axis++) {
        bool same = shape->dims[axis] == node->results[0]->shape.dims[axis];
        place.at[axis] = same ? index->at[axis] : sym_mul(index->at[axis], sym_not(is_one(shape->dims[axis])));
    }
    return meaning_read(meaning, node->operands[0], &place);
}

const OpDef op_broadcast = {
    .name = "broadcast",
    .kind = OP_MOVEMENT,
    .operand_count = 1,
    ATTRIBUTES(ShapeAttributes, ATTRIBUTE(ShapeAttributes, shape, SHAPE)),
    .infer = infer_broadcast,
    .meaning = broadcast_meaning,
};

static Status infer_slice(Builder *builder, Node *node) {
    const SliceAttributes *slice = node->attributes;
    const Value *input = node->operands[0];
    int rank = input->shape.rank;
    if (slice->starts.rank != rank || slice->sizes.rank != rank || slice->steps.count != rank)
        return builder_fail(builder, BAD_ATTRIBUTE, "needs a start, a size and a step for each axis of %s",
                            shape_of(builder, input));
    TRY(check_shape(builder, &slice->sizes));
    for (int axis = 0; axis < rank; axis++) {
        if (slice->steps.at[axis] == 0)
            return builder_fail(builder, BAD_ATTRIBUTE, "has a step of 0 along axis %d", axis);
        Sym size = slice->sizes.dims[axis];
        if (sym_is(size, 0))
            continue;
        Sym first = slice->starts.dims[axis];
        Sym last = sym_add(first, sym_times(sym_plus(size, -1), slice->steps.at[axis]));
        bool rising = slice->steps.at[axis] > 0;
        Sym zero = sym_const(builder->pool, 0);
        Sym inside =
            sym_and(sym_le(zero, rising ? first : last), sym_lt(rising ? last : first, input->shape.dims[axis]));
        REQUIRE(builder, sym_or(sym_eq(size, zero), inside), BAD_SHAPE,
                "takes elements %s to %s along axis %d, but its input has shape %s", sym_text(first), sym_text(last),
                axis, shape_of(builder, input));
    }
    return add_result(builder, node, input->dtype, &slice->sizes);
}

static Expr slice_meaning(Meaning *meaning, const Node *node, const Index *index) {
    const SliceAttributes *slice = node->attributes;
    Index place = {.flat = NULL};
    for (int axis = 0; axis < slice->steps.count; axis++)
        place.at[axis] = sym_add(slice->starts.dims[axis], sym_times(index->at[axis], slice->steps.at[axis]));
    return meaning_read(meaning, node->operands[0], &place);
}

const OpDef op_slice = {
    .name = "slice",
    .kind = OP_MOVEMENT,
    .operand_count = 1,
    ATTRIBUTES(SliceAttributes, ATTRIBUTE(SliceAttributes, starts, SHAPE), ATTRIBUTE(SliceAttributes, sizes, SHAPE),
               ATTRIBUTE(SliceAttributes, steps, INTS)),
    .infer = infer_slice,
    .meaning = slice_meaning,
};

Value *build_reshape(Builder *builder, Value *a, const Shape *shape) {
    return a ? build_value(builder, &op_reshape, &a, 1, &(ShapeAttributes){*shape}) : NULL;
}

Value *build_transpose(Builder *builder, Value *a, const Ints *permutation) {
    return a ? build_value(builder, &op_transpose, &a, 1, &(TransposeAttributes){*permutation}) : NULL;
}

Value *build_broadcast(Builder *builder, Value *a, const Shape *shape) {
    return a ? build_value(builder, &op_broadcast, &a, 1, &(ShapeAttributes){*shape}) : NULL;
}

Value *build_slice(Builder *builder, Value *a, const SliceAttributes *slice) {
    return a ? build_value(builder, &op_slice, &a, 1, slice) : NULL;
}

Value *build_slice_axis(Builder *builder, Value *a, int axis, Sym start, Sym size) {
    if (builder->failed || !a || check_axis(builder, a, axis) != STATUS_OK)
        return NULL;
    SliceAttributes slice = {.starts.rank = a->shape.rank, .sizes = a->shape, .steps.count = a->shape.rank};
    for (int i = 0; i < a->shape.rank; i++) {
        slice.starts.dims[i] = i == axis ? start : sym_const(builder->pool, 0);
        slice.steps.at[i] = 1;
    }
    slice.sizes.dims[axis] = size;
    return build_slice(builder, a, &slice);
}
