/* The ops that lay pieces side by side: concat and pad. */
#include "ops/define.h"

static Status check_part(Builder *builder, const Value *first, const Value *part, int64_t joined, Shape *shape) {
    TRY(check_same_dtype(builder, first, part));
    TRY(check_same_rank(builder, first, part));
    for (int axis = 0; axis < shape->rank; axis++) {
        Sym size = part->shape.dims[axis];
        if (axis == joined) {
            shape->dims[axis] = sym_add(shape->dims[axis], size);
            continue;
        }
        builder_blame(builder, sym_eq(shape->dims[axis], size), (ValueAxis){first, axis}, (ValueAxis){part, axis});
        REQUIRE(builder, sym_eq(shape->dims[axis], size), BAD_SHAPE,
                "cannot join shapes %s and %s along axis %d: along axis %d, their sizes are %s and %s",
                shape_of(builder, first), shape_of(builder, part), (int)joined, axis, sym_text(shape->dims[axis]),
                sym_text(size));
        if (sym_is_const(size))
            shape->dims[axis] = size;
    }
    return STATUS_OK;
}

static Status infer_concat(Builder *builder, Node *node) {
    int64_t axis = ((const AxisAttributes *)node->attributes)->axis;
    if (node->operand_count == 0)
        return builder_fail(builder, BAD_ATTRIBUTE, "needs at least one input");
    const Value *first = node->operands[0];
    TRY(check_axis(builder, first, axis));
    Shape shape = first->shape;
    for (int i = 1; i < node->operand_count; i++)
        TRY(check_part(builder, first, node->operands[i], axis, &shape));
    return add_result(builder, node, first->dtype, &shape);
}

/* Chooses among `count` parts by binary search, to keep the expression shallow. `index` is relative to the first. */
static Expr read_parts(Meaning *meaning, Value *const *parts, int count, int64_t axis, const Index *index) {
    if (count == 1)
        return meaning_read(meaning, parts[0], index);
    int half = count / 2;
    Sym sizes[2] = {sym_const(meaning->pool, 0), sym_const(meaning->pool, 0)};
    for (int i = 0; i < count; i++)
        sizes[i >= half] = sym_add(sizes[i >= half], parts[i]->shape.dims[axis]);
    Index later = *index;
    later.at[axis] = sym_sub(index->at[axis], sizes[0]);
    Sym in_first = sym_lt(index->at[axis], sizes[0]);
    if (sym_is(in_first, 0) || sym_is(sizes[0], 0))
        return read_parts(meaning, parts + half, count - half, axis, &later);
    Expr first = read_parts(meaning, parts, half, axis, index);
    if (sym_is(in_first, 1) || sym_is(sizes[1], 0))
        return first;
    return expr_if(in_first, first, read_parts(meaning, parts + half, count - half, axis, &later));
}

static Expr concat_meaning(Meaning *meaning, const Node *node, const Index *index) {
    Index place = *index;
    place.flat = NULL;
    return read_parts(meaning, node->operands, node->operand_count, ((const AxisAttributes *)node->attributes)->axis,
                      &place);
}

const OpDef op_concat = {
    .name = "concat",
    .kind = OP_MOVEMENT,
    .operand_count = VARIADIC,
    ATTRIBUTES(AxisAttributes, ATTRIBUTE(AxisAttributes, axis, INT)),
    .infer = infer_concat,
    .meaning = concat_meaning,
};

static const char *const pad_modes[] = {"constant", "edge", "reflect", "wrap", NULL};

static Status check_padded_axis(Builder *builder, const Node *node, int axis, Sym *padded) {
    const PadAttributes *pad = node->attributes;
    Sym zero = sym_const(builder->pool, 0);
    Sym size = node->operands[0]->shape.dims[axis];
    Sym before = pad->before.dims[axis];
    Sym after = pad->after.dims[axis];
    REQUIRE(builder, sym_and(sym_le(zero, before), sym_le(zero, after)), BAD_ATTRIBUTE,
            "has the pads %s and %s along axis %d, which must not be negative", sym_text(before), sym_text(after),
            axis);
    Sym added = sym_add(before, after);
    if (pad->mode != PAD_CONSTANT)
        REQUIRE(builder, sym_or(sym_lt(zero, size), sym_eq(added, zero)), BAD_SHAPE,
                "cannot pad axis %d of %s in %s mode, since that axis is empty", axis,
                shape_of(builder, node->operands[0]), pad_modes[pad->mode]);
    *padded = sym_add(size, added);
    return STATUS_OK;
}

