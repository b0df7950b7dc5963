/* Top-k and sorting on the device, in the order that runtime/abi.h gives the routine. */
#include "ops/routines/routines.h"
#include "schedule/gpu/schedule.h"
#include "schedule/gpu/sort.h"

/* An integer that is ordered as the number is. The two zeros are equal, and NaNs are equal and the largest. */
static Expr order_key(Expr number) {
    if (!dtype_is_float(number->dtype))
        return number;
    DType dtype = number->dtype == DTYPE_F64 ? DTYPE_I64 : DTYPE_I32;
    Expr bits = expr_bitcast(number, dtype), highest = expr_const(number->pool, dtype, dtype_highest(dtype));
    Expr size = expr_binary(EXPR_AND, bits, highest);
    Expr key = expr_select(expr_binary(EXPR_EQ, bits, size), size, expr_unary(EXPR_NEG, size));
    return expr_select(expr_binary(EXPR_EQ, number, number), key, highest);
}

void gpu_schedule_top_k(Kernel *kernel) {
    const Node *node = kernel->result->node;
    const Shape *shape = &kernel->result->shape;
    Tabulation keys = kernel_tabulate(kernel, node->operands[0]);
    keys.element = order_key(keys.element);
    keys.dtype = keys.element->dtype;
    if (((const TopKAttributes *)node->attributes)->largest)
        keys.element = expr_unary(EXPR_NOT, keys.element);
    Sorted sorted = gpu_sort(kernel, &keys, shape->dims[1], "top-k");
    Tabulation table = {kernel->result->dtype, *shape, index_variables(shape), NULL};
    table.element = sorted_origin(&sorted, sym_add(sym_mul(table.index.at[0], keys.shape.dims[1]), table.index.at[1]));
    gpu_schedule_map(kernel, &table, kernel->output, index_flatten(kernel->pool, &table.index, shape),
                     "top-k: indices");
}
