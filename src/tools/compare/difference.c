/* Compares arrays, for `tenon test` and `tenon compare`. */
#include "tools/compare/difference.h"

#include "driver/call.h"
#include "driver/tensor.h"
#include "ir/text/element_text.h"
#include "runtime/context/context.h"
#include "runtime/strings.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Attention masks hold the lowest float, which says nothing about the other elements. */
#define LARGEST_TYPICAL 1e30

static double number_at(const Array *array, int64_t index) {
    return scalar_load(array->dtype, array->data, index).f;
}

static const char *string_at(const Array *array, int64_t index) {
    return string_text(((const char *const *)array->data)[index]);
}

/* The mean magnitude, leaving out outliers and mask values, which would inflate the tolerance of every other element.
 * Magnitudes are binned by exponent. The sum stops at the first run of GAP empty bins that has over 1% of the elements
 * below it. */
static double typical_magnitude(const Array *array) {
    enum { LOWEST = -150, POWERS = 256, GAP = 8, STRAYS_ONE_IN = 100 };
    double sums[POWERS] = {0};
    int64_t counts[POWERS] = {0}, counted = 0;
    for (int64_t i = 0; i < array->count; i++) {
        double magnitude = fabs(number_at(array, i));
        if (magnitude > 0 && magnitude < LARGEST_TYPICAL) {
            int power = ilogb(magnitude) < LOWEST ? 0 : ilogb(magnitude) - LOWEST;
            sums[power] += magnitude;
            counts[power]++;
            counted++;
        }
    }
    double sum = 0;
    int64_t below = 0;
    for (int power = 0, empty = 0; power < POWERS && !(empty >= GAP && below * STRAYS_ONE_IN > counted); power++) {
        sum += sums[power];
        below += counts[power];
        empty = counts[power] ? 0 : empty + 1;
    }
    return below ? sum / (double)(array->count - counted + below) : 0;
}

/* Two arrays, and the largest difference allowed between their elements: floor + slope * |expected|. */
typedef struct Pair {
    const Array *actual, *expected;
    double floor, slope;
} Pair;

static Pair pair_create(const Array *actual, const Array *expected, const Tolerance *tolerance) {
    Pair pair = {actual, expected, 0, 0};
    if (dtype_is_float(actual->dtype)) {
        bool is_low_precision = dtype_bits(actual->dtype) < 32;
        pair.slope = tolerance->relative >= 0 ? tolerance->relative : is_low_precision ? 1e-2 : 1e-3;
        pair.floor = tolerance->absolute >= 0 ? tolerance->absolute : is_low_precision ? 1e-2 : 1e-4;
        if (!tolerance->is_strict)
            pair.floor += pair.slope * typical_magnitude(expected);
    } else if (dtype_is_integer(actual->dtype) && tolerance->integer > 0) {
        pair.floor = (double)tolerance->integer;
    }
    return pair;
}

/* How far apart two elements are, or 0 if that is within the tolerance. */
static double excess_at(const Pair *pair, int64_t index) {
    DType dtype = pair->actual->dtype;
    if (dtype == DTYPE_STRING)
        return strcmp(string_at(pair->actual, index), string_at(pair->expected, index)) != 0;
    Scalar a = scalar_load(dtype, pair->actual->data, index);
    Scalar b = scalar_load(pair->expected->dtype, pair->expected->data, index);
    if (!dtype_is_float(dtype)) {
        double distance = (double)((dtype_is_signed(dtype) ? a.i > b.i : a.u > b.u) ? a.u - b.u : b.u - a.u);
        return distance > pair->floor ? distance : 0;
    }
    if (!isfinite(a.f) || !isfinite(b.f))
        return a.f == b.f || (isnan(a.f) && isnan(b.f)) ? 0 : INFINITY;
    return fabs(a.f - b.f) > pair->floor + pair->slope * fabs(b.f) ? fabs(a.f - b.f) : 0;
}

static void put_element(Text *text, const Array *array, int64_t index) {
    if (array->dtype == DTYPE_STRING)
        text_format(text, "\"%s\"", string_at(array, index));
    else
        element_print(text, array->dtype, array->data, index);
}

static void put_position(Text *text, const Array *array, int64_t index) {
    int64_t stride = array->count;
    for (int axis = 0; axis < array->rank; axis++) {
        stride /= array->dims[axis];
        text_format(text, "%s%" PRId64, axis ? ", " : "", index / stride % array->dims[axis]);
    }
}

static bool are_alike(const Array *a, const Array *b, bool is_strict) {
    bool are_floats = dtype_is_float(a->dtype) && dtype_is_float(b->dtype);
    return (a->dtype == b->dtype || (are_floats && !is_strict)) && a->rank == b->rank &&
           !memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims);
}

static TypeText type_of(const Array *array) {
    return tensor_type_text((tenon_dtype)array->dtype, array->rank, array->dims);
}

const char *difference_describe(Arena *arena, const Array *actual, const Array *expected, const Tolerance *tolerance) {
    if (!are_alike(actual, expected, tolerance->is_strict))
        return arena_format(arena, "it is %s, but should be %s", type_of(actual).text, type_of(expected).text);
    Pair pair = pair_create(actual, expected, tolerance);
    int64_t wrong = 0, worst = 0;
    double largest = 0;
    for (int64_t i = 0; i < actual->count; i++) {
        double excess = excess_at(&pair, i);
        wrong += excess > 0;
        if (excess > largest) {
            largest = excess;
            worst = i;
        }
    }
    if (!wrong)
        return NULL;
    Text text = {.arena = arena};
    text_format(&text, "%" PRId64 " of %" PRId64 " elements differ; the worst, at [", wrong, actual->count);
    put_position(&text, actual, worst);
    text_put(&text, "], is ");
    put_element(&text, actual, worst);
    text_put(&text, ", but should be ");
    put_element(&text, expected, worst);
    return text_string(&text);
}

typedef struct Operands {
    const Array *actual, *expected;
    Tolerance tolerance;
} Operands;

static Status compare_operands(Context *context, void *data) {
    const Operands *given = data;
    const char *difference = difference_describe(context->arena, given->actual, given->expected, &given->tolerance);
    return difference ? diagnose(&context->diagnostic, "wrong-output", "%s", difference) : STATUS_OK;
}

tenon_status tenon_tensor_compare(const tenon_tensor *actual, const tenon_tensor *expected, double relative,
                                  double absolute, int64_t integer, tenon_error **error) {
    if (!actual || !expected)
        return error_null_argument(error, __func__);
    Operands operands = {&actual->value, &expected->value, {relative, absolute, integer, .is_strict = true}};
    return call_guarded(compare_operands, &operands, NULL, error);
}

static int64_t count_class(const Array *array, int class) {
    int64_t count = 0;
    for (int64_t i = 0; i < array->count && dtype_is_float(array->dtype); i++)
        count += fpclassify(number_at(array, i)) == class;
    return count;
}

int64_t array_count_nan(const Array *array) {
    return count_class(array, FP_NAN);
}

int64_t array_count_infinite(const Array *array) {
    return count_class(array, FP_INFINITE);
}
