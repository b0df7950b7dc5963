/* Measures the error of an output. Each sample is measured separately, and so is each row of its batch, because in a
 * sum over all of them, one with large values would hide large relative errors in the others. */
#include "tools/quantize/error.h"

#include <math.h>
#include <stdlib.h>

/* Attention masks hold values near -FLT_MAX, which would swamp the norm that errors are relative to. */
#define LARGEST_COUNTED 1e30
/* Fewer elements than this, such as one score, are often all near 0 by chance. */
enum { FEW_ELEMENTS = 8 };

typedef struct Squares {
    double error, expected;
} Squares;

static double number_at(Observed tensor, int64_t index) {
    return scalar_load(tensor.dtype, tensor.data, index).f;
}

static Squares sum_squares(Observed actual, Observed expected, int64_t first, int64_t count) {
    Squares squares = {0};
    for (int64_t i = first; i < first + count; i++) {
        double a = number_at(actual, i), b = number_at(expected, i);
        double difference = a == b ? 0 : isfinite(a) && isfinite(b) ? a - b : INFINITY;
        squares.error += difference * difference;
        squares.expected += fabs(b) < LARGEST_COUNTED ? b * b : 0;
    }
    return squares;
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double typical_power(Arena *arena, const Observed *tensors, int count) {
    LIST(double) powers = {0};
    for (const Observed *tensor = tensors; tensor < tensors + count; tensor++) {
        int64_t length = dtype_is_float(tensor->dtype) ? tensor->count / tensor->rows : 0;
        for (int64_t row = 0; row < tensor->rows && length; row++) {
            double power = sum_squares(*tensor, *tensor, row * length, length).expected / (double)length;
            if (power > 0)
                LIST_PUSH(arena, powers, power);
        }
    }
    if (!powers.count)
        return 0;
    qsort(powers.at, (size_t)powers.count, sizeof *powers.at, compare_doubles);
    return powers.at[(powers.count - 1) / 2];
}

/* If the elements are few or all 0, their own norm is unreliable, so the output's typical power is a floor for it. */
static double relative_error(Observed actual, Observed expected, int64_t first, int64_t count, double typical) {
    Squares squares = sum_squares(actual, expected, first, count);
    if (count < FEW_ELEMENTS || squares.expected == 0)
        squares.expected = fmax(squares.expected, typical * (double)count);
    return squares.error > 0 ? sqrt(squares.error / squares.expected) : 0;
}

double float_error(Observed actual, Observed expected, double typical) {
    if (actual.count != expected.count)
        return INFINITY;
    int64_t length = expected.count / expected.rows;
    double whole = relative_error(actual, expected, 0, expected.count, typical), worst = whole;
    for (int64_t row = 0; row < expected.rows; row++)
        worst = fmax(worst, relative_error(actual, expected, row * length, length, typical));
    return worst > BROKEN_ERROR ? worst : whole;
}

double discrete_error(Observed actual, Observed expected) {
    if (actual.count != expected.count)
        return 1;
    int64_t wrong = 0;
    for (int64_t i = 0; i < expected.count; i++)
        wrong += scalar_load(actual.dtype, actual.data, i).u != scalar_load(expected.dtype, expected.data, i).u;
    return wrong ? (double)wrong / (double)expected.count : 0;
}

bool observed_has_nan(Observed tensor) {
    for (int64_t i = 0; i < tensor.count && dtype_is_float(tensor.dtype); i++)
        if (isnan(number_at(tensor, i)))
            return true;
    return false;
}
