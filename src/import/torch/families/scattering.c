/* ATen's operators that write elements by index. */
#include "import/torch/families/advanced.h"
#include "layers/addressing.h"
#include "layers/rearrange.h"
#include "layers/selection.h"

/* Stretches the updates to what a gather by the same indices would read. */
static Value *scatter_broadcast(Builder *builder, Value *x, Value *indices, Value *updates, ScatterKind kind,
                                int axis) {
    if (!x || !indices || !ensure_rank_fits(builder, x->shape.rank + indices->shape.rank - 1))
        return NULL;
    Shape shape = {0};
    for (int i = 0; i < x->shape.rank; i++)
        for (int j = 0; j < (i == axis ? indices->shape.rank : 1); j++)
            shape.dims[shape.rank++] = i == axis ? indices->shape.dims[j] : x->shape.dims[i];
    updates = build_broadcast(builder, broadcast_fit(builder, updates, &shape, "what is written"), &shape);
    return build_scatter(builder, x, indices, updates, kind, axis);
}

/* x[mask] = number is a select, which needs no list of indices. */
static Value *lone_mask(Call *call, const Value *values) {
    Tensors indices = call_tensors(call, "indices");
    for (int i = 0; i + 1 < indices.count; i++)
        if (indices.at[i])
            return NULL;
    Tensor *last = indices.count ? indices.at[indices.count - 1] : NULL;
    Value *mask = last ? tensor_read(call->builder, last) : NULL;
    if (!mask || mask->dtype != DTYPE_BOOL || shape_static_count(&values->shape) != 1)
        return NULL;
    return broadcast_fit_at(call->builder, mask, &call->self->shape, indices.count - 1, "the mask");
}

static Value *index_put(Call *call) {
    Builder *builder = call->builder;
    Value *values = call_operand(call, "values");
    bool accumulates = attribute_flag(&call->attributes, "accumulate", false);
    call_ignore(call, "unsafe");
    Value *mask = values && !accumulates ? lone_mask(call, values) : NULL;
    if (mask)
        return broadcast_where(builder, mask, broadcast_single(builder, values, 0, "the value"), call->self);
    Lookup lookup;
    if (!torch_read_lookup(call, &lookup))
        return NULL;
    Value *table = scatter_broadcast(builder, lookup.table, lookup.offsets, values,
                                     accumulates ? SCATTER_SUM : SCATTER_REPLACE, lookup.axis);
    Ints inverse = ints_inverse(&lookup.permutation);
    return build_transpose(builder, build_reshape(builder, table, &lookup.permuted), &inverse);
}

/* index_add, index_copy and index_fill. */
static Value *along_axis(Call *call) {
    Builder *builder = call->builder;
    int axis = call_axis(call, 0);
    Value *index = call_value(call, "index");
    index = index ? address_merge_leading(builder, index, index->shape.rank) : NULL;
    Value *updates = call_scaled(call, call_operand(call, call_either(call, "source", "value")), "alpha");
    return scatter_broadcast(builder, call->self, index, updates, *(const ScatterKind *)call->detail, axis);
}

static const char *source_name(Call *call) {
    return call_either(call, "src", call_either(call, "source", "value"));
}

/* The part of the source that the indices cover, or one value for them all. */
static Value *read_updates(Call *call, const Value *indices) {
    Builder *builder = call->builder;
    Value *source = call_operand(call, source_name(call));
    if (builder->failed || !source->shape.rank)
        return builder->failed ? NULL : broadcast_expand(builder, source, &indices->shape);
    SliceAttributes covered = rearrange_whole(builder->pool, &indices->shape);
    return build_slice(builder, source, &covered);
}

static Value *filled_like(Builder *builder, Value *x, double number) {
    return x ? build_broadcast(builder, build_number(builder, x, number), &x->shape) : NULL;
}

