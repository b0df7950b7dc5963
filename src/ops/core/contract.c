/* The contractions: matmul and conv. */
#include <inttypes.h>

#include "ops/define.h"

static DType result_type(const Value *a, const Value *b) {
    return a->dtype == DTYPE_U8 && b->dtype == DTYPE_I8 ? DTYPE_I32 : a->dtype;
}

static Expr multiply(const Node *node, Expr left, Expr right) {
    DType dtype = dtype_compute(node->results[0]->dtype);
    return expr_mul(expr_cast(left, dtype), expr_cast(right, dtype));
}

static Status check_operand_types(Builder *builder, const Value *a, const Value *b) {
    if (result_type(a, b) != a->dtype)
        return STATUS_OK;
    TRY(check_same_dtype(builder, a, b));
    if (a->dtype == DTYPE_BOOL || a->dtype == DTYPE_STRING)
        return builder_fail(builder, BAD_TYPE, "needs numbers as its input but gets %s", dtype_name(a->dtype));
    return STATUS_OK;
}

static Status infer_matmul(Builder *builder, Node *node) {
    const Value *a = node->operands[0];
    const Value *b = node->operands[1];
    int rank = a->shape.rank;
    TRY(check_operand_types(builder, a, b));
    TRY(check_same_rank(builder, a, b));
    if (rank < 2)
        return builder_fail(builder, BAD_SHAPE, "needs matrices but gets shapes %s and %s", shape_of(builder, a),
                            shape_of(builder, b));
    Sym columns = a->shape.dims[rank - 1];
    Sym rows = b->shape.dims[rank - 2];
    REQUIRE(builder, sym_eq(columns, rows), BAD_SHAPE,
            "cannot multiply %s by %s: the first has %s columns but the second has %s rows", shape_of(builder, a),
            shape_of(builder, b), sym_text(columns), sym_text(rows));
    Shape shape;
    TRY(check_broadcast(builder, node, rank - 2, &shape));
    shape.dims[shape.rank++] = a->shape.dims[rank - 2];
    shape.dims[shape.rank++] = b->shape.dims[rank - 1];
    return add_result(builder, node, result_type(a, b), &shape);
}

/* Reads an operand at the result's `index`, with `term` as its coordinate along `axis`. */
static Expr read_operand(Meaning *meaning, const Value *operand, const Index *index, int axis, Sym term) {
    Index place = {.flat = NULL};
    for (int i = 0; i < operand->shape.rank; i++)
        place.at[i] = i == axis ? term : sym_is(operand->shape.dims[i], 1) ? sym_const(meaning->pool, 0) : index->at[i];
    return meaning_read(meaning, operand, &place);
}

static Expr matmul_meaning(Meaning *meaning, const Node *node, const Index *index) {
    const Value *a = node->operands[0];
    const Value *b = node->operands[1];
    int rank = a->shape.rank;
    Sym depth = sym_is_const(b->shape.dims[rank - 2]) ? b->shape.dims[rank - 2] : a->shape.dims[rank - 1];
    Sym term = reduction_variable("k", depth);
    Expr left = read_operand(meaning, a, index, rank - 1, term);
    Expr product = multiply(node, left, read_operand(meaning, b, index, rank - 2, term));
    return round_unless_half(reduction_over(EXPR_ADD, term, depth, product), node->results[0]->dtype);
}

const OpDef op_matmul = {
    .name = "matmul",
    .kind = OP_CONTRACTION,
    .operand_count = 2,
    ATTRIBUTES(MatmulAttributes,
               {"may_quantize", ATTRIBUTE_BOOL, offsetof(MatmulAttributes, may_quantize), NULL, true}),
    .infer = infer_matmul,
    .meaning = matmul_meaning,
};

