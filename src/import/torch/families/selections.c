/* ATen's operators that sort, search and choose elements by their values. */
#include "import/torch/call.h"
#include "layers/addressing.h"
#include "layers/rearrange.h"
#include "layers/repeat.h"
#include "layers/selection.h"

/* The indices of the first `k` in order, or of all if it is NULL. The values come first if the operator has them. */
static Value *in_order(Call *call, Sym k, bool largest) {
    Builder *builder = call->builder;
    int axis = call_axis(call, -1);
    if (builder->failed)
        return NULL;
    Value *indices = selection_top(builder, call->self, axis, k ? k : call->self->shape.dims[axis], largest);
    if (call->result_names.count > 1)
        call_yield_value(call, build_gather(builder, &op_gather_elements, call->self, indices, axis));
    return indices;
}

static Value *top_k(Call *call) {
    call_ignore(call, "sorted");
    Sym k = call_natural(call, call_size(call, "k", 1));
    return in_order(call, k, attribute_flag(&call->attributes, "largest", true));
}

static Value *sort(Call *call) {
    call_ignore(call, "stable");
    return in_order(call, NULL, attribute_flag(&call->attributes, "descending", false));
}

static Value *nonzero(Call *call) {
    Builder *builder = call->builder;
    const Shape *shape = &call->self->shape;
    Value *offsets = broadcast_place(builder, selection_nonzero(builder, call->self), 0, 2), *coordinates[MAX_RANK];
    if (!shape->rank)
        return build_slice_axis(builder, offsets, 1, sym_const(builder->pool, 0), sym_const(builder->pool, 0));
    for (int axis = 0; axis < shape->rank; axis++)
        coordinates[axis] = address_coordinate(builder, offsets, shape, axis);
    return build_concat(builder, coordinates, shape->rank, 1);
}

/* The first `size` rows, with padding if there are fewer. */
static Value *nonzero_static(Call *call) {
    Builder *builder = call->builder;
    Sym size = call_natural(call, call_size(call, "size", 0)), zero = sym_const(builder->pool, 0);
    Value *rows = nonzero(call), *fill = make_size(builder, call_size(call, "fill_value", -1), DTYPE_I64);
    PadAttributes pad = {{2, {zero, zero}}, {2, {size, zero}}, PAD_CONSTANT};
    return build_slice_axis(builder, rearrange_pad(builder, rows, fill, &pad), 0, zero, size);
}

/* A list of coordinates for each axis. A tensor of rank 0 counts as one of rank 1. */
static Value *nonzero_by_axis(Call *call) {
    Builder *builder = call->builder;
    Shape shape = call->self->shape.rank ? call->self->shape : make_ones_shape(builder->pool, 1);
    Value *offsets = selection_nonzero(builder, call->self);
    for (int axis = 0; axis < shape.rank; axis++)
        call_yield_value(call, address_coordinate(builder, offsets, &shape, axis));
    return NULL;
}

/* Whether each slice along `axis` differs from the one before it, as the first does. */
static Value *find_run_starts(Builder *builder, Value *x, int axis) {
    Value *rows = rearrange_flatten(builder, rearrange_move_axis(builder, x, axis, 0), 1);
    if (!rows)
        return NULL;
    Sym count = rows->shape.dims[0];
    Value *places = make_arange(builder, count, 0, 1);
    Value *earlier = broadcast_with_number(builder, &op_max, broadcast_with_number(builder, &op_sub, places, 1), 0);
    Value *same = build_binary(builder, &op_eq, rows, build_gather(builder, &op_gather, rows, earlier, 0));
    same = build_reshape(builder, build_reduce(builder, same, REDUCE_MIN, &(Ints){1, {1}}), &(Shape){1, {count}});
    return build_binary(builder, &op_or, build_unary(builder, &op_not, same),
                        broadcast_with_number(builder, &op_eq, places, 0));
}

/* For each slice along `axis`, the number of its run of equal ones. */
static Value *number_runs(Builder *builder, Value *x, int axis) {
    Value *starts = builder->failed ? NULL : find_run_starts(builder, x, axis);
    return build_scan(builder, build_cast(builder, starts, DTYPE_I64), &(ScanAttributes){.kind = SCAN_SUM});
}

/* With a detail, only neighbours form a group. */
static Value *unique(Call *call) {
    Builder *builder = call->builder;
    bool has_axis = call_has(call, "dim");
    int axis = has_axis ? attribute_axis(&call->attributes, "dim", 0, call->self->shape.rank) : 0;
    Value *x = has_axis ? call->self : address_merge_leading(builder, call->self, call->self->shape.rank);
    call_ignore(call, "sorted");
    call_ignore(call, "return_inverse");
    call_ignore(call, "return_counts");
    Groups groups = call->detail ? selection_unique(builder, number_runs(builder, x, axis), 0, true)
                                 : selection_unique(builder, x, axis, true);
    call_yield_value(call, build_gather(builder, &op_gather, x, groups.firsts, axis));
    call_yield_value(call, has_axis ? groups.of_slices : build_reshape(builder, groups.of_slices, &call->self->shape));
    return groups.sizes;
}

/* Counting the entries below x is counting, from the other end, those at or above it. */
static Value *search(Call *call) {
    Builder *builder = call->builder;
    Value *table = call_value(call, call_either(call, "boundaries", "sorted_sequence")), *x = call_value(call, "self");
    bool right = attribute_flag(&call->attributes, "right", false) |
                 attribute_choice(&call->attributes, "side", (const char *const[]){"left", "right", NULL});
    if (!ensure_rank_at_least(builder, table, 1, "the sorted sequence") ||
        (table->shape.rank > 1 && !ensure_rank(builder, x, table->shape.rank, "the input")))
        return NULL;
    int batch = table->shape.rank - 1;
    Sym size = table->shape.dims[batch];
    DType dtype = dtype_is_float(table->dtype) || dtype_is_float(x->dtype) ? DTYPE_F64 : DTYPE_I64;
    Value *rows = rearrange_flatten(builder, build_cast(builder, table, dtype), batch);
    Value *wanted = rearrange_flatten(builder, build_cast(builder, x, dtype), batch);
    if (right || builder->failed)
        return build_reshape(builder, address_search(builder, rows, wanted), &x->shape);
    rows = rearrange_move_axis(builder, repeat_reverse(builder, rearrange_move_axis(builder, rows, 1, 0)), 0, 1);
    Value *others = address_search(builder, build_unary(builder, &op_neg, rows), build_unary(builder, &op_neg, wanted));
    return build_reshape(builder, broadcast_sub(builder, make_size(builder, size, DTYPE_I64), others), &x->shape);
}

static const TorchOperator rows[] = {
    {"_unique2", AS_GIVEN, unique, NULL},
    {"argsort", AS_GIVEN, sort, NULL},
    {"argwhere", AS_GIVEN, nonzero, NULL},
    {"bucketize", NO_SELF, search, NULL},
    {"nonzero", AS_GIVEN, nonzero, NULL},
    {"searchsorted", NO_SELF, search, NULL},
    {"nonzero_numpy", AS_GIVEN, nonzero_by_axis, NULL},
    {"nonzero_static", AS_GIVEN, nonzero_static, NULL},
    {"sort", AS_GIVEN, sort, NULL},
    {"topk", AS_GIVEN, top_k, NULL},
    {"unique_dim", AS_GIVEN, unique, NULL},
    {"unique_consecutive", AS_GIVEN, unique, "consecutive"},
};

const TorchFamily torch_selections = {"aten.", rows, COUNT_OF(rows)};
