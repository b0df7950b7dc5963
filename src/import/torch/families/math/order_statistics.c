/* ATen's medians, modes and running extremes. Each gives values, and then their indices. */
#include "import/torch/call.h"
#include "layers/addressing.h"
#include "layers/low_precision.h"
#include "layers/rearrange.h"
#include "layers/selection.h"
#include "layers/statistics.h"

#include <math.h>

static Value *pick(Builder *builder, Value *x, Value *indices, int axis) {
    return build_gather(builder, &op_gather_elements, x, indices, axis);
}

static Value *rising_order(Builder *builder, Value *x, int axis) {
    return builder->failed ? NULL : selection_top(builder, x, axis, x->shape.dims[axis], false);
}

/* `indices` has size 1 along `axis`. */
static Value *yield_chosen(Call *call, Value *x, Value *indices, int axis) {
    Ints dropped = {!attribute_flag(&call->attributes, "keepdim", false), {axis}};
    call_yield_value(call, rearrange_squeeze(call->builder, pick(call->builder, x, indices, axis), &dropped));
    return rearrange_squeeze(call->builder, indices, &dropped);
}

static Value *kth_value(Call *call) {
    Builder *builder = call->builder;
    int axis = call_axis(call, -1);
    Sym k = call_size(call, "k", 1), one = sym_const(builder->pool, 1);
    if (!ENSURE(builder, sym_le(one, k), "invalid-value", "k is %s, but counts from 1", sym_text(k)))
        return NULL;
    Value *order = selection_top(builder, call->self, axis, sym_max(k, one), false);
    return yield_chosen(call, call->self, build_slice_axis(builder, order, axis, sym_plus(sym_max(k, one), -1), one),
                        axis);
}

/* The lower of the two middle elements. NaNs are sorted last, and the first is the result unless the detail says to
 * leave them out. The median of no elements at all is a NaN too. */
static Value *median(Call *call) {
    Builder *builder = call->builder;
    bool has_axis = call_has(call, "dim");
    int axis = has_axis ? call_axis(call, -1) : 0;
    Value *x = has_axis ? call->self : address_merge_leading(builder, call->self, call->self->shape.rank);
    if (builder->failed)
        return NULL;
    Value *size = make_size(builder, x->shape.dims[axis], DTYPE_I64);
    Value *is_number = build_cast(builder, build_binary(builder, &op_eq, x, x), DTYPE_I64);
    Value *numbers = statistics_reduce(builder, is_number, REDUCE_SUM, &(Ints){1, {axis}});
    Value *place = broadcast_with_number(builder, &op_div, broadcast_with_number(builder, &op_sub, numbers, 1), 2);
    if (!call->detail)
        place = broadcast_where(builder, broadcast_binary(builder, &op_lt, numbers, size), numbers, place);
    if (!has_axis && x->shape.dims[0]->low < 1 && dtype_is_float(x->dtype))
        x = build_concat(builder, (Value *[]){x, build_number(builder, x, NAN)}, 2, 0);
    return yield_chosen(call, x, pick(builder, rising_order(builder, x, axis), place, axis), axis);
}

/* For each element, the latest place up to its own at which `marks` holds. */
static Value *latest(Builder *builder, Value *marks, int axis) {
    Value *places = marks ? build_iota(builder, &marks->shape, axis) : NULL;
    return build_scan(builder, broadcast_where(builder, marks, places, build_number(builder, places, 0)),
                      &(ScanAttributes){SCAN_MAX, .axis = axis});
}

/* The least of the most frequent values, at its last place. */
static Value *mode(Call *call) {
    Builder *builder = call->builder;
    int axis = call_axis(call, -1);
    Value *order = rising_order(builder, call->self, axis), *sorted = pick(builder, call->self, order, axis);
    Value *places = sorted ? build_iota(builder, &sorted->shape, axis) : NULL;
    Value *earlier = broadcast_with_number(builder, &op_max, broadcast_with_number(builder, &op_sub, places, 1), 0);
    Value *repeats = build_binary(builder, &op_eq, sorted, pick(builder, sorted, earlier, axis));
    Value *counts = broadcast_sub(builder, places, latest(builder, build_unary(builder, &op_not, repeats), axis));
    Value *best = statistics_extreme_index(builder, counts, REDUCE_MAX, axis, false);
    return yield_chosen(call, call->self, pick(builder, order, best, axis), axis);
}

static Value *running_extreme(Call *call) {
    Builder *builder = call->builder;
    ScanAttributes scan = {*(const ScanKind *)call->detail, .axis = call_axis(call, 0)};
    Value *x = low_precision_widen(builder, call->self);
    x = x && x->dtype == DTYPE_BOOL ? build_cast(builder, x, DTYPE_U8) : x;
    Value *extremes = build_scan(builder, x, &scan);
    call_yield_value(call, extremes);
    Value *is_new =
        build_binary(builder, &op_or, build_binary(builder, &op_eq, x, extremes), broadcast_is_nan(builder, x));
    return latest(builder, is_new, (int)scan.axis);
}

static const TorchOperator rows[] = {
    {"cummax", AS_GIVEN, running_extreme, &(const ScanKind){SCAN_MAX}},
    {"cummin", AS_GIVEN, running_extreme, &(const ScanKind){SCAN_MIN}},
    {"kthvalue", AS_GIVEN, kth_value, NULL},
    {"median", AS_GIVEN, median, NULL},
    {"mode", AS_GIVEN, mode, NULL},
    {"nanmedian", AS_GIVEN, median, "without NaNs"},
};

const TorchFamily torch_order_statistics = {"aten.", rows, COUNT_OF(rows)};
