/* The ops that read at run-time indices: gather and gather_elements. */
#include "base/integer.h"
#include "ops/define.h"

static int gathered_axis(const Node *node) {
    return (int)((const AxisAttributes *)node->attributes)->axis;
}

static Status check_gather(Builder *builder, const Value *input, const Value *indices, int64_t axis) {
    DType dtype = indices->dtype;
    if (!dtype_is_integer(dtype) || dtype == DTYPE_U64)
        return builder_fail(builder, BAD_TYPE, "needs indices of type int64 or narrower but gets %s",
                            dtype_name(dtype));
    return check_axis(builder, input, axis);
}

typedef struct Position {
    Expr wrapped, valid, clamped;
} Position;

/* A bad index is reported only after the kernel, so it is also clamped. */
static Position find_position(const Node *node, Expr chosen) {
    Sym size = node->operands[0]->shape.dims[gathered_axis(node)];
    Expr zero = expr_number(size->pool, DTYPE_I64, 0);
    chosen = expr_cast(chosen, DTYPE_I64);
    Position at = {.wrapped =
                       expr_select(expr_binary(EXPR_LT, chosen, zero), expr_add(chosen, expr_index(size)), chosen)};
    at.valid = expr_binary(EXPR_AND, expr_binary(EXPR_LE, zero, at.wrapped),
                           expr_binary(EXPR_LT, at.wrapped, expr_index(size)));
    at.clamped = expr_binary(EXPR_MAX, expr_binary(EXPR_MIN, at.wrapped, expr_index(sym_plus(size, -1))), zero);
    return at;
}

static Expr check_index(const Node *node, Expr valid, Expr value) {
    Arena *arena = valid->pool->arena;
    const char *message = arena_format(arena, "an index is out of range for axis %d of a tensor of shape %s",
                                       gathered_axis(node), shape_text(arena, &node->operands[0]->shape));
    return meaning_check(node, valid, value, "index-out-of-range", message);
}

Expr gather_position(const Node *node, Expr index) {
    Position at = find_position(node, index);
    return check_index(node, at.valid, at.clamped);
}

/* The first operand at `place`, with `chosen` as its coordinate along the gathered axis. */
static Expr read_chosen(Meaning *meaning, const Node *node, Index place, Expr chosen) {
    Pool *pool = meaning->pool;
    const Value *input = node->operands[0];
    int axis = gathered_axis(node);
    Sym size = input->shape.dims[axis];
    Position at = find_position(node, chosen);
    Sym known = expr_as_sym(at.valid);
    place.at[axis] = expr_as_sym(at.wrapped);
    if (place.at[axis] && known && sym_is(known, 1))
        return meaning_read(meaning, input, &place);

    Sym direct = expr_as_sym(at.clamped);
    place.at[axis] = direct ? direct : sym_symbol(pool, "chosen", 0, int_max(size->high, 1) - 1);
    Expr element = meaning_read(meaning, input, &place);
    if (!direct)
        element = expr_let(place.at[axis], at.clamped, element);
    element = expr_if(sym_lt(sym_const(pool, 0), size), element, meaning_zero(meaning, input));
    return check_index(node, at.valid, element);
}

Status check_gathered_shape(Builder *builder, const Value *input, const Value *indices, int64_t axis, Shape *shape) {
    TRY(check_gather(builder, input, indices, axis));
    const Shape *whole = &input->shape, *chosen = &indices->shape;
    *shape = (Shape){.rank = whole->rank - 1 + chosen->rank};
    if (shape->rank > MAX_RANK)
        return check_shape(builder, shape);
    for (int i = 0; i < shape->rank; i++)
        shape->dims[i] = i < axis                  ? whole->dims[i]
                         : i < axis + chosen->rank ? chosen->dims[i - axis]
                                                   : whole->dims[i + 1 - chosen->rank];
    return STATUS_OK;
}

static Status infer_gather(Builder *builder, Node *node) {
    Shape shape;
    TRY(check_gathered_shape(builder, node->operands[0], node->operands[1],
                             ((const AxisAttributes *)node->attributes)->axis, &shape));
    return add_result(builder, node, node->operands[0]->dtype, &shape);
}

