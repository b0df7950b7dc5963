/* Compares tensors as numpy.testing.assert_allclose does, but integers in integer arithmetic. */
#include "cli/compare.h"

#include "cli/report/outputs.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { DIGITS = 9 };

typedef struct Tolerance {
    double relative, absolute;
} Tolerance;

static Tolerance choose_tolerance(const Arguments *arguments, tenon_dtype dtype) {
    if (!is_float_type(dtype))
        return (Tolerance){0,
                           dtype != TENON_BOOL && arguments->integer_tolerance > 0 ? arguments->integer_tolerance : 0};
    Tolerance usual = tenon_dtype_bits(dtype) < 32 ? (Tolerance){1e-2, 1e-2} : (Tolerance){1e-3, 1e-4};
    return (Tolerance){arguments->rtol < 0 ? usual.relative : arguments->rtol,
                       arguments->atol < 0 ? usual.absolute : arguments->atol};
}

/* NaN is at no distance from NaN, and an infinity at none from itself. */
static double float_distance(double a, double b) {
    if (a == b || (isnan(a) && isnan(b)))
        return 0;
    return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
}

/* Doubles cannot tell large 64-bit integers apart. Flipping the sign bit orders signed ones as unsigned. */
static double wide_distance(const tenon_tensor *actual, const tenon_tensor *expected, int64_t index) {
    uint64_t flip = tenon_tensor_dtype(actual) == TENON_INT64 ? UINT64_C(1) << 63 : 0;
    uint64_t a = ((const uint64_t *)tenon_tensor_data(actual))[index] ^ flip;
    uint64_t b = ((const uint64_t *)tenon_tensor_data(expected))[index] ^ flip;
    return (double)(a > b ? a - b : b - a);
}

static const char *position_text(Job *job, const tenon_tensor *tensor, int64_t index) {
    const char *text = "";
    for (int axis = tenon_tensor_rank(tensor) - 1; axis >= 0; axis--) {
        int64_t size = tenon_tensor_dims(tensor)[axis];
        text = job_format(job, "%s%" PRId64 "%s", axis ? ", " : "", index % size, text);
        index /= size;
    }
    return text;
}

static tenon_status compare_strings(Job *job, const tenon_tensor *actual, const tenon_tensor *expected) {
    const char *const *got = tensor_strings(actual), *const *wanted = tensor_strings(expected);
    for (int64_t i = 0; i < tenon_tensor_count(actual); i++)
        if (strcmp(got[i], wanted[i]) != 0)
            return job_fail(job, "wrong-output", "the element at [%s] is \"%s\", but \"%s\" was expected",
                            position_text(job, actual, i), got[i], wanted[i]);
    return TENON_OK;
}

tenon_status compare_tensors(Job *job, const Arguments *arguments, const tenon_tensor *actual,
                             const tenon_tensor *expected) {
    if (strcmp(tenon_tensor_type_text(actual), tenon_tensor_type_text(expected)) != 0)
        return job_fail(job, "wrong-output", "it is %s, but %s was expected", tenon_tensor_type_text(actual),
                        tenon_tensor_type_text(expected));
    if (tensor_strings(actual))
        return compare_strings(job, actual, expected);
    const double *got, *wanted;
    TRY(job_numbers(job, actual, &got));
    TRY(job_numbers(job, expected, &wanted));
    tenon_dtype dtype = tenon_tensor_dtype(actual);
    Tolerance tolerance = choose_tolerance(arguments, dtype);
    bool is_wide = dtype == TENON_INT64 || dtype == TENON_UINT64;
    int64_t count = tenon_tensor_count(actual), wrong = 0, worst = 0;
    double worst_distance = 0;
    for (int64_t i = 0; i < count; i++) {
        double distance = is_wide ? wide_distance(actual, expected, i) : float_distance(got[i], wanted[i]);
        if (distance == 0 ||
            (!isinf(distance) && distance <= tolerance.absolute + tolerance.relative * fabs(wanted[i])))
            continue;
        wrong++;
        if (distance > worst_distance) {
            worst = i;
            worst_distance = distance;
        }
    }
    if (!wrong)
        return TENON_OK;
    return job_fail(job, "wrong-output",
                    "%" PRId64 " of %" PRId64 " elements differ; the worst, at [%s], is %s, but %s was expected", wrong,
                    count, position_text(job, actual, worst), element_text(job, actual, worst, got[worst], DIGITS),
                    element_text(job, expected, worst, wanted[worst], DIGITS));
}
