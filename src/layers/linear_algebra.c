/* Linear algebra, from the runtime's factorisations. */
#include "layers/linear_algebra.h"

#include "layers/addressing.h"
#include "layers/rearrange.h"
#include "layers/repeat.h"
#include "layers/selection.h"
#include "layers/statistics.h"

#include <float.h>
#include <math.h>

static Sym rows_of(const Value *x) {
    return x->shape.dims[x->shape.rank - 2];
}

static Sym columns_of(const Value *x) {
    return x->shape.dims[x->shape.rank - 1];
}

static bool ensure_matrices(Builder *builder, const Value *x) {
    return x && ensure_rank_at_least(builder, x, 2, "each matrix");
}

bool ensure_square(Builder *builder, const Value *x) {
    return ensure_matrices(builder, x) &&
           ENSURE(builder, sym_eq(rows_of(x), columns_of(x)), "shape-mismatch", "needs square matrices, but gets %s",
                  describe_shape(builder, &x->shape));
}

Value *linalg_transpose(Builder *builder, Value *x) {
    return ensure_matrices(builder, x) ? rearrange_move_axis(builder, x, x->shape.rank - 2, x->shape.rank - 1) : NULL;
}

Value *linalg_identity(Builder *builder, Sym rows, Sym columns) {
    Value *down = make_arange(builder, rows, 0, 2);
    return build_cast(builder, broadcast_binary(builder, &op_eq, down, make_arange(builder, columns, 1, 2)), DTYPE_F64);
}

Value *linalg_corner(Builder *builder, Value *x, Sym rows, Sym columns) {
    if (!ensure_matrices(builder, x))
        return NULL;
    SliceAttributes slice = rearrange_whole(builder->pool, &x->shape);
    slice.sizes.dims[x->shape.rank - 2] = rows ? rows : rows_of(x);
    slice.sizes.dims[x->shape.rank - 1] = columns ? columns : columns_of(x);
    return build_slice(builder, x, &slice);
}

Value *linalg_diagonal(Builder *builder, Value *x) {
    if (!ensure_matrices(builder, x))
        return NULL;
    Shape flat = x->shape;
    flat.dims[--flat.rank - 1] = sym_mul(rows_of(x), columns_of(x));
    Value *places = make_arange(builder, sym_min(rows_of(x), columns_of(x)), 0, 1);
    places = broadcast_mul(builder, places, make_size(builder, sym_plus(columns_of(x), 1), DTYPE_I64));
    return build_gather(builder, &op_gather, build_reshape(builder, x, &flat), places, flat.rank - 1);
}

/* `batch`, followed by the sizes of `x` from `first` on. */
static Shape with_batch(Builder *builder, Shape batch, const Value *x, int first) {
    for (int axis = first; axis < x->shape.rank && ensure_rank_fits(builder, batch.rank + 1); axis++)
        batch.dims[batch.rank++] = x->shape.dims[axis];
    return batch;
}

/* Calls a routine with the operands' batch axes as one. `ranks` says how many other axes each has. */
static RoutineResults call_batched(Builder *builder, const OpDef *op, Value **operands, const int *ranks,
                                   const void *attributes) {
    /* NOLINTBEGIN(clang-analyzer-core.*): callers give as many operands as the op has, and none is NULL unless the
     * builder has failed */
    Value *whole = build_scalar(builder, DTYPE_BOOL, 0, (Scalar){0});
    for (int i = 0; i < op->operand_count && ensure_rank_at_least(builder, operands[i], ranks[i], "each operand");
         i++) {
        Shape own = operands[i]->shape;
        own.rank -= ranks[i];
        whole = broadcast_expand(builder, whole, &own);
    }
    for (int i = 0; i < op->operand_count && !builder->failed; i++) {
        Shape shape = with_batch(builder, whole->shape, operands[i], operands[i]->shape.rank - ranks[i]);
        Value *x = build_cast(builder, operands[i], op == &op_row_order ? DTYPE_I64 : DTYPE_F64);
        operands[i] = address_merge_leading(builder, broadcast_expand(builder, x, &shape), whole->shape.rank);
    }
    /* NOLINTEND(clang-analyzer-core.*) */
    RoutineResults results = builder->failed ? (RoutineResults){0} : build_routine(builder, op, operands, attributes);
    for (int i = 0; i < MAX_ROUTINE_RESULTS && results.at[i]; i++) {
        Shape shape = with_batch(builder, whole->shape, results.at[i], 1);
        results.at[i] = build_reshape(builder, results.at[i], &shape);
    }
    return builder->failed ? (RoutineResults){0} : results;
}

