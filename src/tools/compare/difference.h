/* Describes how two arrays differ. */
#ifndef TENON_TOOLS_COMPARE_DIFFERENCE_H
#define TENON_TOOLS_COMPARE_DIFFERENCE_H

#include "tools/trial.h"

/* A negative number stands for the default of the element type. */
typedef struct Tolerance {
    double relative, absolute;
    int64_t integer;
    /* Set: the rule of numpy.allclose, and types must be equal. Clear: floats of different types are compared too, and
     * `relative` also applies to the array's mean magnitude, because a sum's rounding error follows the size of its
     * terms, not of its result. */
    bool is_strict;
} Tolerance;

/* NULL if they agree within the tolerance. */
const char *difference_describe(Arena *arena, const Array *actual, const Array *expected, const Tolerance *tolerance);

/* The number of elements that are NaN, or infinite. */
int64_t array_count_nan(const Array *array);
int64_t array_count_infinite(const Array *array);

#endif
