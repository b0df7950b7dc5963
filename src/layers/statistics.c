/* Reductions and the normalisations that are made of them. */
#include "layers/statistics.h"

#include "layers/notes.h"
#include "ops/constant.h"

#include <inttypes.h>
#include <math.h>

Value *statistics_reduce(Builder *builder, Value *x, ReduceKind kind, const Ints *axes) {
    Ints rising = {0};
    for (int axis = 0; axis < MAX_RANK; axis++)
        if (ints_contain(axes, axis))
            rising.at[rising.count++] = axis;
    return rising.count ? build_reduce(builder, x, kind, &rising) : x;
}

Value *statistics_mean(Builder *builder, Value *x, const Ints *axes) {
    if (builder->failed)
        return NULL;
    Sym count = sym_const(builder->pool, 1);
    for (int i = 0; i < axes->count; i++)
        count = sym_mul(count, x->shape.dims[axes->at[i]]);
    /* The mean of small integers fits their type, but their sum and their count may not. */
    DType wide = dtype_is_integer(x->dtype) && dtype_bits(x->dtype) < 64 ? DTYPE_I64 : x->dtype;
    Value *sum = statistics_reduce(builder, build_cast(builder, x, wide), REDUCE_SUM, axes);
    Value *mean = build_cast(builder, broadcast_div(builder, sum, make_size(builder, count, wide)), x->dtype);
    return note_layer(builder, mean, &(LayerNote){NOTE_MEAN, {x}, .list = *axes});
}

Value *statistics_power(Builder *builder, Value *x, double p) {
    if (p == 2)
        return broadcast_mul(builder, x, x);
    Value *magnitude = build_unary(builder, &op_abs, x);
    return p == 1 ? magnitude : broadcast_with_number(builder, &op_pow, magnitude, p);
}

Value *statistics_root(Builder *builder, Value *x, double p) {
    if (p == 2)
        return build_unary(builder, &op_sqrt, x);
    return p == 1 ? x : broadcast_with_number(builder, &op_pow, x, 1 / p);
}

Value *statistics_norm(Builder *builder, Value *x, double p, const Ints *axes) {
    return statistics_root(builder, statistics_reduce(builder, statistics_power(builder, x, p), REDUCE_SUM, axes), p);
}

static Value *log_of_sum_of_exp(Builder *builder, Value *x, const Ints *axes) {
    Value *sum = statistics_reduce(builder, build_unary(builder, &op_exp, x), REDUCE_SUM, axes);
    return build_unary(builder, &op_log, sum);
}

Value *statistics_log_sum_exp(Builder *builder, Value *x, const Ints *axes) {
    /* Subtracting an infinite peak would give NaN where the answer is that infinity. */
    Value *peak = statistics_reduce(builder, x, REDUCE_MAX, axes);
    Value *finite = broadcast_with_number(builder, &op_lt, build_unary(builder, &op_abs, peak), INFINITY);
    peak = broadcast_where(builder, finite, peak, build_number(builder, peak, 0));
    return broadcast_add(builder, log_of_sum_of_exp(builder, broadcast_sub(builder, x, peak), axes), peak);
}

Value *statistics_extreme_index(Builder *builder, Value *x, ReduceKind kind, int axis, bool last) {
    if (builder->failed)
        return NULL;
    Ints axes = {1, {axis}};
    Sym size = x->shape.dims[axis];
    Value *hit = build_binary(builder, &op_eq, x, build_reduce(builder, x, kind, &axes));
    if (dtype_is_float(x->dtype))
        hit = build_binary(builder, &op_or, hit, broadcast_is_nan(builder, x));
    DType counted = size->high <= INT32_MAX ? DTYPE_I32 : DTYPE_I64; /* only the first has vectors */
    Value *positions = build_cast(builder, make_arange(builder, size, axis, x->shape.rank), counted);
    Value *miss = make_size(builder, last ? sym_const(builder->pool, 0) : size, counted);
    Value *places = broadcast_where(builder, hit, positions, miss);
    return build_cast(builder, build_reduce(builder, places, last ? REDUCE_MAX : REDUCE_MIN, &axes), DTYPE_I64);
}

Value *statistics_softmax(Builder *builder, Value *x, int axis) {
    Ints axes = {1, {axis}};
    Value *powers =
        build_unary(builder, &op_exp, broadcast_sub(builder, x, build_reduce(builder, x, REDUCE_MAX, &axes)));
    Value *share = broadcast_reciprocal(builder, build_reduce(builder, powers, REDUCE_SUM, &axes));
    return note_layer(builder, broadcast_mul(builder, powers, share), &(LayerNote){NOTE_SOFTMAX, {x}, .integer = axis});
}

Value *statistics_log_softmax(Builder *builder, Value *x, int axis) {
    Ints axes = {1, {axis}};
    Value *shifted = broadcast_sub(builder, x, build_reduce(builder, x, REDUCE_MAX, &axes));
    Value *result = broadcast_sub(builder, shifted, log_of_sum_of_exp(builder, shifted, &axes));
    return note_layer(builder, result, &(LayerNote){NOTE_LOG_SOFTMAX, {x}, .integer = axis});
}

Moments statistics_moments(Builder *builder, Value *x, const Ints *axes) {
    Moments moments = {.mean = statistics_mean(builder, x, axes)};
    moments.centered = broadcast_sub(builder, x, moments.mean);
    moments.variance = statistics_mean(builder, statistics_power(builder, moments.centered, 2), axes);
    return moments;
}

static Value *deviation(Builder *builder, Value *variance, double epsilon) {
    return build_unary(builder, &op_sqrt, broadcast_with_number(builder, &op_add, variance, epsilon));
}