bool is_look_up(const Node *node) {
    if (node->op != &op_gather)
        return false;
    const Value *table = node->operands[0];
    return node->operands[1]->dtype == DTYPE_U8 && table->constant_depth && dtype_is_bytes(table->dtype) &&
           table->shape.rank == 1 && sym_is(table->shape.dims[0], UINT8_MAX + 1);
}

/* Whether constant indices need no check. Many are not worth looking through. */
static bool are_in_range(const Value *indices, Sym size) {
    enum { MOST_EXAMINED = 1 << 14 };
    int64_t count = shape_static_count(&indices->shape);
    for (int64_t i = 0; indices->data && count <= MOST_EXAMINED && i < count; i++) {
        int64_t index = scalar_load(indices->dtype, indices->data, i).i;
        if (index < 0 || index >= size->low)
            return false;
    }
    return indices->data && count > 1 && count <= MOST_EXAMINED;
}

static Expr gather_meaning(Meaning *meaning, const Node *node, const Index *index) {
    const Value *indices = node->operands[1];
    if (is_look_up(node)) {
        Index entry = {{sym_symbol(meaning->pool, "entry", 0, UINT8_MAX)}, NULL};
        Expr chosen = meaning_read(meaning, indices, index);
        return expr_let(entry.at[0], chosen, meaning_read(meaning, node->operands[0], &entry));
    }
    int gathered = gathered_axis(node);
    Index inner = {.flat = NULL};
    for (int axis = 0; axis < indices->shape.rank; axis++)
        inner.at[axis] = index->at[gathered + axis];
    Index place = {.flat = NULL};
    for (int axis = 0; axis < node->operands[0]->shape.rank; axis++)
        if (axis != gathered)
            place.at[axis] = index->at[axis < gathered ? axis : axis - 1 + indices->shape.rank];
    Expr chosen = meaning_read(meaning, indices, &inner);
    Sym size = node->operands[0]->shape.dims[gathered];
    if (expr_as_sym(chosen) || !are_in_range(indices, size))
        return read_chosen(meaning, node, place, chosen);
    place.at[gathered] = sym_symbol(meaning->pool, "chosen", 0, size->low - 1);
    return expr_let(place.at[gathered], expr_cast(chosen, DTYPE_I64), meaning_read(meaning, node->operands[0], &place));
}

const OpDef op_gather = {
    .name = "gather",
    .kind = OP_MOVEMENT,
    .operand_count = 2,
    ATTRIBUTES(AxisAttributes, ATTRIBUTE(AxisAttributes, axis, INT)),
    .infer = infer_gather,
    .meaning = gather_meaning,
};

static Status infer_gather_elements(Builder *builder, Node *node) {
    const Value *input = node->operands[0];
    const Value *indices = node->operands[1];
    TRY(check_gather(builder, input, indices, ((const AxisAttributes *)node->attributes)->axis));
    TRY(check_same_rank(builder, input, indices));
    for (int axis = 0; axis < input->shape.rank; axis++)
        if (axis != gathered_axis(node))
            REQUIRE(builder, sym_le(indices->shape.dims[axis], input->shape.dims[axis]), BAD_SHAPE,
                    "its indices of shape %s reach beyond its input of shape %s along axis %d",
                    shape_of(builder, indices), shape_of(builder, input), axis);
    return add_result(builder, node, input->dtype, &indices->shape);
}

static Expr gather_elements_meaning(Meaning *meaning, const Node *node, const Index *index) {
    Index place = *index;
    place.flat = NULL;
    return read_chosen(meaning, node, place, meaning_read(meaning, node->operands[1], index));
}

const OpDef op_gather_elements = {
    .name = "gather_elements",
    .kind = OP_MOVEMENT,
    .operand_count = 2,
    ATTRIBUTES(AxisAttributes, ATTRIBUTE(AxisAttributes, axis, INT)),
    .infer = infer_gather_elements,
    .meaning = gather_elements_meaning,
};

Value *build_gather(Builder *builder, const OpDef *op, Value *a, Value *indices, int axis) {
    return a && indices ? build_value(builder, op, (Value *[]){a, indices}, 2, &(AxisAttributes){axis}) : NULL;
}
