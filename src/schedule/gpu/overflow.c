/* Checks that activations fit in float16. */
#include "schedule/gpu/overflow.h"

#include <float.h>

enum { LEAST_OVERFLOW = 65520 }; /* that rounds to infinity */

static bool is_float16_already(Expr element) {
    if (element->op == EXPR_IF)
        return is_float16_already(element->args[0]) && is_float16_already(element->args[1]);
    return (element->op == EXPR_LOAD && element->buffer->dtype == DTYPE_F16) ||
           element == expr_number(element->pool, DTYPE_F32, 0);
}

Expr overflow_check(const Kernel *kernel, Expr element, DType own, DType format) {
    if (own != DTYPE_F32 || format != DTYPE_F16 || is_float16_already(element))
        return element;
    Pool *pool = kernel->pool;
    Expr size = expr_unary(EXPR_ABS, element);
    Expr overflows = expr_binary(EXPR_AND, expr_binary(EXPR_LE, expr_number(pool, DTYPE_F32, LEAST_OVERFLOW), size),
                                 expr_binary(EXPR_LE, size, expr_number(pool, DTYPE_F32, FLT_MAX)));
    Failure failure = {kernel->location, "float16-overflow",
                       "an activation is beyond 65,504, the largest float16; compile the model with --precision "
                       "bfloat16 or tf32, which have the range of float32"};
    return expr_check(expr_unary(EXPR_NOT, overflows), element, arena_copy(pool->arena, &failure, sizeof failure));
}

Expr overflow_check_stored(const Kernel *kernel, Expr element, const Buffer *destination) {
    return destination == kernel->output ? overflow_check(kernel, element, kernel->result->dtype, destination->dtype)
                                         : element;
}
