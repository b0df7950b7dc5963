/* Constant scales and shifts. */
#include "passes/coefficients.h"

#include "base/integer.h"
#include "ops/constant.h"

#include <float.h>
#include <math.h>

enum { MAX_COEFFICIENTS = 1 << 18 };

#define FINEST_EXACT_WEIGHT 0x1p-8 /* that of a 5x5 binomial filter */

/* How far a shift may exceed its sum with the next. Beyond that, (x + a) - a is a way to round x. */
enum { MAX_CANCELLATION = 256 };

bool find_magnitudes(Pool *pool, const Value *value, Magnitudes *found) {
    if (!value->constant_depth || !dtype_is_float(value->dtype) || shape_static_count(&value->shape) > MAX_COEFFICIENTS)
        return false;
    const void *data = constant_data(pool, value);
    *found = (Magnitudes){INFINITY, INFINITY, 0};
    for (int64_t i = shape_static_count(&value->shape) - 1; i >= 0; i--) {
        double magnitude = fabs(scalar_load(value->dtype, data, i).f);
        found->least = fmin(found->least, magnitude);
        found->least_nonzero = magnitude > 0 ? fmin(found->least_nonzero, magnitude) : found->least_nonzero;
        found->greatest = magnitude <= found->greatest || isnan(found->greatest) ? found->greatest : magnitude;
    }
    return true;
}

bool is_coefficient(const Builder *builder, const Value *value) {
    Magnitudes found;
    return value && (value->dtype == DTYPE_F32 || value->dtype == DTYPE_F64) &&
           find_magnitudes(builder->pool, value, &found) && isfinite(found.greatest);
}

/* Whether `test` holds for any of the float32 weights. They are evaluated a piece at a time, and never held whole. */
static inline bool any_weight(Pool *pool, const Value *weights, bool (*test)(float weight, double bound),
                              double bound) {
    float piece[8192];
    Tabulation table = constant_tabulation(pool, weights);
    for (int64_t begin = 0, count = shape_static_count(&weights->shape); begin < count; begin += COUNT_OF(piece)) {
        int64_t end = int_min(begin + COUNT_OF(piece), count);
        tabulate(&table, begin, end, piece);
        for (int64_t i = 0; i < end - begin; i++)
            if (test(piece[i], bound))
                return true;
    }
    return false;
}

static bool is_off_grid(float weight, double step) {
    return fmod(weight, step) != 0;
}

bool has_inexact_weights(Pool *pool, const Node *node) {
    const Value *weights = node->operands[1];
    return weights->constant_depth && weights->dtype == DTYPE_F32 &&
           any_weight(pool, weights, is_off_grid, FINEST_EXACT_WEIGHT);
}

static bool exceeds(float weight, double limit) {
    return fabsf(weight) > limit;
}

bool weights_overflow(Pool *pool, const Node *node, double scale) {
    return scale > 1 && any_weight(pool, node->operands[1], exceeds, (float)(FLT_MAX / 2 / scale));
}

static bool is_normal(const Builder *builder, const Value *value) {
    Magnitudes found;
    return is_coefficient(builder, value) && find_magnitudes(builder->pool, value, &found) &&
           found.least >= (value->dtype == DTYPE_F32 ? FLT_MIN : DBL_MIN);
}

Value *build_reciprocal(Builder *builder, Value *divisor) {
    if (!is_normal(builder, divisor))
        return NULL;
    Value *reciprocal = build_binary(builder, &op_div, build_number(builder, divisor, 1), divisor);
    return is_normal(builder, reciprocal) ? reciprocal : NULL;
}

static bool cancels_little(Pool *pool, const Value *first, const Value *sum) {
    Magnitudes before, after;
    return find_magnitudes(pool, first, &before) && find_magnitudes(pool, sum, &after) &&
           before.greatest <= MAX_CANCELLATION * fmax(1, after.least);
}

Value *build_merged(Builder *builder, const OpDef *op, Value *first, Value *second) {
    if (!is_coefficient(builder, first) || !is_coefficient(builder, second))
        return NULL;
    Value *merged = build_binary(builder, op, first, second);
    int64_t larger = int_max(shape_static_count(&first->shape), shape_static_count(&second->shape));
    if (!is_coefficient(builder, merged) || shape_static_count(&merged->shape) > larger)
        return NULL;
    return (op == &op_add ? cancels_little(builder->pool, first, merged) : is_normal(builder, merged)) ? merged : NULL;
}

Value *merge_coefficients(Builder *builder, const Node *node) {
    const Node *inner = sole_producer(node->operands[0], node->op);
    Value *merged = inner ? build_merged(builder, node->op, inner->operands[1], node->operands[1]) : NULL;
    return merged ? build_binary(builder, node->op, inner->operands[0], merged) : NULL;
}