static Factors factorize(Builder *builder, const OpDef *op, Value *a) {
    RoutineResults results = call_batched(builder, op, &a, (int[]){2}, NULL);
    return (Factors){results.at[0], results.at[1]};
}

Factors linalg_lu(Builder *builder, Value *a) {
    return factorize(builder, &op_lu, a);
}

Factors linalg_qr(Builder *builder, Value *a) {
    return factorize(builder, &op_qr, a);
}

Value *linalg_cholesky(Builder *builder, Value *a) {
    return ensure_square(builder, a) ? factorize(builder, &op_cholesky, a).packed : NULL;
}

Value *linalg_substitute(Builder *builder, Value *a, Value *b, SubstituteAttributes triangle) {
    return ensure_square(builder, a)
               ? call_batched(builder, &op_substitute, (Value *[]){a, b}, (int[]){2, 2}, &triangle).at[0]
               : NULL;
}

Value *linalg_times_q(Builder *builder, Factors qr, Value *c, bool transposed) {
    Value *operands[] = {qr.packed, qr.steps, c};
    return call_batched(builder, &op_reflect, operands, (int[]){2, 1, 2}, &(ReflectAttributes){transposed}).at[0];
}

/* Row i of the result is row order[i] of `x`. */
static Value *reorder_rows(Builder *builder, Value *x, Value *order) {
    order = order ? rearrange_unsqueeze(builder, order, &(Ints){1, {order->shape.rank}}) : NULL;
    x = order ? broadcast_expand(builder, x, &order->shape) : NULL;
    return x ? build_gather(builder, &op_gather_elements, x, broadcast_expand(builder, order, &x->shape),
                            x->shape.rank - 2)
             : NULL;
}

Value *linalg_permutation(Builder *builder, Value *pivots, Sym rows) {
    Value *order = call_batched(builder, &op_row_order, &pivots, (int[]){1}, &(RowOrderAttributes){rows}).at[0];
    return linalg_transpose(builder, reorder_rows(builder, linalg_identity(builder, rows, rows), order));
}

Value *linalg_lu_solve(Builder *builder, Factors lu, Value *b, bool transposed) {
    if (!ensure_square(builder, lu.packed) || !ensure_matrices(builder, b))
        return NULL;
    Sym rows = rows_of(lu.packed);
    Value *order = call_batched(builder, &op_row_order, &lu.steps, (int[]){1}, &(RowOrderAttributes){rows}).at[0];
    Value *a = transposed ? linalg_transpose(builder, lu.packed) : lu.packed;
    b = transposed ? b : reorder_rows(builder, b, order);
    b = linalg_substitute(builder, a, b, (SubstituteAttributes){false, !transposed});
    b = linalg_substitute(builder, a, b, (SubstituteAttributes){true, transposed});
    if (!transposed || !b)
        return b;
    return reorder_rows(builder, b, selection_top(builder, order, order->shape.rank - 1, rows, false));
}

Value *linalg_inverse(Builder *builder, Value *a) {
    if (!ensure_square(builder, a))
        return NULL;
    return linalg_lu_solve(builder, linalg_lu(builder, a), linalg_identity(builder, rows_of(a), rows_of(a)), false);
}