static Status infer_pad(Builder *builder, Node *node) {
    const PadAttributes *pad = node->attributes;
    const Value *input = node->operands[0];
    const Value *fill = node->operands[1];
    if ((unsigned)pad->mode > PAD_WRAP)
        return builder_fail(builder, BAD_ATTRIBUTE, "has an unknown mode");
    if (pad->before.rank != input->shape.rank || pad->after.rank != input->shape.rank)
        return builder_fail(builder, BAD_ATTRIBUTE, "needs two pads for each axis of %s", shape_of(builder, input));
    TRY(check_same_dtype(builder, input, fill));
    REQUIRE(builder, sym_eq(shape_count(builder->pool, &fill->shape), sym_const(builder->pool, 1)), BAD_SHAPE,
            "needs one value to pad with but gets a tensor of shape %s", shape_of(builder, fill));
    Shape shape = {.rank = input->shape.rank};
    for (int axis = 0; axis < shape.rank; axis++)
        TRY(check_padded_axis(builder, node, axis, &shape.dims[axis]));
    return add_result(builder, node, input->dtype, &shape);
}

static bool is_padded(const PadAttributes *pad, int axis) {
    return !sym_is(pad->before.dims[axis], 0) || !sym_is(pad->after.dims[axis], 0);
}

/* The source coordinate for `at`, which may lie outside [0, size). */
static Sym padded_coordinate(const PadAttributes *pad, int axis, Sym at, Sym size) {
    Sym last = sym_plus(size, -1);
    if (pad->mode == PAD_EDGE)
        return sym_max(sym_min(at, last), sym_const(at->pool, 0));
    if (pad->mode == PAD_WRAP)
        return sym_mod(at, size);
    Sym period = sym_times(last, 2);
    bool reflects_once = sym_is(sym_lt(sym_max(pad->before.dims[axis], pad->after.dims[axis]), size), 1);
    Sym phase = reflects_once ? sym_max(at, sym_times(at, -1)) : sym_mod(at, period);
    return sym_min(phase, sym_sub(period, phase));
}

static Expr pad_meaning(Meaning *meaning, const Node *node, const Index *index) {
    const PadAttributes *pad = node->attributes;
    const Shape *shape = &node->operands[0]->shape;
    Index place = {.flat = NULL};
    for (int axis = 0; axis < shape->rank; axis++) {
        place.at[axis] = sym_sub(index->at[axis], pad->before.dims[axis]);
        if (pad->mode != PAD_CONSTANT && is_padded(pad, axis))
            place.at[axis] = padded_coordinate(pad, axis, place.at[axis], shape->dims[axis]);
    }
    Expr element = meaning_read(meaning, node->operands[0], &place);
    if (pad->mode != PAD_CONSTANT)
        return element;
    Index origin = {.flat = sym_const(meaning->pool, 0)};
    for (int axis = 0; axis < MAX_RANK; axis++)
        origin.at[axis] = origin.flat;
    Expr fill = meaning_read(meaning, node->operands[1], &origin);
    for (int axis = shape->rank - 1; axis >= 0; axis--)
        if (is_padded(pad, axis))
            element = expr_if(sym_within(place.at[axis], shape->dims[axis]), element, fill);
    return element;
}

const OpDef op_pad = {
    .name = "pad",
    .kind = OP_MOVEMENT,
    .operand_count = 2,
    ATTRIBUTES(PadAttributes, ATTRIBUTE(PadAttributes, before, SHAPE), ATTRIBUTE(PadAttributes, after, SHAPE),
               {"mode", ATTRIBUTE_ENUM, offsetof(PadAttributes, mode), pad_modes, false}),
    .infer = infer_pad,
    .meaning = pad_meaning,
};

Value *build_concat(Builder *builder, Value *const *parts, int count, int axis) {
    for (int i = 0; i < count; i++)
        if (!parts[i])
            return NULL;
    return build_value(builder, &op_concat, parts, count, &(AxisAttributes){axis});
}

Value *build_pad(Builder *builder, Value *a, Value *fill, const PadAttributes *pad) {
    return a && fill ? build_value(builder, &op_pad, (Value *[]){a, fill}, 2, pad) : NULL;
}
