/* Resampling. Each axis is a weighted sum of gathers. Its small tables of indices and weights are computed by graph
 * ops, so they fold when the sizes are static and follow them when they are not. */
#include "layers/spatial/resize.h"

#include "layers/low_precision.h"
#include "layers/rearrange.h"
#include "layers/statistics.h"
#include "ops/constant.h"

#include <math.h>

static bool is_number(const Value *value, double number) {
    Scalar element;
    return constant_is_uniform(value, &element) && element.f == number;
}

Sym resize_floor(Builder *builder, Value *count) {
    Value *clamped = broadcast_clip(builder, build_unary(builder, &op_floor, count), -1, (double)BEYOND_ANY_SIZE);
    const Sym *elements = build_elements(builder, build_cast(builder, clamped, DTYPE_I64));
    Sym zero = sym_const(builder->pool, 0);
    if (!ENSURE(builder, sym_le(zero, elements[0]), "invalid-value", "a scale must be a positive number"))
        return NULL;
    return sym_min(sym_max(elements[0], zero), sym_const(builder->pool, BEYOND_ANY_SIZE));
}

Sym resize_scaled_size(Builder *builder, Sym size, Value *scale) {
    enum { DENOMINATOR = 64 };
    Scalar known;
    if (builder->failed)
        return NULL;
    if (constant_is_uniform(scale, &known)) {
        if (!(known.f > 0)) {
            refuse(builder, "invalid-value", "a scale must be a positive number, not %g", known.f);
            return NULL;
        }
        /* The usual scales are short binary fractions, whose products need no rounding. */
        double numerator = known.f * DENOMINATOR;
        if (numerator == floor(numerator) && numerator < (double)SYM_MAX_SIZE)
            return sym_over(sym_times(size, (int64_t)numerator), DENOMINATOR);
    }
    Value *product = broadcast_mul(builder, make_size(builder, size, scale->dtype), scale);
    return resize_floor(builder, product);
}

/* One axis, in numbers of the type that positions are computed in. */
typedef struct Geometry {
    const ResizeAxis *axis;
    Sym source_size;
    Value *source_length, *result_length; /* the two sizes */
    Value *scale;
    Value *origin; /* if set, a column of int64s that positions are counted from */
} Geometry;

/* Tables of static sizes are computed while compiling. Others need no float64, which many GPUs lack. */
static DType position_type(const Value *x, const ResizeAxis *axis) {
    if (axis->scale)
        return axis->scale->dtype;
    bool is_static = sym_is_const(x->shape.dims[axis->axis]) && sym_is_const(axis->size) &&
                     (!axis->start || (axis->start->constant_depth && axis->end->constant_depth));
    return is_static || x->dtype == DTYPE_F64 ? DTYPE_F64 : DTYPE_F32;
}

static Geometry measure(Builder *builder, const Value *x, const ResizeAxis *axis) {
    DType dtype = position_type(x, axis);
    Geometry geometry = {axis, .source_size = x->shape.dims[axis->axis]};
    geometry.source_length = make_size(builder, geometry.source_size, dtype);
    geometry.result_length = make_size(builder, axis->size, dtype);
    geometry.scale = axis->scale ? axis->scale : broadcast_div(builder, geometry.result_length, geometry.source_length);
    return geometry;
}

static Value *plus(Builder *builder, Value *x, double term) {
    return broadcast_with_number(builder, &op_add, x, term);
}

static Value *unscale(Builder *builder, const Geometry *geometry, Value *position) {
    return broadcast_div(builder, position, geometry->scale);
}

static Value *unless_single(Builder *builder, const Geometry *geometry, Value *position, Value *otherwise) {
    return broadcast_where(builder, broadcast_with_number(builder, &op_le, geometry->result_length, 1), otherwise,
                           position);
}

/* Spreads the result's positions evenly from 0 to `extent`. */
static Value *spread(Builder *builder, const Geometry *geometry, Value *position, Value *extent) {
    return broadcast_div(builder, broadcast_mul(builder, position, extent), plus(builder, geometry->result_length, -1));
}

static Value *crop_positions(Builder *builder, const Geometry *geometry, Value *position) {
    Value *last = plus(builder, geometry->source_length, -1);
    Value *start = broadcast_mul(builder, build_cast(builder, geometry->axis->start, position->dtype), last);
    Value *end = broadcast_mul(builder, build_cast(builder, geometry->axis->end, position->dtype), last);
    Value *extent = broadcast_sub(builder, end, start);
    Value *middle = broadcast_with_number(builder, &op_mul, extent, 0.5);
    return broadcast_add(builder, unless_single(builder, geometry, spread(builder, geometry, position, extent), middle),
                         start);
}

