/* ATen's reductions, running totals and distances. */
#include "import/torch/call.h"
#include "layers/addressing.h"
#include "layers/low_precision.h"
#include "layers/rearrange.h"
#include "layers/selection.h"
#include "layers/statistics.h"

#include <math.h>

/* An empty list of axes means all of them. */
static Ints reduced_axes(Call *call) {
    Ints axes = call_axes(call, "dim", call->self->shape.rank);
    return axes.count ? axes : make_axes(0, call->self->shape.rank);
}

static Value *finish(Call *call, Value *reduced, const Ints *axes) {
    return attribute_flag(&call->attributes, "keepdim", false) ? reduced
                                                               : rearrange_squeeze(call->builder, reduced, axes);
}

static Value *reduce_value(Call *call, Value *x, ReduceKind kind) {
    Ints axes = reduced_axes(call);
    return finish(call, statistics_reduce(call->builder, x, kind, &axes), &axes);
}

static Value *reduce(Call *call) {
    return reduce_value(call, call->self, *(const ReduceKind *)call->detail);
}

/* Here an empty list of axes does mean none. */
static Value *reduce_truth(Call *call) {
    call_ignore(call, "keepdim");
    if (call_has(call, "dim") && !attribute_ints(&call->attributes, "dim").count)
        return build_cast(call->builder, call->self, DTYPE_BOOL);
    return reduce_value(call, build_cast(call->builder, call->self, DTYPE_BOOL), *(const ReduceKind *)call->detail);
}

static Value *count_nonzero(Call *call) {
    return reduce_value(call, build_cast(call->builder, build_cast(call->builder, call->self, DTYPE_BOOL), DTYPE_I64),
                        REDUCE_SUM);
}

static Value *mean(Call *call) {
    Ints axes = reduced_axes(call);
    return finish(call, statistics_mean(call->builder, call->self, &axes), &axes);
}

static Value *log_sum_exp(Call *call) {
    Ints axes = reduced_axes(call);
    return finish(call, statistics_log_sum_exp(call->builder, call->self, &axes), &axes);
}

static Value *extreme_index(Call *call) {
    Builder *builder = call->builder;
    Ints axes = reduced_axes(call);
    Value *x = axes.count == 1 ? call->self : address_merge_leading(builder, call->self, call->self->shape.rank);
    Value *index = statistics_extreme_index(builder, low_precision_widen(builder, x), *(const ReduceKind *)call->detail,
                                            axes.count == 1 ? (int)axes.at[0] : 0, false);
    return finish(call, axes.count == 1 ? index : broadcast_single(builder, index, axes.count, "the index"), &axes);
}

/* max and min: of two tensors, of all elements, or along an axis and then with the indices. */
static Value *extreme(Call *call) {
    bool is_max = *(const ReduceKind *)call->detail == REDUCE_MAX;
    if (call_has(call, "other"))
        return broadcast_binary(call->builder, is_max ? &op_max : &op_min, call->self, call_operand(call, "other"));
    call_yield_value(call, reduce(call));
    return call_has(call, "dim") ? extreme_index(call) : NULL;
}

static Value *both_extremes(Call *call) {
    call_yield_value(call, reduce_value(call, call->self, REDUCE_MIN));
    return reduce_value(call, call->self, REDUCE_MAX);
}

/* The row's detail says whether to take the square root. Some overloads also return the mean. */
static Value *variance(Call *call) {
    Builder *builder = call->builder;
    Ints axes = reduced_axes(call);
    double correction =
        attribute_float(&call->attributes, "correction", attribute_flag(&call->attributes, "unbiased", true));
    Moments moments = statistics_moments(builder, call->self, &axes);
    Sym terms = sym_const(builder->pool, 1);
    for (int i = 0; i < axes.count; i++)
        terms = sym_mul(terms, call->self->shape.dims[axes.at[i]]);
    Value *spread = moments.variance, *count = make_size(builder, terms, call->operand_type);
    if (correction != 0) {
        Value *freedom =
            broadcast_with_number(builder, &op_max, broadcast_with_number(builder, &op_sub, count, correction), 0);
        spread = broadcast_mul(builder, spread, broadcast_div(builder, count, freedom));
    }
    call_yield_value(
        call, finish(call, *(const bool *)call->detail ? build_unary(builder, &op_sqrt, spread) : spread, &axes));
    return call->result_names.count > 1 ? finish(call, moments.mean, &axes) : NULL;
}

