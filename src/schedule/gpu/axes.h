/* Some axes of a tensor, flattened into one index that is divided among threads. */
#ifndef TENON_SCHEDULE_GPU_AXES_H
#define TENON_SCHEDULE_GPU_AXES_H

#include "schedule/gpu/strip.h"
#include "schedule/kernel.h"

typedef struct Axes {
    Shape shape;
    Index variables;
    Shape merged; /* variables that stay 0, because the next one runs over both axes */
} Axes;

/* Those of `variables` that are in `chosen` if `are_in` is set, or else the others. Neighbours merge where `meaning`
 * and `offset` allow. */
Axes axes_select(const Shape *variables, SymSet chosen, bool are_in, Expr meaning, Sym offset);
/* The variables of a table's axes, less those that are the constant 0. */
Shape axes_of_table(const Tabulation *table);
/* The width of the strips that the last axis divides into. */
int axes_width(const Axes *axes, int most);
Sym axes_strip_count(const Axes *axes, Pool *pool, int width);
/* Binds the variables, in the strip's scope, to the places of strip number `number`. */
void axes_bind(const Axes *axes, const Strip *strip, Sym number);

#endif
