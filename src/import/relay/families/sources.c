/* Relay's operators that make tensors from sizes and masks. */
#include "import/relay/layer.h"
#include "layers/rearrange.h"
#include "layers/spatial/resize.h"

static const double zero = 0, one = 1;

/* The detail is the value, unless the last operand is. */
static Value *fill(RelayLayer *layer, int index, DType dtype, const Shape *shape) {
    Builder *builder = layer->builder;
    Value *value = layer->detail ? build_scalar(builder, DTYPE_F64, 0, (Scalar){.f = *(const double *)layer->detail})
                                 : relay_scalar(layer, index, dtype);
    return build_broadcast(builder, broadcast_with_rank(builder, build_cast(builder, value, dtype), shape->rank),
                           shape);
}

static Value *full(RelayLayer *layer) {
    Shape shape = relay_shape(layer, "shape");
    return fill(layer, 0, relay_dtype(layer, "dtype", layer->detail ? DTYPE_F32 : layer->inputs[0]->dtype), &shape);
}

static Value *full_like(RelayLayer *layer) {
    return fill(layer, 1, layer->inputs[0]->dtype, &layer->inputs[0]->shape);
}

/* Symbolic where the bounds are sizes and the step is 1, so that it is known to equal other sizes. */
static Sym count_steps(RelayLayer *layer) {
    Builder *builder = layer->builder;
    const Sym *known[3];
    for (int i = 0; i < COUNT_OF(known); i++)
        known[i] = shape_static_count(&layer->inputs[i]->shape) == 1 ? layer->inputs[i]->elements : NULL;
    if (known[0] && known[1] && known[2] && sym_is(*known[2], 1))
        return sym_max(sym_sub(*known[1], *known[0]), sym_const(builder->pool, 0));
    Value *start = relay_scalar(layer, 0, DTYPE_F64), *stop = relay_scalar(layer, 1, DTYPE_F64);
    Value *steps = broadcast_div(builder, broadcast_sub(builder, stop, start), relay_scalar(layer, 2, DTYPE_F64));
    return resize_floor(builder, broadcast_with_number(builder, &op_max, build_unary(builder, &op_ceil, steps), 0));
}

static Value *arange(RelayLayer *layer) {
    Builder *builder = layer->builder;
    DType dtype = relay_dtype(layer, "dtype", DTYPE_F32);
    Sym count = count_steps(layer);
    if (!count)
        return NULL;
    DType wide = dtype_is_float(dtype) || dtype_is_float(layer->inputs[2]->dtype) ? DTYPE_F64 : DTYPE_I64;
    Value *places = build_cast(builder, make_arange(builder, count, 0, 1), wide);
    places = broadcast_mul(builder, places, relay_scalar(layer, 2, wide));
    return build_cast(builder, broadcast_add(builder, places, relay_scalar(layer, 0, wide)), dtype);
}

static Value *shape_of(RelayLayer *layer) {
    const Shape *shape = &layer->inputs[0]->shape;
    Value *sizes = build_symbols(layer->builder, DTYPE_I64, &(Shape){1, {sym_const(layer->builder->pool, shape->rank)}},
                                 shape->dims);
    return build_cast(layer->builder, sizes, relay_dtype(layer, "dtype", DTYPE_I32));
}

static Value *count_of(RelayLayer *layer) {
    Sym count = shape_count(layer->builder->pool, &layer->inputs[0]->shape);
    return make_size(layer->builder, count, relay_dtype(layer, "dtype", DTYPE_I32));
}

static Value *one_hot(RelayLayer *layer) {
    Builder *builder = layer->builder;
    int rank = layer->inputs[0]->shape.rank + 1, axis = attribute_axis(&layer->attributes, "axis", -1, rank);
    DType dtype = relay_dtype(layer, "dtype", layer->inputs[1]->dtype);
    Sym depth = relay_count(layer, "depth");
    Value *indices = rearrange_unsqueeze(builder, build_cast(builder, layer->inputs[0], DTYPE_I64), &(Ints){1, {axis}});
    if (!indices)
        return NULL;
    Value *is_on = broadcast_binary(builder, &op_eq, indices, make_arange(builder, depth, axis, rank));
    return broadcast_where(builder, is_on, relay_scalar(layer, 1, dtype), relay_scalar(layer, 2, dtype));
}

static Value *sequence_mask(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    int axis = attribute_axis(&layer->attributes, "axis", 0, 2);
    if (!ensure_rank_at_least(builder, x, 2, "the input") ||
        !ensure_per_channel(builder, layer->inputs[1], (ValueAxis){x, 1 - axis}, "the lengths"))
        return NULL;
    Value *lengths =
        broadcast_place(builder, build_cast(builder, layer->inputs[1], DTYPE_I64), 1 - axis, x->shape.rank);
    Value *is_valid =
        broadcast_binary(builder, &op_lt, make_arange(builder, x->shape.dims[axis], axis, x->shape.rank), lengths);
    return broadcast_where(builder, is_valid, x,
                           build_number(builder, x, attribute_float(&layer->attributes, "mask_value", 0)));
}