/* Where the scale is a ratio of sizes, element i lies at (i * step + start) / denominator. The whole part of that
 * becomes the origin, and the fraction is returned, so that ties stay exact and a long axis loses no digits. */
static Value *ratio_positions(Builder *builder, Geometry *geometry, ResizeTransform transform) {
    Sym source = geometry->source_size, result = geometry->axis->size, zero = sym_const(builder->pool, 0);
    Sym step = sym_times(source, 2), start = sym_sub(source, result), denominator = sym_times(result, 2);
    if (transform == RESIZE_ASYMMETRIC || transform == RESIZE_ALIGN_CORNERS)
        start = zero;
    if (transform == RESIZE_TF_HALF_PIXEL)
        start = source;
    if (transform == RESIZE_PYTORCH_HALF_PIXEL)
        start = sym_select(sym_le(result, sym_plus(zero, 1)), zero, start);
    if (transform == RESIZE_ALIGN_CORNERS) {
        step = sym_max(sym_plus(source, -1), zero);
        denominator = sym_plus(result, -1);
    }
    denominator = sym_max(denominator, sym_plus(zero, 1));
    /* One more denominator keeps it from being negative, so that dividing rounds down. */
    Value *numerator = broadcast_add(
        builder, broadcast_mul(builder, make_arange(builder, result, 0, 2), make_size(builder, step, DTYPE_I64)),
        make_size(builder, sym_add(start, denominator), DTYPE_I64));
    Value *divisor = make_size(builder, denominator, DTYPE_I64), *whole = broadcast_div(builder, numerator, divisor);
    Value *rest = broadcast_sub(builder, numerator, broadcast_mul(builder, whole, divisor));
    geometry->origin = plus(builder, whole, -1);
    DType dtype = geometry->scale->dtype;
    return broadcast_div(builder, build_cast(builder, rest, dtype), make_size(builder, denominator, dtype));
}

/* Where in the input each element of the result lies, as a column. */
static Value *source_positions(Builder *builder, Geometry *geometry, ResizeTransform transform) {
    if (builder->failed)
        return NULL;
    if (!geometry->axis->scale && transform != RESIZE_CROP)
        return ratio_positions(builder, geometry, transform);
    Value *position = build_cast(builder, make_arange(builder, geometry->axis->size, 0, 2), geometry->scale->dtype);
    if (!position || transform == RESIZE_ASYMMETRIC)
        return unscale(builder, geometry, position);
    if (transform == RESIZE_CROP)
        return crop_positions(builder, geometry, position);
    if (transform == RESIZE_ALIGN_CORNERS) {
        Value *aligned = spread(builder, geometry, position, plus(builder, geometry->source_length, -1));
        return unless_single(builder, geometry, aligned, build_number(builder, position, 0));
    }
    Value *center = unscale(builder, geometry, plus(builder, position, 0.5));
    if (transform == RESIZE_TF_HALF_PIXEL)
        return center;
    position = plus(builder, center, -0.5);
    if (transform == RESIZE_PYTORCH_HALF_PIXEL)
        return unless_single(builder, geometry, position, build_number(builder, position, 0));
    if (transform == RESIZE_HALF_PIXEL)
        return position;
    /* Rounding the size down leaves out part of the input; half of that goes at each end. */
    Value *lost = broadcast_sub(builder, geometry->source_length, unscale(builder, geometry, geometry->result_length));
    return broadcast_add(builder, position, broadcast_with_number(builder, &op_mul, lost, 0.5));
}

static Value *round_positions(Builder *builder, const Geometry *geometry, Value *position, ResizeRounding rounding) {
    if (rounding == RESIZE_HALF_DOWN)
        return build_unary(builder, &op_ceil, plus(builder, position, -0.5));
    if (rounding == RESIZE_HALF_UP)
        return build_unary(builder, &op_floor, plus(builder, position, 0.5));
    if (rounding != RESIZE_CEIL_IF_SHRINKING)
        return build_unary(builder, rounding == RESIZE_CEIL ? &op_ceil : &op_floor, position);
    Value *up = build_unary(builder, &op_ceil, position), *down = build_unary(builder, &op_floor, position);
    return broadcast_where(builder, broadcast_with_number(builder, &op_lt, geometry->scale, 1), up, down);
}

