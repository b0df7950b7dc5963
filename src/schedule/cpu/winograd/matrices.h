/* The three transforms of Winograd's F(outputs, taps), along one axis:
 *
 *     y = output * ((weights * g) .* (input * d))
 *
 * They interpolate at 0, at pairs of points +p and -p, and at infinity, in that order. So rows 2i + 1 and 2i + 2 of
 * `input`, and those columns of `output`, differ only in the signs of their odd entries, which halves the work. */
#ifndef TENON_SCHEDULE_CPU_WINOGRAD_MATRICES_H
#define TENON_SCHEDULE_CPU_WINOGRAD_MATRICES_H

#include "loop/function.h"

enum { MAX_POINTS = 6 };

typedef struct WinogradMatrices {
    int outputs, taps, points; /* points = outputs + taps - 1, which is 4 or 6 */
    double input[MAX_POINTS][MAX_POINTS], weights[MAX_POINTS][MAX_POINTS], output[MAX_POINTS][MAX_POINTS];
    int scale; /* the results are this many times too large */
} WinogradMatrices;

/* With `is_integer`, which needs 3 taps, all entries are whole, and the 2-D transforms of uint8s and of int8 weights
 * fit in int16. */
WinogradMatrices winograd_matrices(int outputs, int taps, bool is_integer);
/* These emit a transform of vectors, in place. */
void winograd_transform_input(Function *function, const WinogradMatrices *matrices, Expr *values);
void winograd_transform_output(Function *function, const WinogradMatrices *matrices, Expr *values);

#endif
