/* Compensated summation. Once a float32 total is far larger than its terms, each addition rounds, often in the same
 * direction. So a long sum keeps its rounding error in `rest`, and adds that back with later terms. */
#ifndef TENON_LOOP_SUM_H
#define TENON_LOOP_SUM_H

#include "loop/expr.h"

/* A plain float32 sum loses at most 2^-24 of its total with each term, and so less than 1e-4 with this many. */
enum { MAX_PLAIN_TERMS = 1536 };

typedef struct Sum {
    Expr total, rest;
} Sum;

/* total + more, rounded to `format`, and the rounding error, which is 0 if the sum is not finite. The operands
 * are meanings, or plain expressions with equal lanes. */
Sum sum_add(Expr total, Expr more, DType format);

#endif