static Status check_weights(Builder *builder, const ConvAttributes *conv, const Value *input, const Value *weights) {
    const Shape *shape = &weights->shape;
    if (shape->rank < 2 || shape->rank != input->shape.rank)
        return builder_fail(builder, BAD_SHAPE,
                            "has weights of shape %s, so it needs an input of rank %d, but gets one of rank %d",
                            shape_of(builder, weights), shape->rank, input->shape.rank);
    for (int axis = 0; axis < shape->rank; axis++)
        if (!sym_is_const(shape->dims[axis]))
            return builder_fail(builder, BAD_SHAPE, "needs weights of a fixed shape but gets %s",
                                shape_of(builder, weights));
    for (int axis = 2; axis < shape->rank; axis++)
        if (conv->window.kernel.count != shape->rank - 2 ||
            !sym_is(shape->dims[axis], conv->window.kernel.at[axis - 2]))
            return builder_fail(builder, BAD_SHAPE, "its kernel size differs from that of its weights, of shape %s",
                                shape_of(builder, weights));
    if (conv->groups < 1 || shape->dims[0]->value % conv->groups != 0)
        return builder_fail(builder, BAD_ATTRIBUTE, "cannot divide its %s output channels into %" PRId64 " groups",
                            sym_text(shape->dims[0]), conv->groups);
    return STATUS_OK;
}

static Status infer_conv(Builder *builder, Node *node) {
    const ConvAttributes *conv = node->attributes;
    const Value *input = node->operands[0];
    const Value *weights = node->operands[1];
    TRY(check_operand_types(builder, input, weights));
    TRY(check_weights(builder, conv, input, weights));
    Sym needs = sym_times(weights->shape.dims[1], conv->groups);
    Sym gets = input->shape.dims[input->shape.rank - 1];
    REQUIRE(builder, sym_eq(needs, gets), BAD_SHAPE, "needs %s input channel%s but gets %s", sym_text(needs),
            sym_is(needs, 1) ? "" : "s", sym_text(gets));
    Shape shape;
    TRY(check_window(builder, input, &conv->window, &shape));
    shape.dims[shape.rank - 1] = weights->shape.dims[0];
    return add_result(builder, node, result_type(input, weights), &shape);
}

static Expr conv_meaning(Meaning *meaning, const Node *node, const Index *index) {
    const ConvAttributes *conv = node->attributes;
    const Value *input = node->operands[0];
    const Value *weights = node->operands[1];
    int last = input->shape.rank - 1;
    Sym output = index->at[last];
    Sym depth = weights->shape.dims[1];
    Sym group = conv->groups == 1 ? sym_const(meaning->pool, 0)
                                  : sym_over(output, weights->shape.dims[0]->value / conv->groups);
    WindowTaps taps = window_taps(&conv->window, index);
    Sym channel = reduction_variable("c", depth);
    taps.input.at[last] = sym_add(sym_mul(group, depth), channel);
    Index place = {.at = {output, channel}};
    for (int axis = 0; axis < conv->window.kernel.count; axis++)
        place.at[axis + 2] = taps.taps[axis];
    Expr left = meaning_read(meaning, input, &taps.input);
    Expr term = reduction_over(EXPR_ADD, channel, depth, multiply(node, left, meaning_read(meaning, weights, &place)));
    return round_unless_half(window_reduce(&conv->window, &taps, input, EXPR_ADD, term), node->results[0]->dtype);
}

const OpDef op_conv = {
    .name = "conv",
    .kind = OP_CONTRACTION,
    .operand_count = 2,
    ATTRIBUTES(ConvAttributes, WINDOW_ATTRIBUTES(ConvAttributes), ATTRIBUTE(ConvAttributes, groups, INT)),
    .infer = infer_conv,
    .meaning = conv_meaning,
};

Value *build_matmul(Builder *builder, Value *a, Value *b, bool may_quantize) {
    return a && b ? build_value(builder, &op_matmul, (Value *[]){a, b}, 2, &(MatmulAttributes){may_quantize}) : NULL;
}

Value *build_conv(Builder *builder, Value *a, Value *weights, const ConvAttributes *conv) {
    return a && weights ? build_value(builder, &op_conv, (Value *[]){a, weights}, 2, conv) : NULL;
}