static Value *norm(Call *call) {
    Ints axes = reduced_axes(call);
    double p = attribute_float(&call->attributes, call_either(call, "ord", "p"), 2);
    return finish(call, statistics_vector_norm(call->builder, call->self, p, &axes), &axes);
}

/* Over two axes, an order names a matrix norm. Only Frobenius's is a vector norm too. */
static Value *matrix_or_vector_norm(Call *call) {
    Ints axes = reduced_axes(call);
    if (axes.count < 2 || !call_has(call, "ord"))
        return norm(call);
    attribute_supported_choice(&call->attributes, "ord", (const char *const[]){"fro", NULL});
    return finish(call, statistics_vector_norm(call->builder, call->self, 2, &axes), &axes);
}

static Value *running_total(Call *call) {
    ScanAttributes scan = {*(const ScanKind *)call->detail, .axis = call_axis(call, 0)};
    return build_scan(call->builder, call->self, &scan);
}

static Value *differences(Call *call) {
    enum { MOST_ORDERS = 64 };
    Builder *builder = call->builder;
    int axis = attribute_axis(&call->attributes, "dim", -1, call->self->shape.rank);
    int64_t order = attribute_int(&call->attributes, "n", 1);
    Value *x = call->self, *before = call_optional(call, "prepend"), *after = call_optional(call, "append");
    if (!order)
        return x;
    x = before ? build_concat(builder, (Value *[]){before, x}, 2, axis) : x;
    x = after ? build_concat(builder, (Value *[]){x, after}, 2, axis) : x;
    if (order > MOST_ORDERS)
        refuse(builder, "unsupported-attribute", "its order is above %d", MOST_ORDERS);
    for (; order > 0 && !builder->failed; order--) {
        Sym zero = sym_const(builder->pool, 0), size = sym_max(sym_plus(x->shape.dims[axis], -1), zero);
        Value *later = build_slice_axis(builder, x, axis, sym_min(sym_plus(zero, 1), x->shape.dims[axis]), size);
        x = build_binary(builder, x->dtype == DTYPE_BOOL ? &op_xor : &op_sub, later,
                         build_slice_axis(builder, x, axis, zero, size));
    }
    return x;
}

static Value *cosine_similarity(Call *call) {
    Builder *builder = call->builder;
    Value *pair[] = {call->self, call_operand(call, "x2")};
    if (!broadcast_operands(builder, pair, 2))
        return NULL;
    call->self = pair[0];
    Ints axes = {1, {call_axis(call, 1)}};
    pair[0] = call->self;
    pair[0] = broadcast_expand(builder, pair[0], &pair[1]->shape);
    pair[1] = pair[0] ? broadcast_expand(builder, pair[1], &pair[0]->shape) : NULL;
    for (int i = 0; i < 2; i++) {
        Value *length = statistics_norm(builder, pair[i], 2, &axes);
        pair[i] = broadcast_div(
            builder, pair[i],
            broadcast_with_number(builder, &op_max, length, attribute_float(&call->attributes, "eps", 1e-8)));
    }
    return finish(call, statistics_reduce(builder, broadcast_mul(builder, pair[0], pair[1]), REDUCE_SUM, &axes), &axes);
}

static Value *length_of_rows(Call *call, Value *gaps) {
    if (!ensure_rank_at_least(call->builder, gaps, 1, "each input"))
        return NULL;
    Ints last = {1, {gaps->shape.rank - 1}};
    return finish(call, statistics_vector_norm(call->builder, gaps, attribute_float(&call->attributes, "p", 2), &last),
                  &last);
}

static Value *paired_distances(Call *call) {
    Value *gaps = broadcast_sub(call->builder, call->self, call_operand(call, "x2"));
    return length_of_rows(
        call, broadcast_with_number(call->builder, &op_add, gaps, attribute_float(&call->attributes, "eps", 1e-6)));
}

