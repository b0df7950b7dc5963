/* Reductions and the normalisations that are made of them. `axes` come in any order and stay, with size 1. */
#ifndef TENON_LAYERS_STATISTICS_H
#define TENON_LAYERS_STATISTICS_H

#include "layers/broadcasting.h"

Value *statistics_reduce(Builder *builder, Value *x, ReduceKind kind, const Ints *axes);
Value *statistics_mean(Builder *builder, Value *x, const Ints *axes);
/* |x| to the power p, and its inverse. */
Value *statistics_power(Builder *builder, Value *x, double p);
Value *statistics_root(Builder *builder, Value *x, double p);
/* The p-th root of the sum of |x| to the power p. */
Value *statistics_norm(Builder *builder, Value *x, double p, const Ints *axes);
/* The same, or for p = 0 the count of non-zero elements, and for an infinite p the extreme magnitude. */
Value *statistics_vector_norm(Builder *builder, Value *x, double p, const Ints *axes);
Value *statistics_log_sum_exp(Builder *builder, Value *x, const Ints *axes);
/* Where the first or last REDUCE_MIN or REDUCE_MAX is. A NaN counts as the extreme. */
Value *statistics_extreme_index(Builder *builder, Value *x, ReduceKind kind, int axis, bool last);

Value *statistics_softmax(Builder *builder, Value *x, int axis);
Value *statistics_log_softmax(Builder *builder, Value *x, int axis);

typedef struct Moments {
    Value *mean, *centered, *variance;
} Moments;

/* The variance comes from the centered values, so a large mean does not cancel it away. */
Moments statistics_moments(Builder *builder, Value *x, const Ints *axes);
/* 1 / sqrt(variance + epsilon). */
Value *statistics_inverse_deviation(Builder *builder, Value *variance, double epsilon);
Value *statistics_standardize(Builder *builder, Value *x, const Ints *axes, double epsilon);
/* Normalises each of `groups` runs of channels separately. The result is [batch, groups, channels / groups,
 * positions]. */
Value *statistics_standardize_groups(Builder *builder, Value *x, int64_t groups, double epsilon);
/* x * scale + bias, whose axes line up with those of x from `axis` on. Either may be NULL. */
Value *statistics_affine(Builder *builder, Value *x, Value *scale, Value *bias, int axis);

typedef struct BatchNorm {
    Value *scale, *bias, *mean, *variance;
    double epsilon;
    int axis; /* of the channels */
} BatchNorm;

/* A scale and a shift, which fold when the parameters are constants. A mean that may be large is subtracted first. */
Value *statistics_batch_norm(Builder *builder, Value *x, const BatchNorm *norm);

typedef struct ResponseNorm {
    int64_t size; /* from 1 to SYM_MAX_SIZE */
    double alpha, beta, bias;
} ResponseNorm;

/* x / (bias + alpha * the mean of the squares of `size` neighbouring channels) to the power beta. */
Value *statistics_response_norm(Builder *builder, Value *x, const ResponseNorm *norm);

#endif