static Value *over_matrices(Builder *builder, Value *x, ReduceKind kind) {
    return x ? statistics_reduce(builder, x, kind, &(Ints){2, {x->shape.rank - 2, x->shape.rank - 1}}) : NULL;
}

/* The largest magnitude in each matrix, or a tiny number for zeros. Dividing by it keeps squares within range. */
static Value *scale_of(Builder *builder, Value *x) {
    return broadcast_with_number(builder, &op_max, over_matrices(builder, build_unary(builder, &op_abs, x), REDUCE_MAX),
                                 DBL_MIN);
}

/* Rotates the rows of `a` until they are orthogonal, and sorts them by length: those are the singular values. U is
 * then the rotations, and V has the rows as its columns, not yet of length 1. */
static Spectrum by_rotations(Builder *builder, Value *a, bool falling) {
    Value *scale = scale_of(builder, a), *scaled = broadcast_div(builder, a, scale);
    RoutineResults rotated = call_batched(builder, &op_jacobi, &scaled, (int[]){2}, NULL);
    if (builder->failed)
        return (Spectrum){0};
    Ints last = {1, {a->shape.rank - 1}};
    Value *lengths = broadcast_mul(builder, statistics_norm(builder, rotated.at[0], 2, &last), scale);
    lengths = rearrange_squeeze(builder, lengths, &last);
    Value *order = lengths ? selection_top(builder, lengths, a->shape.rank - 2, rows_of(a), falling) : NULL;
    return (Spectrum){linalg_transpose(builder, reorder_rows(builder, rotated.at[1], order)),
                      build_gather(builder, &op_gather_elements, lengths, order, a->shape.rank - 2),
                      linalg_transpose(builder, reorder_rows(builder, rotated.at[0], order))};
}

/* A QR factorisation normalises the columns of V, and supplies those for which the singular value is 0 or absent. */
static Spectrum svd_of_wide(Builder *builder, Value *a, bool is_full) {
    Spectrum svd = by_rotations(builder, a, true);
    Factors qr = linalg_qr(builder, svd.v);
    Value *diagonal = linalg_diagonal(builder, qr.packed);
    if (!diagonal)
        return (Spectrum){0};
    Value *is_flipped = broadcast_with_number(builder, &op_lt, diagonal, 0);
    is_flipped = rearrange_unsqueeze(builder, is_flipped, &(Ints){1, {a->shape.rank - 2}});
    svd.u = broadcast_where(builder, is_flipped, build_unary(builder, &op_neg, svd.u), svd.u);
    Value *identity = linalg_identity(builder, columns_of(a), is_full ? columns_of(a) : rows_of(a));
    svd.v = linalg_times_q(builder, qr, identity, false);
    return svd;
}

Spectrum linalg_svd(Builder *builder, Value *a, bool is_full) {
    a = build_cast(builder, a, DTYPE_F64);
    if (!ensure_matrices(builder, a))
        return (Spectrum){0};
    if (sym_is(sym_le(rows_of(a), columns_of(a)), 1))
        return svd_of_wide(builder, a, is_full);
    if (sym_is(sym_le(columns_of(a), rows_of(a)), 1) || sym_is_const(columns_of(a))) {
        (void)ENSURE(builder, sym_le(columns_of(a), rows_of(a)), "shape-mismatch",
                     "with dynamic rows, it needs at least as many as columns, but gets %s",
                     describe_shape(builder, &a->shape));
        Spectrum swapped =
            builder->failed ? (Spectrum){0} : svd_of_wide(builder, linalg_transpose(builder, a), is_full);
        return (Spectrum){swapped.v, swapped.values, swapped.u};
    }
    return ENSURE(builder, sym_le(rows_of(a), columns_of(a)), "shape-mismatch",
                  "with dynamic columns, it needs at least as many as rows, but gets %s",
                  describe_shape(builder, &a->shape))
               ? svd_of_wide(builder, a, is_full)
               : (Spectrum){0};
}