static Value *all_distances(Call *call) {
    Builder *builder = call->builder;
    Value *a = call->self, *b = call_operand(call, "x2");
    call_ignore(call, "compute_mode");
    if (!ensure_rank_at_least(builder, a, 2, "each input") || !ensure_rank_at_least(builder, b, 2, "each input"))
        return NULL;
    Ints after_rows = {1, {a->shape.rank - 1}}, before_rows = {1, {b->shape.rank - 2}};
    a = rearrange_unsqueeze(builder, a, &after_rows);
    return length_of_rows(call, broadcast_sub(builder, a, rearrange_unsqueeze(builder, b, &before_rows)));
}

/* Between each pair of rows, in the order of the upper triangle. */
static Value *distances_within(Call *call) {
    Builder *builder = call->builder;
    if (!ensure_rank(builder, call->self, 2, "the input"))
        return NULL;
    Sym count = call->self->shape.dims[0], others = sym_max(sym_plus(count, -1), sym_const(builder->pool, 0));
    Value *firsts = make_arange(builder, count, 0, 2), *ends[2];
    Value *pairs =
        selection_nonzero(builder, broadcast_binary(builder, &op_lt, firsts, make_arange(builder, count, 1, 2)));
    pairs = build_reshape(builder, pairs, &(Shape){1, {sym_over(sym_mul(count, others), 2)}});
    for (int i = 0; i < 2; i++)
        ends[i] = build_gather(builder, &op_gather, call->self,
                               address_coordinate(builder, pairs, &(Shape){2, {count, count}}, i), 0);
    return length_of_rows(call, broadcast_sub(builder, ends[0], ends[1]));
}

static const ReduceKind sum = REDUCE_SUM, product = REDUCE_PRODUCT, least = REDUCE_MIN, most = REDUCE_MAX;
static const bool squared = false, rooted = true;

static const TorchOperator rows[] = {
    {"_cdist_forward", AS_WIDE, all_distances, NULL},
    {"_pdist_forward", AS_WIDE, distances_within, NULL},
    {"all", AS_GIVEN, reduce_truth, &least},
    {"amax", AS_WIDE, reduce, &most},
    {"amin", AS_WIDE, reduce, &least},
    {"aminmax", AS_WIDE, both_extremes, NULL},
    {"any", AS_GIVEN, reduce_truth, &most},
    {"argmax", AS_GIVEN, extreme_index, &most},
    {"argmin", AS_GIVEN, extreme_index, &least},
    {"cdist", AS_WIDE, all_distances, NULL},
    {"cosine_similarity", AS_WIDE, cosine_similarity, NULL},
    {"count_nonzero", AS_GIVEN, count_nonzero, NULL},
    {"cumprod", AS_WIDE, running_total, &(const ScanKind){SCAN_PRODUCT}},
    {"cumsum", AS_WIDE, running_total, &(const ScanKind){SCAN_SUM}},
    {"diff", AS_WIDE, differences, NULL},
    {"frobenius_norm", AS_WIDE, norm, NULL},
    {"linalg_norm", AS_WIDE, matrix_or_vector_norm, NULL},
    {"linalg_vector_norm", AS_WIDE, norm, NULL},
    {"logcumsumexp", AS_WIDE, running_total, &(const ScanKind){SCAN_LOG_SUM_EXP}},
    {"logsumexp", AS_WIDE, log_sum_exp, NULL},
    {"max", AS_WIDE, extreme, &most},
    {"mean", AS_WIDE, mean, NULL},
    {"min", AS_WIDE, extreme, &least},
    {"norm", AS_WIDE, norm, NULL},
    {"pairwise_distance", AS_WIDE, paired_distances, NULL},
    {"prod", AS_WIDE, reduce, &product},
    {"std", AS_WIDE, variance, &rooted},
    {"std_mean", AS_WIDE, variance, &rooted},
    {"sum", AS_WIDE, reduce, &sum},
    {"var", AS_WIDE, variance, &squared},
    {"var_mean", AS_WIDE, variance, &squared},
};

const TorchFamily torch_reductions = {"aten.", rows, COUNT_OF(rows)};
