/* Compensated summation, by Knuth's TwoSum. */
#include "loop/sum.h"

#include <math.h>

Sum sum_add(Expr total, Expr more, DType format) {
    Expr sum = expr_add(total, more), added = expr_sub(sum, total), rounded = expr_cast(sum, format);
    Expr rest = expr_add(expr_sub(total, expr_sub(sum, added)), expr_sub(more, added));
    if (rounded != sum)
        rest = expr_add(rest, expr_sub(sum, rounded));
    Expr zero = expr_splat(expr_number(sum->pool, sum->dtype, 0), sum->lanes);
    Expr infinity = expr_splat(expr_number(sum->pool, sum->dtype, INFINITY), sum->lanes);
    return (Sum){rounded, expr_select(expr_binary(EXPR_LT, expr_unary(EXPR_ABS, rest), infinity), rest, zero)};
}
