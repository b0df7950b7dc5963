/* Compensated summation for a thread's long sums. */
#include "schedule/gpu/thread_sums.h"

#include "base/integer.h"
#include "loop/sum.h"

enum { CARRY_TERMS = 256 };

bool thread_sums_are_long(DType dtype, int terms_per_iteration, Sym iterations) {
    return dtype == DTYPE_F32 && iterations->high > MAX_PLAIN_TERMS / terms_per_iteration;
}

void thread_sums_start(ThreadSums *sum, ExprOp combine, Sym iterations) {
    Function *function = sum->function;
    if (combine != EXPR_ADD || !thread_sums_are_long(sum->sums->dtype, sum->terms_per_iteration, iterations))
        return;
    sum->totals = loop_local(function, DTYPE_F32, sum->count);
    loop_store(function, sum->totals, loop_unroll(function, "i", sum->count), expr_number(function->pool, DTYPE_F32, 0),
               NULL);
    loop_end(function);
}

void thread_sums_carry(const ThreadSums *sum, Sym iteration) {
    if (!sum->totals)
        return;
    Function *function = sum->function;
    Sym period = sym_const(function->pool, int_ceil_div(CARRY_TERMS, sum->terms_per_iteration));
    loop_if(function, expr_condition(sym_eq(sym_mod(iteration, period), sym_plus(period, -1))));
    Sym i = loop_unroll(function, "i", sum->count);
    Sum next = sum_add(loop_define(function, expr_load(sum->totals, i)), expr_load(sum->sums, i), DTYPE_F32);
    loop_store(function, sum->totals, i, next.total, NULL);
    loop_store(function, sum->sums, i, next.rest, NULL);
    loop_end(function);
    loop_end(function);
}

void thread_sums_finish(const ThreadSums *sum) {
    if (!sum->totals)
        return;
    Sym i = loop_unroll(sum->function, "i", sum->count);
    loop_store(sum->function, sum->sums, i, expr_add(expr_load(sum->totals, i), expr_load(sum->sums, i)), NULL);
    loop_end(sum->function);
}
