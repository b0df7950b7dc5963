/* Relay's reductions, scans, sorts and searches. */
#include "import/relay/layer.h"
#include "layers/addressing.h"
#include "layers/rearrange.h"
#include "layers/selection.h"
#include "layers/statistics.h"

static const ReduceKind sum = REDUCE_SUM, product = REDUCE_PRODUCT, least = REDUCE_MIN, greatest = REDUCE_MAX;

/* In rising order. */
static Ints reduced_axes(RelayLayer *layer) {
    int rank = layer->inputs[0]->shape.rank;
    Ints given = attribute_axes(&layer->attributes, "axis", rank), axes = {0};
    bool excludes = attribute_flag(&layer->attributes, "exclude", false);
    for (int axis = 0; axis < rank; axis++)
        if (!given.count || ints_contain(&given, axis) != excludes)
            axes.at[axes.count++] = axis;
    return axes;
}

static Value *finish(RelayLayer *layer, Value *y, const Ints *axes) {
    return attribute_flag(&layer->attributes, "keepdims", false) ? y : rearrange_squeeze(layer->builder, y, axes);
}

/* On bools, a sum is "any" and a product "all". */
static Value *reduce(RelayLayer *layer) {
    ReduceKind kind = *(const ReduceKind *)layer->detail;
    if (layer->inputs[0]->dtype == DTYPE_BOOL)
        kind = kind == REDUCE_SUM ? REDUCE_MAX : kind == REDUCE_PRODUCT ? REDUCE_MIN : kind;
    Ints axes = reduced_axes(layer);
    return finish(layer, statistics_reduce(layer->builder, layer->inputs[0], kind, &axes), &axes);
}

static Value *reduce_logically(RelayLayer *layer) {
    layer->inputs[0] = build_cast(layer->builder, layer->inputs[0], DTYPE_BOOL);
    return layer->builder->failed ? NULL : reduce(layer);
}

static Value *mean(RelayLayer *layer) {
    Ints axes = reduced_axes(layer);
    return finish(layer, statistics_mean(layer->builder, layer->inputs[0], &axes), &axes);
}

static Value *log_sum_exp(RelayLayer *layer) {
    Ints axes = reduced_axes(layer);
    return finish(layer, statistics_log_sum_exp(layer->builder, layer->inputs[0], &axes), &axes);
}

static Value *variance(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    Ints axes = reduced_axes(layer);
    Sym count = sym_const(builder->pool, 1);
    for (int i = 0; i < axes.count; i++)
        count = sym_mul(count, x->shape.dims[axes.at[i]]);
    count = sym_plus(count, -attribute_flag(&layer->attributes, "unbiased", false));
    Value *centered = broadcast_sub(builder, x, broadcast_fit(builder, layer->inputs[1], &x->shape, "the mean"));
    Value *total = statistics_reduce(builder, statistics_power(builder, centered, 2), REDUCE_SUM, &axes);
    return finish(layer, broadcast_div(builder, total, make_size(builder, count, x->dtype)), &axes);
}

/* Several axes count as one, in row-major order. */
static Value *extreme_index(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    Ints axes = reduced_axes(layer), order = axes;
    Shape shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (ints_contain(&axes, axis))
            shape.dims[axis] = sym_const(builder->pool, 1);
        else
            order.at[order.count++] = axis;
    }
    if (axes.count != 1)
        x = address_merge_leading(builder, build_transpose(builder, x, &order), axes.count);
    bool last = attribute_flag(&layer->attributes, "select_last_index", false);
    if (builder->failed)
        return NULL;
    Value *found = statistics_extreme_index(builder, x, *(const ReduceKind *)layer->detail,
                                            axes.count == 1 ? (int)axes.at[0] : 0, last);
    return finish(layer, build_reshape(builder, build_cast(builder, found, DTYPE_I32), &shape), &axes);
}

/* Undoes a broadcast. */
static Value *collapse_sum(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    Shape shape = layer->detail ? layer->inputs[1]->shape : relay_shape(layer, "shape");
    if (!ensure_rank_at_least(builder, x, shape.rank, "the input"))
        return NULL;
    Ints axes = {0};
    for (int axis = 0, extra = x->shape.rank - shape.rank; axis < x->shape.rank; axis++)
        if (axis < extra || sym_is(shape.dims[axis - extra], 1))
            axes.at[axes.count++] = axis;
        else if (!ENSURE(builder, sym_eq(shape.dims[axis - extra], x->shape.dims[axis]), "shape-mismatch",
                         "%s cannot be summed to %s", describe_type(builder, x), describe_shape(builder, &shape)))
            return NULL;
    return build_reshape(builder, statistics_reduce(builder, x, REDUCE_SUM, &axes), &shape);
}

static Value *scan(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    bool has_axis = relay_setting(layer, "axis");
    ScanAttributes attributes = {layer->detail == &sum ? SCAN_SUM : SCAN_PRODUCT,
                                 has_axis ? relay_axis(layer, "axis") : 0,
                                 attribute_flag(&layer->attributes, "exclusive", false), false};
    DType dtype = relay_dtype(layer, "dtype", x->dtype);
    x = has_axis ? x : address_merge_leading(builder, x, x->shape.rank);
    return build_scan(builder, build_cast(builder, x, dtype), &attributes);
}

/* The indices of the first `k` in sorted order, or of all if that is not positive. */
static Value *sorted_indices(RelayLayer *layer, int axis, Sym k) {
    bool ascends = attribute_flag(&layer->attributes, "is_ascend", true);
    if (layer->builder->failed)
        return NULL;
    Sym size = layer->inputs[0]->shape.dims[axis];
    k = sym_select(sym_lt(k, sym_const(k->pool, 1)), size, sym_min(k, size));
    return selection_top(layer->builder, layer->inputs[0], axis, k, !ascends);
}

