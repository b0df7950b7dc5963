/* How two arrays differ, in words. */
#ifndef TENON_TOOLS_COMPARE_DIFFERENCE_H
#define TENON_TOOLS_COMPARE_DIFFERENCE_H

#include "tools/trial.h"

/* A negative number stands for the default of the element type. */
typedef struct Tolerance {
    double relative, absolute;
    int64_t integer;
} Tolerance;

/* NULL if they agree. Floats of different types may. */
const char *difference_describe(Arena *arena, const Array *actual, const Array *expected, const Tolerance *tolerance);

/* The number of elements that are NaN, or infinite. */
int64_t array_count_nan(const Array *array);
int64_t array_count_infinite(const Array *array);

#endif