/* With its diagonal raised until no eigenvalue is negative, the matrix has its eigenvectors as singular vectors. */
Spectrum linalg_eigh(Builder *builder, Value *a, bool reads_upper) {
    a = build_cast(builder, a, DTYPE_F64);
    if (!ensure_square(builder, a))
        return (Spectrum){0};
    Sym size = rows_of(a);
    Value *down = make_arange(builder, size, reads_upper, 2), *across = make_arange(builder, size, !reads_upper, 2);
    a = broadcast_where(builder, broadcast_binary(builder, &op_le, across, down), a, linalg_transpose(builder, a));
    Value *shift = broadcast_mul(builder, scale_of(builder, a), make_size(builder, size, DTYPE_F64));
    Value *raised = broadcast_add(builder, a, broadcast_mul(builder, shift, linalg_identity(builder, size, size)));
    Value *vectors = raised ? by_rotations(builder, raised, false).u : NULL;
    Value *rayleigh =
        broadcast_matmul(builder, linalg_transpose(builder, vectors), broadcast_matmul(builder, a, vectors));
    return (Spectrum){vectors, linalg_diagonal(builder, rayleigh), vectors};
}

enum { TAYLOR_DEGREE = 18, MAX_SQUARINGS = 1024 };

/* One step of Horner's rule, from the highest degree down. `user` is the matrix. */
static void add_taylor_term(Builder *builder, void *user, Iteration *iteration) {
    Value *a = user,
          *degree = make_size(builder, sym_plus(sym_times(iteration->counter, -1), TAYLOR_DEGREE), DTYPE_F64);
    Value *product = broadcast_div(builder, broadcast_matmul(builder, a, iteration->carried[0]), degree);
    LIST_PUSH(builder->context->arena, iteration->results,
              broadcast_add(builder, product, linalg_identity(builder, rows_of(a), rows_of(a))));
}

/* `user` says how often to square each matrix. */
static void square_again(Builder *builder, void *user, Iteration *iteration) {
    Value *x = iteration->carried[0];
    Value *is_due = broadcast_binary(builder, &op_lt, make_size(builder, iteration->counter, DTYPE_I64), user);
    LIST_PUSH(builder->context->arena, iteration->results,
              broadcast_where(builder, is_due, broadcast_matmul(builder, x, x), x));
}

/* By scaling and squaring: each matrix is halved until its norm is at most 1. */
Value *linalg_exponential(Builder *builder, Value *a) {
    a = build_cast(builder, a, DTYPE_F64);
    if (!ensure_square(builder, a))
        return NULL;
    Value *norm = over_matrices(builder, build_unary(builder, &op_abs, a), REDUCE_SUM);
    Value *bits = broadcast_with_number(builder, &op_mul, build_unary(builder, &op_log, norm), M_LOG2E);
    Value *halvings = build_cast(builder, build_unary(builder, &op_ceil, bits), DTYPE_I64);
    halvings = broadcast_clip(builder, halvings, 0, MAX_SQUARINGS);
    Value *factor =
        broadcast_binary(builder, &op_pow, build_number(builder, a, 0.5), build_cast(builder, halvings, DTYPE_F64));
    Value *x = broadcast_expand(builder, linalg_identity(builder, rows_of(a), rows_of(a)), &a->shape);
    Ints all = make_axes(0, a->shape.rank);
    const Sym *most = build_elements(builder, statistics_reduce(builder, halvings, REDUCE_MAX, &all));
    Repeat series = {sym_const(builder->pool, TAYLOR_DEGREE), .initial = {&x, 1, 1}, .body = add_taylor_term,
                     .user = broadcast_mul(builder, a, factor)};
    Value *const *sum = builder->failed ? NULL : repeat_build(builder, &series);
    if (!sum)
        return NULL;
    x = sum[0];
    Sym squarings = sym_max(most[0], sym_const(builder->pool, 0));
    Value *const *power = repeat_build(builder, &(Repeat){squarings, NULL, {&x, 1, 1}, square_again, halvings});
    return power ? power[0] : NULL;
}
