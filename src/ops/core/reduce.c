/* The reductions: reduce and pool. */
#include "ops/define.h"

static const char *const reduce_kinds[] = {"sum", "product", "min", "max", NULL};

static Status check_kind(Builder *builder, ReduceKind kind, const Value *input) {
    if ((unsigned)kind > REDUCE_MAX)
        return builder_fail(builder, BAD_ATTRIBUTE, "has an unknown kind of reduction");
    if (input->dtype == DTYPE_STRING || (input->dtype == DTYPE_BOOL && (kind == REDUCE_SUM || kind == REDUCE_PRODUCT)))
        return builder_fail(builder, BAD_TYPE, "cannot take the %s of %ss", reduce_kinds[kind],
                            dtype_name(input->dtype));
    return STATUS_OK;
}

static ExprOp combiner(ReduceKind kind, DType dtype) {
    static const ExprOp operators[] = {
        [REDUCE_SUM] = EXPR_ADD, [REDUCE_PRODUCT] = EXPR_MUL, [REDUCE_MIN] = EXPR_MIN, [REDUCE_MAX] = EXPR_MAX};
    if (dtype == DTYPE_BOOL)
        return kind == REDUCE_MIN ? EXPR_AND : EXPR_OR;
    return operators[kind];
}

static Status infer_reduce(Builder *builder, Node *node) {
    const ReduceAttributes *reduce = node->attributes;
    const Value *input = node->operands[0];
    TRY(check_kind(builder, reduce->kind, input));
    if (reduce->axes.count < 0 || reduce->axes.count > input->shape.rank)
        return builder_fail(builder, BAD_ATTRIBUTE, "cannot reduce %d axes of a tensor of shape %s", reduce->axes.count,
                            shape_of(builder, input));
    Shape shape = input->shape;
    for (int i = 0; i < reduce->axes.count; i++) {
        TRY(check_axis(builder, input, reduce->axes.at[i]));
        if (i > 0 && reduce->axes.at[i] <= reduce->axes.at[i - 1])
            return builder_fail(builder, BAD_ATTRIBUTE, "its axes must be distinct and in rising order");
        shape.dims[reduce->axes.at[i]] = sym_const(builder->pool, 1);
    }
    return add_result(builder, node, input->dtype, &shape);
}

/* Reduces the node's axes from number `next` on; the earlier ones have their coordinates in `place`. */
static Expr reduce_axes(Meaning *meaning, const Node *node, int next, Index *place) {
    const ReduceAttributes *reduce = node->attributes;
    const Value *input = node->operands[0];
    if (next == reduce->axes.count)
        return meaning_read(meaning, input, place);
    int64_t axis = reduce->axes.at[next];
    Sym extent = input->shape.dims[axis];
    ExprOp combine = combiner(reduce->kind, input->dtype);
    if (!meaning->unrolls) {
        Sym variable = place->at[axis] = reduction_variable("r", extent);
        return reduction_over(combine, variable, extent, reduce_axes(meaning, node, next + 1, place));
    }
    Expr total = NULL;
    for (int64_t i = 0; i < extent->value; i++) {
        place->at[axis] = sym_const(meaning->pool, i);
        Expr term = reduce_axes(meaning, node, next + 1, place);
        total = total ? expr_binary(combine, total, term) : term;
    }
    return total ? total : expr_identity(meaning->pool, combine, dtype_compute(input->dtype));
}

static Expr reduce_meaning(Meaning *meaning, const Node *node, const Index *index) {
    Index place = *index;
    place.flat = NULL;
    return round_unless_half(reduce_axes(meaning, node, 0, &place), node->results[0]->dtype);
}

const OpDef op_reduce = {
    .name = "reduce",
    .kind = OP_REDUCTION,
    .operand_count = 1,
    ATTRIBUTES(ReduceAttributes, {"kind", ATTRIBUTE_ENUM, offsetof(ReduceAttributes, kind), reduce_kinds, false},
               ATTRIBUTE(ReduceAttributes, axes, INTS)),
    .infer = infer_reduce,
    .meaning = reduce_meaning,
};

static Status infer_pool(Builder *builder, Node *node) {
    const PoolAttributes *pool = node->attributes;
    const Value *input = node->operands[0];
    Shape shape;
    TRY(check_kind(builder, pool->kind, input));
    TRY(check_window(builder, input, &pool->window, &shape));
    return add_result(builder, node, input->dtype, &shape);
}

static Expr pool_meaning(Meaning *meaning, const Node *node, const Index *index) {
    const PoolAttributes *pool = node->attributes;
    const Value *input = node->operands[0];
    WindowTaps taps = window_taps(&pool->window, index);
    Expr term = meaning_read(meaning, input, &taps.input);
    return round_unless_half(window_reduce(&pool->window, &taps, input, combiner(pool->kind, input->dtype), term),
                             input->dtype);
}

const OpDef op_pool = {
    .name = "pool",
    .kind = OP_REDUCTION,
    .operand_count = 1,
    ATTRIBUTES(PoolAttributes, {"kind", ATTRIBUTE_ENUM, offsetof(PoolAttributes, kind), reduce_kinds, false},
               WINDOW_ATTRIBUTES(PoolAttributes)),
    .infer = infer_pool,
    .meaning = pool_meaning,
};

Value *build_reduce(Builder *builder, Value *a, ReduceKind kind, const Ints *axes) {
    return a ? build_value(builder, &op_reduce, &a, 1, &(ReduceAttributes){kind, *axes}) : NULL;
}

Value *build_pool(Builder *builder, Value *a, ReduceKind kind, const Window *window) {
    return a ? build_value(builder, &op_pool, &a, 1, &(PoolAttributes){kind, *window}) : NULL;
}
