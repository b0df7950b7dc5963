/* Compensated summation. A float32 total that has grown far beyond its terms rounds each of them, often in one
 * direction, so a long sum keeps what its total has lost, and adds that in with the next terms. */
#ifndef TENON_LOOP_SUM_H
#define TENON_LOOP_SUM_H

#include "loop/expr.h"

/* A plain float32 sum loses at most 2^-24 of its total with each term, and so less than 1e-4 with this many. */
enum { MAX_PLAIN_TERMS = 1536 };

typedef struct Sum {
    Expr total, rest;
} Sum;

/* total + more, rounded to `format`, and what that rounding leaves out, or 0 if the sum is not finite. The operands
 * are meanings, or plain expressions with equal lanes. */
Sum sum_add(Expr total, Expr more, DType format);

#endif
