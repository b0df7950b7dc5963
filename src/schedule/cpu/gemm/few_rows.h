/* A few rows by a run-time matrix. Packing the matrix would take longer than the sums, so it is read once, in place. */
#ifndef TENON_SCHEDULE_CPU_GEMM_FEW_ROWS_H
#define TENON_SCHEDULE_CPU_GEMM_FEW_ROWS_H

#include "schedule/cpu/gemm/finish.h"

/* A part of a float32 matmul's result. */
typedef struct RowsPart {
    const Finish *finish;
    Sym step;         /* the contraction's variable over the terms */
    Sym first_step;   /* the earlier terms are left out */
    Expr left, right; /* the factors of a term, in terms of the contraction's variables */
    Sym first_row, rows, first_column, columns;
    Sym most_rows, most_columns; /* known at launch */
    bool prefetches;             /* the right matrix, whose rows are short */
} RowsPart;

/* Computes and finishes it, with the lanes along the rows of the right matrix. `scope` binds the batch. */
void few_rows_multiply(Function *function, const Scope *scope, const RowsPart *part, int lanes);

/* Some rows of a matrix that an element is read from, with a variable for each of its axes. */
typedef struct MatrixRows {
    Sym row, column;
    Sym first;
    int count;
} MatrixRows;

/* Prefetches as many rows, some way ahead of these, if they are short and contiguous. */
void few_rows_prefetch(const Scope *scope, Expr element, MatrixRows rows);

/* Adds a variant for the sizes at which the matmul is best done in place, and returns the condition for them. */
Sym schedule_few_rows(Kernel *kernel, const Contraction *matmul);

#endif
