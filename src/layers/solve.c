/* Gauss-Jordan elimination with partial pivoting, in float64. */
#include "layers/solve.h"

#include "layers/repeat.h"
#include "layers/statistics.h"

/* Clears one column of the augmented matrices [batch, n, width]. */
static void eliminate(Builder *builder, void *user, Iteration *iteration) {
    (void)user;
    Value *matrix = iteration->carried[0];
    Sym k = iteration->counter, one = sym_const(builder->pool, 1);
    Value *rows = make_arange(builder, matrix->shape.dims[1], 1, 3), *here = make_size(builder, k, DTYPE_I64);
    Value *sizes = build_unary(builder, &op_abs, build_slice_axis(builder, matrix, 2, k, one));
    sizes = broadcast_where(builder, broadcast_binary(builder, &op_lt, rows, here), build_number(builder, sizes, -1),
                            sizes);
    Value *best = statistics_extreme_index(builder, sizes, REDUCE_MAX, 1, false);
    Shape row = {3, {matrix->shape.dims[0], one, matrix->shape.dims[2]}};
    Value *pivot = build_gather(builder, &op_gather_elements, matrix, build_broadcast(builder, best, &row), 1);
    pivot = broadcast_div(builder, pivot, build_slice_axis(builder, pivot, 2, k, one));
    matrix = broadcast_where(builder, broadcast_binary(builder, &op_eq, rows, best),
                             build_slice_axis(builder, matrix, 1, k, one), matrix);
    matrix =
        broadcast_sub(builder, matrix, broadcast_mul(builder, build_slice_axis(builder, matrix, 2, k, one), pivot));
    LIST_PUSH(builder->context->arena, iteration->results,
              broadcast_where(builder, broadcast_binary(builder, &op_eq, rows, here), pivot, matrix));
}

Value *solve_inverse(Builder *builder, Value *x) {
    if (!ensure_rank_at_least(builder, x, 2, "the input"))
        return NULL;
    int rank = x->shape.rank;
    Sym size = x->shape.dims[rank - 1];
    if (!ENSURE(builder, sym_eq(x->shape.dims[rank - 2], size), "shape-mismatch", "needs square matrices, but gets %s",
                describe_shape(builder, &x->shape)))
        return NULL;
    Shape shape = {3, {shape_product(builder->pool, &x->shape, 0, rank - 2), size, size}};
    Value *identity = build_binary(builder, &op_eq, build_iota(builder, &shape, 1), build_iota(builder, &shape, 2));
    Value *parts[] = {build_cast(builder, build_reshape(builder, x, &shape), DTYPE_F64),
                      build_cast(builder, identity, DTYPE_F64)};
    Value *augmented = build_concat(builder, parts, 2, 2);
    Value *const *last =
        augmented ? repeat_build(builder, &(Repeat){size, NULL, {&augmented, .count = 1}, eliminate, NULL}) : NULL;
    return last ? build_cast(builder,
                             build_reshape(builder, build_slice_axis(builder, last[0], 2, size, size), &x->shape),
                             x->dtype)
                : NULL;
}
