/* Constant scales and shifts. */
#include "passes/coefficients.h"

#include "base/integer.h"
#include "ops/constant.h"

#include <float.h>
#include <math.h>

enum { MAX_COEFFICIENTS = 1 << 18 };

/* How far a shift may exceed its sum with the next. Beyond that, (x + a) - a is a way to round x. */
enum { MAX_CANCELLATION = 256 };

/* The least and the greatest magnitude in a constant. The greatest is NaN if any is. */
typedef struct Magnitudes {
    double least, greatest;
} Magnitudes;

static Magnitudes find_magnitudes(Pool *pool, const Value *value) {
    const void *data = constant_data(pool, value);
    Magnitudes found = {INFINITY, 0};
    for (int64_t i = shape_static_count(&value->shape) - 1; i >= 0 && !isnan(found.greatest); i--) {
        double magnitude = fabs(scalar_load(value->dtype, data, i).f);
        found.least = fmin(found.least, magnitude);
        found.greatest = magnitude <= found.greatest ? found.greatest : magnitude;
    }
    return found;
}

bool is_coefficient(const Builder *builder, const Value *value) {
    return value && value->constant_depth && (value->dtype == DTYPE_F32 || value->dtype == DTYPE_F64) &&
           shape_static_count(&value->shape) <= MAX_COEFFICIENTS &&
           isfinite(find_magnitudes(builder->pool, value).greatest);
}

static bool is_normal(const Builder *builder, const Value *value) {
    return is_coefficient(builder, value) &&
           find_magnitudes(builder->pool, value).least >= (value->dtype == DTYPE_F32 ? FLT_MIN : DBL_MIN);
}

Value *build_reciprocal(Builder *builder, Value *divisor) {
    if (!is_normal(builder, divisor))
        return NULL;
    Value *reciprocal = build_binary(builder, &op_div, build_number(builder, divisor, 1), divisor);
    return is_normal(builder, reciprocal) ? reciprocal : NULL;
}

static bool cancels_little(Pool *pool, const Value *first, const Value *sum) {
    return find_magnitudes(pool, first).greatest <= MAX_CANCELLATION * fmax(1, find_magnitudes(pool, sum).least);
}

Value *merge_coefficients(Builder *builder, const Node *node) {
    const Node *inner = sole_producer(node->operands[0], node->op);
    if (!inner || !is_coefficient(builder, inner->operands[1]) || !is_coefficient(builder, node->operands[1]))
        return NULL;
    Value *first = inner->operands[1], *second = node->operands[1];
    Value *merged = build_binary(builder, node->op, first, second);
    int64_t larger = int_max(shape_static_count(&first->shape), shape_static_count(&second->shape));
    if (!is_coefficient(builder, merged) || shape_static_count(&merged->shape) > larger)
        return NULL;
    if (node->op == &op_add ? !cancels_little(builder->pool, first, merged) : !is_normal(builder, merged))
        return NULL;
    return build_binary(builder, node->op, inner->operands[0], merged);
}
