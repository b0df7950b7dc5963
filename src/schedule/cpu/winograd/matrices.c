/* The transforms of Winograd's minimal filtering, derived from their points. */
#include "schedule/cpu/winograd/matrices.h"

#include <math.h>

/* Points whose product is near 1 keep the entries small. They round far less than the usual 1 and 2. */
static const double two_pairs[] = {0, 0.625, -0.625, 1.5, -1.5};
static const double whole_points[] = {0, 1, -1, 2, -2};

/* The coefficients of the product of (x - point) over all `count` points but the one at `skipped`. */
static void expand_roots(const double *points, int count, int skipped, double *coefficients) {
    coefficients[0] = 1;
    for (int i = 0, degree = 0; i < count; i++) {
        if (i == skipped)
            continue;
        for (int power = ++degree; power >= 0; power--)
            coefficients[power] = (power ? coefficients[power - 1] : 0) - points[i] * coefficients[power];
    }
}

WinogradMatrices winograd_matrices(int outputs, int taps, bool is_integer) {
    WinogradMatrices matrices = {.outputs = outputs, .taps = taps, .points = outputs + taps - 1};
    bool is_large = matrices.points == MAX_POINTS;
    const double *points = is_large && !is_integer ? two_pairs : whole_points;
    int finite = matrices.points - 1;
    matrices.scale = !is_integer ? 1 : is_large ? 24 : 2;
    for (int i = 0; i < finite; i++) {
        expand_roots(points, finite, i, matrices.input[i]);
        double scale = 1, power = 1;
        for (int j = 0; j < finite; j++)
            scale *= j == i ? 1 : points[i] - points[j];
        for (int k = 0; k < MAX_POINTS; k++, power *= points[i]) {
            matrices.weights[i][k] = matrices.scale * power / scale;
            matrices.output[k][i] = power;
        }
    }
    expand_roots(points, finite, -1, matrices.input[finite]);
    /* 24 * 24 times a weight would not fit. */
    matrices.output[outputs - 1][finite] = is_large && is_integer ? 4 : 1;
    matrices.weights[finite][taps - 1] = matrices.scale / matrices.output[outputs - 1][finite];
    return matrices;
}

/* total + factor * value, where a NULL total is 0. */
static Expr add_scaled(Function *function, Expr total, double factor, Expr value) {
    if (factor == 0)
        return total;
    if (!total && factor == 1)
        return value;
    Expr scale = expr_splat(expr_number(function->pool, value->dtype, factor), value->lanes);
    if (!total)
        return loop_define(function, expr_mul(scale, value));
    if (fabs(factor) == 1)
        return loop_define(function, factor > 0 ? expr_add(total, value) : expr_sub(total, value));
    return loop_define(function, value->dtype == DTYPE_F32 ? expr_fma(scale, value, total)
                                                           : expr_add(total, expr_mul(scale, value)));
}

/* The terms `last`, `last` - 2, ... of a row, divided by the first of them that is not 0, which goes to `*scale`. */
static Expr sum_alternate(Function *function, const double *row, const Expr *values, int last, double *scale) {
    Expr total = NULL;
    *scale = 0;
    for (int i = last; i >= 0; i -= 2) {
        *scale = *scale == 0 ? row[i] : *scale;
        total = row[i] == 0 ? total : add_scaled(function, total, row[i] / *scale, values[i]);
    }
    return total;
}

/* Every row's highest term is 1: it is even for a finite point, and odd for infinity. */
void winograd_transform_input(Function *function, const WinogradMatrices *matrices, Expr *values) {
    int last = matrices->points - 1;
    Expr results[MAX_POINTS] = {0};
    double scale;
    results[0] = sum_alternate(function, matrices->input[0], values, last - 1, &scale);
    results[last] = sum_alternate(function, matrices->input[last], values, last, &scale);
    for (int i = 1; i < last; i += 2) {
        Expr even = sum_alternate(function, matrices->input[i], values, last - 1, &scale);
        Expr odd = sum_alternate(function, matrices->input[i], values, last, &scale);
        results[i] = add_scaled(function, even, scale, odd);
        results[i + 1] = add_scaled(function, even, -scale, odd);
    }
    for (int i = 0; i <= last; i++)
        values[i] = results[i];
}

void winograd_transform_output(Function *function, const WinogradMatrices *matrices, Expr *values) {
    int last = matrices->points - 1;
    Expr results[MAX_POINTS] = {values[0]};
    results[matrices->outputs - 1] =
        add_scaled(function, NULL, matrices->output[matrices->outputs - 1][last], values[last]);
    for (int i = 1; i < last; i += 2) {
        Expr even = add_scaled(function, values[i], 1, values[i + 1]);
        Expr odd = add_scaled(function, values[i], -1, values[i + 1]);
        for (int k = 0; k < matrices->outputs; k++)
            results[k] = add_scaled(function, results[k], matrices->output[k][i], k % 2 ? odd : even);
    }
    for (int k = 0; k < matrices->outputs; k++)
        values[k] = results[k];
}