static Value *scatter(Call *call) {
    enum { MEAN = SCATTER_MAX + 1, ADD, MULTIPLY };
    static const char *const names[] = {"", "sum", "prod", "amin", "amax", "mean", "add", "multiply", NULL};
    Builder *builder = call->builder;
    int axis = call_axis(call, 0);
    int choice = call->detail ? SCATTER_SUM : attribute_choice(&call->attributes, "reduce", names);
    ScatterKind kind = choice == MULTIPLY ? SCATTER_PRODUCT : choice >= MEAN ? SCATTER_SUM : (ScatterKind)choice;
    bool includes_self = attribute_flag(&call->attributes, "include_self", true);
    Value *indices = call_value(call, "index");
    if (!indices || !shape_static_count(&indices->shape)) {
        call_ignore(call, source_name(call));
        return call->self;
    }
    indices = indices->shape.rank ? indices : broadcast_with_rank(builder, indices, 1);
    const Value *source = call_has(call, "source") ? call_value(call, "source") : NULL;
    if (source && source->shape.rank) /* index_reduce has one index for each slice */
        indices = broadcast_expand(builder, broadcast_fit_at(builder, indices, &source->shape, axis, "the index"),
                                   &source->shape);
    Value *updates = read_updates(call, indices);
    Value *offsets = address_elements(builder, indices, axis, &call->self->shape);
    Value *rows = offsets ? address_merge_leading(builder, call->self, offsets->shape.rank) : NULL;
    if (!includes_self) { /* a minimum or a maximum can start from any of its terms */
        bool is_extreme = kind == SCATTER_MIN || kind == SCATTER_MAX;
        Value *start = is_extreme ? updates : filled_like(builder, updates, kind == SCATTER_PRODUCT);
        rows = build_scatter(builder, rows, offsets, start, SCATTER_REPLACE, 0);
    }
    rows = build_scatter(builder, rows, offsets, updates, kind, 0);
    if (choice == MEAN) {
        Value *counts = build_scatter(builder, filled_like(builder, rows, includes_self), offsets,
                                      filled_like(builder, updates, 1), SCATTER_SUM, 0);
        counts = broadcast_with_number(builder, &op_max, counts, 1);
        if (!dtype_is_float(call->operand_type))
            rows = broadcast_sub(builder, rows, broadcast_binary(builder, &op_mod, rows, counts));
        rows = broadcast_div(builder, rows, counts);
    }
    return build_reshape(builder, rows, &call->self->shape);
}

/* The true elements of the mask take the source's first elements, in order. */
static Value *masked_scatter(Call *call) {
    Builder *builder = call->builder;
    Value *mask = call_value(call, "mask"), *x = mask ? broadcast_expand(builder, call->self, &mask->shape) : NULL;
    if (!x)
        return NULL;
    const Shape *shape = &x->shape;
    Value *offsets = selection_nonzero(builder, broadcast_expand(builder, mask, shape)),
          *source = call_operand(call, "source");
    if (builder->failed)
        return NULL;
    source = build_slice_axis(builder, address_merge_leading(builder, source, source->shape.rank), 0,
                              sym_const(builder->pool, 0), offsets->shape.dims[0]);
    Value *flat = address_merge_leading(builder, x, shape->rank);
    return build_reshape(builder, build_scatter(builder, flat, offsets, source, SCATTER_REPLACE, 0), shape);
}

/* With equal bounds, the range is that of the elements, and is widened if they are all the same. What lies outside it
 * is counted in a further bin, which is dropped. */