/* Positions from the start of the axis. With an origin, they must be whole numbers. */
static Value *from_start(Builder *builder, const Geometry *geometry, Value *position) {
    return geometry->origin ? broadcast_add(builder, geometry->origin, build_cast(builder, position, DTYPE_I64))
                            : position;
}

static Value *clamp_to_source(Builder *builder, const Geometry *geometry, Value *position) {
    Value *length = geometry->origin ? make_size(builder, geometry->source_size, DTYPE_I64) : geometry->source_length;
    Value *below =
        broadcast_binary(builder, &op_min, from_start(builder, geometry, position), plus(builder, length, -1));
    return broadcast_with_number(builder, &op_max, below, 0);
}

static Value *is_in_source(Builder *builder, const Geometry *geometry, Value *position) {
    return build_binary(builder, &op_eq, clamp_to_source(builder, geometry, position),
                        from_start(builder, geometry, position));
}

/* ((c[0] * x + c[1]) * x + c[2]) * x + c[3]. */
static Value *cubic(Builder *builder, Value *x, const double coefficients[4]) {
    Value *sum = build_number(builder, x, coefficients[0]);
    for (int i = 1; i < 4; i++)
        sum = plus(builder, broadcast_mul(builder, sum, x), coefficients[i]);
    return sum;
}

static Value *filter_weights(Builder *builder, const Resize *resize, Value *distance) {
    if (resize->filter == RESIZE_LINEAR)
        return broadcast_with_number(builder, &op_max, plus(builder, build_unary(builder, &op_neg, distance), 1), 0);
    double a = resize->cubic_coefficient;
    Value *near = cubic(builder, distance, (double[]){a + 2, -(a + 3), 0, 1});
    Value *far = cubic(builder, distance, (double[]){a, -5 * a, 8 * a, -4 * a});
    far = broadcast_where(builder, broadcast_with_number(builder, &op_lt, distance, 2), far,
                          build_number(builder, far, 0));
    return broadcast_where(builder, broadcast_with_number(builder, &op_le, distance, 1), near, far);
}

/* Two tables of [result size, taps]. */
typedef struct Taps {
    Value *indices, *weights;
    bool has_spares; /* rows are padded with taps of weight 0, which must not propagate a NaN or an infinity */
} Taps;

static Taps filter_taps(Builder *builder, const Geometry *geometry, const Resize *resize, Value *position) {
    int radius = resize->filter == RESIZE_LINEAR ? 1 : 2;
    Sym reach = sym_const(builder->pool, radius);
    Value *density = build_number(builder, geometry->scale, 1);
    if (resize->antialias) {
        density = broadcast_binary(builder, &op_min, density, geometry->scale);
        density = broadcast_where(builder, broadcast_with_number(builder, &op_le, density, 0),
                                  build_number(builder, density, 1), density);
        reach =
            resize_floor(builder, build_unary(builder, &op_ceil,
                                              broadcast_div(builder, build_number(builder, density, radius), density)));
    }
    if (builder->failed)
        return (Taps){0};
    Value *offsets = make_arange(builder, sym_times(reach, 2), 1, 2);
    offsets = broadcast_sub(builder, offsets, make_size(builder, sym_plus(reach, -1), DTYPE_I64));
    offsets = build_cast(builder, offsets, position->dtype);
    Value *taps = broadcast_add(builder, build_unary(builder, &op_floor, position), offsets);
    Value *distance =
        broadcast_mul(builder, build_unary(builder, &op_abs, broadcast_sub(builder, taps, position)), density);
    Value *weights = filter_weights(builder, resize, distance);
    if (resize->exclude_outside)
        weights = broadcast_mul(builder, weights,
                                build_cast(builder, is_in_source(builder, geometry, taps), position->dtype));
    bool has_spares = resize->exclude_outside || resize->antialias;
    if (has_spares)
        weights = broadcast_div(builder, weights, build_reduce(builder, weights, REDUCE_SUM, &(Ints){1, {1}}));
    return (Taps){build_cast(builder, clamp_to_source(builder, geometry, taps), DTYPE_I64), weights, has_spares};
}

static Value *column(Builder *builder, Value *table, int64_t index) {
    Value *slice = build_slice_axis(builder, table, 1, sym_const(builder->pool, index), sym_const(builder->pool, 1));
    return rearrange_squeeze(builder, slice, &(Ints){1, {1}});
}

static Value *weigh(Builder *builder, const Taps *taps, Value *samples, Value *weights) {
    if (taps->has_spares)
        samples = broadcast_where(builder, broadcast_with_number(builder, &op_eq, weights, 0),
                                  build_number(builder, samples, 0), samples);
    return broadcast_mul(builder, samples, weights);
}