Value *statistics_inverse_deviation(Builder *builder, Value *variance, double epsilon) {
    return broadcast_reciprocal(builder, deviation(builder, variance, epsilon));
}

Value *statistics_standardize(Builder *builder, Value *x, const Ints *axes, double epsilon) {
    Moments moments = statistics_moments(builder, x, axes);
    return broadcast_mul(builder, moments.centered, statistics_inverse_deviation(builder, moments.variance, epsilon));
}

Value *statistics_standardize_groups(Builder *builder, Value *x, int64_t groups, double epsilon) {
    if (!ensure_rank_at_least(builder, x, 2, "the input"))
        return NULL;
    Sym channels = x->shape.dims[1], count = sym_const(builder->pool, groups), members = sym_div(channels, count);
    if (!ENSURE(builder, groups > 0 ? sym_eq(sym_mul(members, count), channels) : sym_const(builder->pool, 0),
                "shape-mismatch", "%s channels cannot be split into %" PRId64 " groups", sym_text(channels), groups))
        return NULL;
    Shape grouped = {4, {x->shape.dims[0], count, members, shape_product(builder->pool, &x->shape, 2, x->shape.rank)}};
    return statistics_standardize(builder, build_reshape(builder, x, &grouped), &(Ints){2, {2, 3}}, epsilon);
}

Value *statistics_affine(Builder *builder, Value *x, Value *scale, Value *bias, int axis) {
    if (builder->failed)
        return NULL;
    const Value *input = x;
    if (scale)
        x = build_binary(builder, &op_mul, x, broadcast_fit_to(builder, scale, input, axis, "the scale"));
    if (bias)
        x = build_binary(builder, &op_add, x, broadcast_fit_to(builder, bias, input, axis, "the bias"));
    return x;
}

/* x * scale - mean * scale loses precision to cancellation when the mean is much larger than the deviation. */
static bool is_known_small(Builder *builder, Value *mean, Value *spread) {
    enum { MAX_DEVIATIONS = 64 };
    Value *is_small = broadcast_binary(builder, &op_le, build_unary(builder, &op_abs, mean),
                                       broadcast_with_number(builder, &op_mul, spread, MAX_DEVIATIONS));
    Scalar all;
    return is_small && constant_is_uniform(is_small, &all) && all.i;
}

static Value *normalize_batch(Builder *builder, Value *x, const BatchNorm *norm) {
    if (builder->failed)
        return NULL;
    Value *parameters[] = {norm->scale, norm->bias, norm->mean, norm->variance};
    static const char *const names[] = {"the scale", "the bias", "the mean", "the variance"};
    for (int i = 0; i < COUNT_OF(parameters) && x->shape.rank > 1; i++)
        if (parameters[i]->shape.rank == 1 &&
            !ensure_per_channel(builder, parameters[i], (ValueAxis){x, norm->axis}, names[i]))
            return NULL;
    for (int i = 0; i < COUNT_OF(parameters); i++)
        parameters[i] =
            broadcast_fit_to(builder, build_cast(builder, parameters[i], x->dtype), x, norm->axis, names[i]);
    Value *spread = deviation(builder, parameters[3], norm->epsilon),
          *scale = broadcast_div(builder, parameters[0], spread);
    if (!is_known_small(builder, parameters[2], spread))
        return statistics_affine(builder, build_binary(builder, &op_sub, x, parameters[2]), scale, parameters[1], 0);
    Value *shift = broadcast_sub(builder, parameters[1], broadcast_mul(builder, parameters[2], scale));
    return statistics_affine(builder, x, scale, shift, 0);
}

Value *statistics_batch_norm(Builder *builder, Value *x, const BatchNorm *norm) {
    LayerNote note = {NOTE_BATCH_NORM,
                      {x, norm->scale, norm->bias, norm->mean, norm->variance},
                      .integer = norm->axis,
                      .number = norm->epsilon};
    return note_layer(builder, normalize_batch(builder, x, norm), &note);
}

/* The sum over neighbouring channels is a pool, with the channels as its one spatial axis. */
Value *statistics_response_norm(Builder *builder, Value *x, const ResponseNorm *norm) {
    if (!ensure_rank_at_least(builder, x, 2, "the input"))
        return NULL;
    Shape lined = {3, {x->shape.dims[0], x->shape.dims[1], shape_product(builder->pool, &x->shape, 2, x->shape.rank)}};
    Window window = {.kernel = {1, {norm->size}},
                     .strides = {1, {1}},
                     .dilations = {1, {1}},
                     .before = {1, {sym_const(builder->pool, (norm->size - 1) / 2)}},
                     .after = {1, {sym_const(builder->pool, norm->size / 2)}}};
    Value *sum =
        build_pool(builder, build_reshape(builder, statistics_power(builder, x, 2), &lined), REDUCE_SUM, &window);
    sum = broadcast_with_number(builder, &op_mul, build_reshape(builder, sum, &x->shape),
                                norm->alpha / (double)norm->size);
    sum = broadcast_with_number(builder, &op_add, sum, norm->bias);
    return broadcast_div(builder, x, broadcast_with_number(builder, &op_pow, sum, norm->beta));
}

Value *statistics_vector_norm(Builder *builder, Value *x, double p, const Ints *axes) {
    if (isinf(p))
        return statistics_reduce(builder, build_unary(builder, &op_abs, x), p > 0 ? REDUCE_MAX : REDUCE_MIN, axes);
    if (p != 0 || builder->failed)
        return statistics_norm(builder, x, p, axes);
    return statistics_reduce(builder, build_cast(builder, build_cast(builder, x, DTYPE_BOOL), x->dtype), REDUCE_SUM,
                             axes);
}