static Value *histogram(Call *call) {
    Builder *builder = call->builder;
    int64_t bins = attribute_count(&call->attributes, "bins", 100);
    Value *x = address_merge_leading(builder, call->self, call->self->shape.rank);
    x = x && !dtype_is_float(x->dtype) ? build_cast(builder, x, DTYPE_F64) : x;
    double least = attribute_float(&call->attributes, "min", 0), most = attribute_float(&call->attributes, "max", 0);
    Value *low = build_number(builder, x, least), *high = build_number(builder, x, most);
    if (least == most) {
        low = build_reduce(builder, x, REDUCE_MIN, &(Ints){1, {0}});
        high = build_reduce(builder, x, REDUCE_MAX, &(Ints){1, {0}});
        Value *margin = x ? build_cast(builder, build_binary(builder, &op_eq, low, high), x->dtype) : NULL;
        low = build_binary(builder, &op_sub, low, margin);
        high = build_binary(builder, &op_add, high, margin);
    }
    Value *place = broadcast_with_number(builder, &op_mul, broadcast_sub(builder, x, low), (double)bins);
    place = broadcast_div(builder, place, broadcast_sub(builder, high, low));
    place = broadcast_with_number(builder, &op_min, build_cast(builder, place, DTYPE_I64), (double)bins - 1);
    Value *is_above = broadcast_binary(builder, &op_le, low, x);
    Value *is_inside = broadcast_binary(builder, &op_and, is_above, broadcast_binary(builder, &op_le, x, high));
    place = broadcast_where(builder, is_inside, place, build_number(builder, place, (double)bins));
    Sym count = sym_const(builder->pool, bins);
    Value *counts = build_broadcast(builder, build_number(builder, place, 0), &(Shape){1, {sym_plus(count, 1)}});
    counts = build_scatter(builder, counts, place, filled_like(builder, place, 1), SCATTER_SUM, 0);
    return build_slice_axis(builder, counts, 0, sym_const(builder->pool, 0), count);
}

/* The tensors are taken as flat. */
static Value *put(Call *call) {
    Builder *builder = call->builder;
    Value *parts[] = {call->self, call_value(call, "index"), call_operand(call, "source")};
    for (int i = 0; i < COUNT_OF(parts) && !builder->failed; i++)
        parts[i] = address_merge_leading(builder, parts[i], parts[i]->shape.rank);
    ScatterKind kind = attribute_flag(&call->attributes, "accumulate", false) ? SCATTER_SUM : SCATTER_REPLACE;
    return build_reshape(builder, build_scatter(builder, parts[0], parts[1], parts[2], kind, 0), &call->self->shape);
}

static Value *bincount(Call *call) {
    Builder *builder = call->builder;
    Value *places = build_cast(builder, call->self, DTYPE_I64);
    call->operand_type = call->result_type;
    Value *weights = call_optional(call, "weights");
    if (!ensure_rank(builder, places, 1, "the input"))
        return NULL;
    Value *largest =
        broadcast_with_number(builder, &op_max, build_reduce(builder, places, REDUCE_MAX, &(Ints){1, {0}}), -1);
    Sym bins = sym_plus(call_item_size(call, &(Item){.tensor = tensor_create(builder, largest)}), 1);
    bins = sym_max(bins, call_natural(call, call_size(call, "minlength", 0)));
    Value *zeros =
        broadcast_expand(builder, build_scalar(builder, call->result_type, 0, (Scalar){0}), &(Shape){1, {bins}});
    return scatter_broadcast(builder, zeros, address_natural(builder, places, bins),
                             weights ? weights : build_number(builder, zeros, 1), SCATTER_SUM, 0);
}

static const ScatterKind replacing = SCATTER_REPLACE, summing = SCATTER_SUM;

static const TorchOperator rows[] = {
    {"histc", AS_WIDE, histogram, NULL},
    {"_index_put_impl", AS_GIVEN, index_put, NULL},
    {"_unsafe_index_put", AS_GIVEN, index_put, NULL},
    {"bincount", AS_GIVEN, bincount, NULL},
    {"index_add", AS_WIDE, along_axis, &summing},
    {"index_copy", AS_GIVEN, along_axis, &replacing},
    {"index_fill", AS_GIVEN, along_axis, &replacing},
    {"index_put", AS_GIVEN, index_put, NULL},
    {"index_reduce", AS_WIDE, scatter, NULL},
    {"masked_scatter", AS_GIVEN, masked_scatter, NULL},
    {"put", AS_GIVEN, put, NULL},
    {"scatter", AS_GIVEN, scatter, NULL},
    {"scatter_add", AS_WIDE, scatter, &summing},
    {"scatter_reduce", AS_WIDE, scatter, NULL},
};

const TorchFamily torch_scattering = {"aten.", rows, COUNT_OF(rows)};