static Value *apply_taps(Builder *builder, Value *x, int axis, Taps taps) {
    enum { MOST_UNROLLED = 4 };
    Value *weights = build_cast(builder, taps.weights, x->dtype);
    if (builder->failed)
        return NULL;
    Sym count = weights->shape.dims[1];
    if (!sym_is_const(count) || count->value > MOST_UNROLLED) {
        if (!ensure_rank_fits(builder, x->shape.rank + 1))
            return NULL;
        Ints tap_axis = {1, {axis + 1}};
        Value *samples = build_gather(builder, &op_gather, x, taps.indices, axis);
        samples = weigh(builder, &taps, samples, broadcast_place(builder, weights, axis, x->shape.rank + 1));
        return rearrange_squeeze(builder, build_reduce(builder, samples, REDUCE_SUM, &tap_axis), &tap_axis);
    }
    Value *sum = NULL;
    for (int64_t tap = 0; tap < count->value; tap++) {
        Value *term = build_gather(builder, &op_gather, x, column(builder, taps.indices, tap), axis);
        term =
            weigh(builder, &taps, term, broadcast_place(builder, column(builder, weights, tap), axis, x->shape.rank));
        sum = sum ? broadcast_add(builder, sum, term) : term;
    }
    return sum;
}

static Value *resize_axis(Builder *builder, Value *x, const Resize *resize, const ResizeAxis *axis) {
    int rank = x->shape.rank;
    Geometry geometry = measure(builder, x, axis);
    Value *position = source_positions(builder, &geometry, resize->transform);
    if (resize->filter == RESIZE_NEAREST) {
        Value *nearest =
            clamp_to_source(builder, &geometry, round_positions(builder, &geometry, position, resize->rounding));
        x = build_gather(builder, &op_gather, x, column(builder, build_cast(builder, nearest, DTYPE_I64), 0),
                         axis->axis);
    } else {
        x = apply_taps(builder, x, axis->axis, filter_taps(builder, &geometry, resize, position));
    }
    if (resize->transform != RESIZE_CROP)
        return x;
    Value *inside =
        broadcast_place(builder, column(builder, is_in_source(builder, &geometry, position), 0), axis->axis, rank);
    return broadcast_where(builder, inside, x, build_number(builder, x, resize->extrapolation));
}

static bool is_unchanged(const Value *x, const Resize *resize, const ResizeAxis *axis) {
    bool whole = resize->transform != RESIZE_CROP || (is_number(axis->start, 0) && is_number(axis->end, 1));
    return whole && axis->size == x->shape.dims[axis->axis] && (!axis->scale || is_number(axis->scale, 1));
}

static bool is_known_to_shrink(const Value *x, const ResizeAxis *axis) {
    Scalar scale;
    return sym_is(sym_lt(axis->size, x->shape.dims[axis->axis]), 1) ||
           (axis->scale && constant_is_uniform(axis->scale, &scale) && scale.f < 1);
}

/* Rounds and saturates. */
static Value *to_integer(Builder *builder, Value *x, DType dtype) {
    double low = scalar_cast(dtype_lowest(dtype), dtype, DTYPE_F64).f;
    double high = scalar_cast(dtype_highest(dtype), dtype, DTYPE_F64).f;
    return build_cast(builder, broadcast_clip(builder, build_unary(builder, &op_round, x), low, high), dtype);
}

Value *resize_axes(Builder *builder, Value *x, const Resize *resize, const ResizeAxis *axes, int count) {
    if (builder->failed)
        return NULL;
    DType dtype = x->dtype;
    bool blends_integers = resize->filter != RESIZE_NEAREST && !dtype_is_float(dtype);
    if (blends_integers)
        x = build_cast(builder, x, dtype_bits(dtype) > 16 ? DTYPE_F64 : DTYPE_F32);
    else if (resize->filter != RESIZE_NEAREST)
        x = low_precision_widen(builder, x);
    /* Gathering along the last axis goes element by element, so it is done while the tensor is smallest. */
    const ResizeAxis *last = &axes[count ? count - 1 : 0];
    bool shrinks = !x || !count || is_known_to_shrink(x, last);
    for (int i = 0; i < count && x; i++) {
        const ResizeAxis *axis = &axes[shrinks ? i : count - 1 - i];
        x = is_unchanged(x, resize, axis) ? x : resize_axis(builder, x, resize, axis);
    }
    return blends_integers ? to_integer(builder, x, dtype) : build_cast(builder, x, dtype);
}