static Value *triangle(RelayLayer *layer) {
    bool upper = attribute_flag(&layer->attributes, "upper", true);
    return rearrange_triangle(layer->builder, layer->inputs[0], relay_scalar(layer, 1, DTYPE_I64), upper);
}

/* The second operand holds the diagonals from k2 down to k1. A short one lies at the left or the right of its row. */
static Value *set_diagonals(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *diagonals = layer->inputs[1];
    int rank = x->shape.rank;
    int64_t low = attribute_int(&layer->attributes, "k1", 0), high = attribute_int(&layer->attributes, "k2", 0);
    if (low > high || low < -SYM_MAX_SIZE || high > SYM_MAX_SIZE)
        return refuse(builder, "invalid-attribute", "'k1' to 'k2' is not a range of diagonals");
    if (!ensure_rank_at_least(builder, x, 2, "the input"))
        return NULL;
    Sym rows = x->shape.dims[rank - 2], columns = x->shape.dims[rank - 1];
    Sym longest = sym_min(sym_plus(rows, high < 0 ? high : 0), sym_plus(columns, low > 0 ? -low : 0));
    Shape shape = x->shape;
    shape.dims[rank - 2] = sym_const(builder->pool, high - low + 1);
    shape.rank -= low == high;
    shape.dims[shape.rank - 1] = longest;
    if (!ensure_shape(builder, diagonals, &shape, "the diagonals"))
        return NULL;
    Value *row = make_arange(builder, rows, 0, 2), *column = make_arange(builder, columns, 1, 2);
    Value *given = broadcast_sub(builder, column, row), *k = relay_clip(builder, given, (double)low, (double)high);
    Value *length = broadcast_binary(
        builder, &op_min,
        broadcast_add(builder, make_size(builder, rows, DTYPE_I64), relay_clip(builder, k, (double)-SYM_MAX_SIZE, 0)),
        broadcast_sub(builder, make_size(builder, columns, DTYPE_I64), broadcast_with_number(builder, &op_max, k, 0)));
    Value *width = make_size(builder, longest, DTYPE_I64), *gap = broadcast_sub(builder, width, length);
    Value *below =
        broadcast_with_number(builder, &op_mul, gap, attribute_flag(&layer->attributes, "sub_diag_right_align", false));
    Value *above = broadcast_with_number(builder, &op_mul, gap,
                                         attribute_flag(&layer->attributes, "super_diag_right_align", false));
    Value *place = broadcast_add(builder, broadcast_binary(builder, &op_min, row, column),
                                 broadcast_where(builder, broadcast_with_number(builder, &op_lt, k, 0), below, above));
    place = broadcast_sub(builder, place,
                          broadcast_mul(builder, broadcast_with_number(builder, &op_sub, k, (double)high), width));
    Value *is_set = broadcast_binary(builder, &op_eq, given, k);
    shape.dims[rank - 2] = sym_times(longest, high - low + 1);
    shape.rank = rank - 1;
    place = broadcast_where(builder, is_set, place, build_number(builder, place, 0));
    return broadcast_where(
        builder, is_set, build_gather(builder, &op_gather, build_reshape(builder, diagonals, &shape), place, rank - 2),
        x);
}

static const RelayOperator rows[] = {
    {"arange", "%start, %stop, %step, dtype=\"float32\"", 0, arange, NULL},
    {"full", "%fill_value, ?shape=[], dtype=\"\"", 0, full, NULL},
    {"full_like", "%data, %fill_value", 0, full_like, NULL},
    {"matrix_set_diag", "%data, %diagonal, k1=0, k2=0, super_diag_right_align=True, sub_diag_right_align=False", 0,
     set_diagonals, NULL},
    {"ndarray_size", "%data, dtype=\"int32\"", 0, count_of, NULL},
    {"one_hot", "%indices, %on_value, %off_value, ?depth, axis=-1, dtype=None", 0, one_hot, NULL},
    {"ones", "?shape, dtype", 0, full, &one},
    {"ones_like", "%data", 0, full_like, &one},
    {"sequence_mask", "%data, %valid_length, mask_value=0, axis=0", 0, sequence_mask, NULL},
    {"shape_of", "%data, dtype=\"int32\"", 0, shape_of, NULL},
    {"trilu", "%data, %k, upper=True", 0, triangle, NULL},
    {"zeros", "?shape, dtype", 0, full, &zero},
    {"zeros_like", "%data", 0, full_like, &zero},
};

const RelayFamily relay_sources = {rows, COUNT_OF(rows)};
