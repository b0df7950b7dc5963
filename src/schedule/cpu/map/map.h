/* The schedule that fits every meaning: a parallel, vectorised loop nest over the elements of a tensor. */
#ifndef TENON_SCHEDULE_CPU_MAP_MAP_H
#define TENON_SCHEDULE_CPU_MAP_MAP_H

#include "loop/lower.h"
#include "schedule/kernel.h"

/* Adds a stage that stores each element of `table` at destination[offset], which is in terms of the table's index. */
void schedule_map(Kernel *kernel, const Tabulation *table, const Buffer *destination, Sym offset, const char *purpose);
/* Adds a stage that stores `table` in a new temporary. */
const Buffer *schedule_temporary(Kernel *kernel, const Tabulation *table, const char *purpose);

/* destination[offset] = element, for each value of `variable`. */
typedef struct Row {
    Sym variable;
    Expr element;
    const Buffer *destination;
    Sym offset;
} Row;

/* Emits the innermost loop of such a nest, inside another schedule. */
void map_row(Function *function, Scope *scope, const Row *row, int lanes);

#endif