static Value *sort(RelayLayer *layer) {
    int axis = relay_axis(layer, "axis");
    Value *indices = sorted_indices(layer, axis, sym_const(layer->builder->pool, 0));
    if (layer->detail)
        return build_cast(layer->builder, indices, relay_dtype(layer, "dtype", DTYPE_I32));
    return build_gather(layer->builder, &op_gather_elements, layer->inputs[0], indices, axis);
}

static Value *top_k(RelayLayer *layer) {
    enum { BOTH, VALUES, INDICES };
    int wanted = attribute_choice(&layer->attributes, "ret_type", CHOICES("both", "values", "indices"));
    int axis = relay_axis(layer, "axis");
    Value *indices = sorted_indices(layer, axis, relay_count(layer, "k"));
    Value *values = build_gather(layer->builder, &op_gather_elements, layer->inputs[0], indices, axis);
    indices = build_cast(layer->builder, indices, relay_dtype(layer, "dtype", DTYPE_I32));
    if (wanted == BOTH)
        relay_yield(layer, indices);
    return wanted == INDICES ? indices : values;
}

/* The entries below a value are those that are not at or above it, which a search of the mirrored table counts. */
static Value *search_sorted(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *table = layer->inputs[0], *x = layer->inputs[1];
    int last = table->shape.rank - 1;
    if (!ensure_rank_at_least(builder, table, 1, "the sequence") ||
        (last && !ensure_rank(builder, x, last + 1, "the values")))
        return NULL;
    Shape shape = x->shape, rows = table->shape;
    Sym size = table->shape.dims[last];
    rows.dims[last] = last ? shape.dims[last] : size;
    if ((last && !ensure_shape(builder, x, &rows, "the values")) ||
        !ENSURE(builder, sym_le(sym_const(builder->pool, 1), size), "shape-mismatch", "the sequence is empty"))
        return NULL;
    table = rearrange_flatten(builder, table, last);
    x = rearrange_flatten(builder, x, last);
    Value *found;
    if (attribute_flag(&layer->attributes, "right", false)) {
        found = address_search(builder, table, x);
    } else {
        const OpDef *mirror = dtype_is_float(layer->inputs[0]->dtype) ? &op_neg : &op_not;
        found = address_search(builder, build_unary(builder, mirror, rearrange_reverse(builder, table, 1)),
                               build_unary(builder, mirror, x));
        found = broadcast_sub(builder, make_size(builder, size, DTYPE_I64), found);
    }
    return build_reshape(builder, build_cast(builder, found, relay_dtype(layer, "dtype", DTYPE_I32)), &shape);
}

/* Each list is as long as the input, and a count says how much of it is filled. */
static Value *unique(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    if (!ensure_rank(builder, x, 1, "the input"))
        return NULL;
    Groups groups = selection_unique(builder, x, 0, attribute_flag(&layer->attributes, "sorted", true));
    if (builder->failed)
        return NULL;
    Sym size = x->shape.dims[0], count = groups.firsts->shape.dims[0];
    relay_yield(layer, rearrange_pad_rows(builder, build_cast(builder, groups.firsts, DTYPE_I32), size));
    relay_yield(layer, build_cast(builder, groups.of_slices, DTYPE_I32));
    relay_yield(layer, broadcast_with_rank(builder, make_size(builder, count, DTYPE_I32), 1));
    if (attribute_flag(&layer->attributes, "return_counts", false))
        relay_yield(layer, rearrange_pad_rows(builder, build_cast(builder, groups.sizes, DTYPE_I32), size));
    return rearrange_pad_rows(builder, build_gather(builder, &op_gather, x, groups.firsts, 0), size);
}

#define AXES "axis=None, keepdims=False, exclude=False"
#define SCAN "%data, axis=None, dtype=None, exclusive=None"

static const RelayOperator rows[] = {
    {"all", "%data, " AXES, 0, reduce_logically, &least},
    {"any", "%data, " AXES, 0, reduce_logically, &greatest},
    {"argmax", "%data, " AXES ", select_last_index=False", 0, extreme_index, &greatest},
    {"argmin", "%data, " AXES ", select_last_index=False", 0, extreme_index, &least},
    {"argsort", "%data, axis=-1, is_ascend=True, dtype=\"int32\"", 0, sort, &least},
    {"collapse_sum_like", "%data, %collapse_type", 0, collapse_sum, &sum},
    {"collapse_sum_to", "%data, %shape", 0, collapse_sum, NULL},
    {"cumprod", SCAN, 0, scan, &product},
    {"cumsum", SCAN, 0, scan, &sum},
    {"logsumexp", "%data, " AXES, RELAY_FLOATS | RELAY_WIDENED, log_sum_exp, NULL},
    {"max", "%data, " AXES, 0, reduce, &greatest},
    {"mean", "%data, " AXES, RELAY_WIDENED, mean, NULL},
    {"min", "%data, " AXES, 0, reduce, &least},
    {"prod", "%data, " AXES, RELAY_WIDENED, reduce, &product},
    {"searchsorted", "%sorted_sequence, %values, right=False, dtype=\"int32\"", 0, search_sorted, NULL},
    {"sort", "%data, axis=-1, is_ascend=True", 0, sort, NULL},
    {"sum", "%data, " AXES, RELAY_WIDENED, reduce, &sum},
    {"topk", "%data, ?k=1, axis=-1, ret_type=\"both\", is_ascend=False, dtype=\"int32\"", 0, top_k, NULL},
    {"unique", "%data, sorted=True, return_counts=False", 0, unique, NULL},
    {"variance", "%data, %mean, " AXES ", unbiased=False", RELAY_WIDENED, variance, NULL},
};

const RelayFamily relay_reductions = {rows, COUNT_OF(rows)};
