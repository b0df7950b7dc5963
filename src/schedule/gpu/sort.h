/* A stable sort of each row of a matrix, by all the threads of the device. */
#ifndef TENON_SCHEDULE_GPU_SORT_H
#define TENON_SCHEDULE_GPU_SORT_H

#include "schedule/kernel.h"

/* Two copies of the rows, which the passes write in turn. */
typedef struct Sorted {
    const Buffer *keys[2], *origins[2];
    Sym is_in_second;
} Sorted;

/* Adds the stages that sort the rows of `keys`, a matrix of integers, as far as their least `kept`. */
Sorted gpu_sort(Kernel *kernel, const Tabulation *keys, Sym kept, const char *purpose);
/* The key at an offset in the sorted matrix, and the column that it came from. */
Expr sorted_key(const Sorted *sorted, Sym offset);
Expr sorted_origin(const Sorted *sorted, Sym offset);

#endif
