/* Applies a GEMM's epilogue to its sums, and stores the results. */
#ifndef TENON_SCHEDULE_CPU_GEMM_FINISH_H
#define TENON_SCHEDULE_CPU_GEMM_FINISH_H

#include "loop/lower.h"
#include "schedule/contraction.h"
#include "schedule/cpu/gemm/tile.h"

/* destination[offset] = the epilogue's element. */
typedef struct Finish {
    const Contraction *contraction;
    Epilogue epilogue;
    const Buffer *destination;
    Sym offset;
    Sym last_row; /* if set, a tile's rows beyond it repeat it */
} Finish;

/* The finish that stores the kernel's result. */
Finish finish_result(Kernel *kernel, const Contraction *contraction);
Sym finish_row_number(const Finish *finish, Sym row);
/* In these, `scope` binds the batch. */
void finish_vector(const Finish *finish, const Scope *scope, Sym row, Sym column, Expr sum);
void finish_tile(const Finish *finish, const Scope *scope, const Tile *tile, Sym first_row, Sym first_column);

#endif
