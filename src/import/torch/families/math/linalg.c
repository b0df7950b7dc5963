/* ATen's factorisations and linear systems. */
#include "import/torch/call.h"
#include "layers/linear_algebra.h"
#include "layers/rearrange.h"
#include "layers/statistics.h"

#include <float.h>
#include <string.h>

static bool flag(Call *call, const char *name, bool otherwise) {
    return attribute_flag(&call->attributes, name, otherwise);
}

static Value *transposed_if(Builder *builder, Value *x, bool transposes) {
    return transposes ? linalg_transpose(builder, x) : x;
}

static Value *along_last(Builder *builder, Value *x, ReduceKind kind) {
    Ints last = {1, {x ? x->shape.rank - 1 : 0}};
    return rearrange_squeeze(builder, statistics_reduce(builder, x, kind, &last), &last);
}

static Value *counted_from_one(Builder *builder, Value *pivots) {
    return broadcast_with_number(builder, &op_add, pivots, 1);
}

/* LAPACK's status for each matrix: 0, or the place of the first entry that is not `is_good`, counted from 1. */
static Value *status_of(Builder *builder, Value *is_good) {
    if (!is_good)
        return NULL;
    Sym count = is_good->shape.dims[is_good->shape.rank - 1];
    Value *none = make_size(builder, sym_plus(count, 1), DTYPE_I64);
    Value *places =
        broadcast_where(builder, is_good, none, counted_from_one(builder, make_arange(builder, count, 0, 1)));
    return broadcast_binary(builder, &op_rem,
                            broadcast_binary(builder, &op_min, along_last(builder, places, REDUCE_MIN), none), none);
}

static Value *status_of_lu(Builder *builder, Factors lu) {
    return status_of(builder, build_cast(builder, linalg_diagonal(builder, lu.packed), DTYPE_BOOL));
}

static void require_success(Builder *builder, Value *status, const char *problem) {
    Ints all = make_axes(0, status ? status->shape.rank : 0);
    const Sym *failed =
        build_elements(builder, statistics_reduce(builder, build_cast(builder, status, DTYPE_BOOL), REDUCE_MAX, &all));
    if (failed)
        (void)ENSURE(builder, sym_not(failed[0]), "invalid-value", "a matrix is %s", problem);
}

/* The forms that end in _ex give the status as their last result, and the others fail the run as PyTorch does. */
static Value *with_status(Call *call, Value *status, const char *problem) {
    const char *name = call->real_row->name;
    if (flag(call, "check_errors", strcmp(name + strlen(name) - strlen("_ex"), "_ex") != 0))
        require_success(call->builder, status, problem);
    return status;
}

static Value *check_errors(Call *call) {
    call_ignore(call, "api_name");
    call_ignore(call, "is_matrix");
    require_success(call->builder, call->self, "singular, or not positive definite");
    return NULL;
}

static Factors factor_lu(Call *call) {
    attribute_refuse_unless(&call->attributes, "pivot", true);
    return linalg_lu(call->builder, call->self);
}

static void yield_lu(Call *call, Factors lu) {
    call_yield_value(call, lu.packed);
    call_yield_value(call, counted_from_one(call->builder, lu.steps));
}

static Value *lu_factor(Call *call) {
    Factors lu = factor_lu(call);
    yield_lu(call, lu);
    return with_status(call, status_of_lu(call->builder, lu), "singular");
}

static Factors given_lu(Call *call) {
    Value *pivots = build_cast(call->builder, call_value(call, call_either(call, "LU_pivots", "pivots")), DTYPE_I64);
    return (Factors){call_value(call, call_either(call, "LU_data", "LU")),
                     broadcast_with_number(call->builder, &op_sub, pivots, 1)};
}

/* What PyTorch gives for a result that was not asked for. */
static Value *nothing(Builder *builder) {
    return make_list(builder, DTYPE_F64, 0, NULL);
}

static Value *unpack_lu(Call *call) {
    Builder *builder = call->builder;
    Factors lu = call->self ? factor_lu(call) : given_lu(call);
    Value *diagonal = linalg_diagonal(builder, lu.packed);
    if (builder->failed)
        return NULL;
    Sym rows = lu.packed->shape.dims[diagonal->shape.rank - 1], steps = diagonal->shape.dims[diagonal->shape.rank - 1];
    call_yield_value(call, flag(call, "unpack_pivots", true) ? linalg_permutation(builder, lu.steps, rows)
                                                             : nothing(builder));
    Value *packed = build_cast(builder, lu.packed, DTYPE_F64);
    Value *below = rearrange_triangle(builder, linalg_corner(builder, packed, NULL, steps),
                                      make_size(builder, sym_const(builder->pool, -1), DTYPE_I64), false);
    bool has_data = flag(call, "unpack_data", true);
    call_yield_value(call, has_data ? broadcast_add(builder, below, linalg_identity(builder, rows, steps))
                                    : nothing(builder));
    return has_data ? rearrange_triangle(builder, linalg_corner(builder, packed, steps, NULL), NULL, true)
                    : nothing(builder);
}

/* X A = B is A' X' = B'. */
static Value *solve_with(Call *call, Factors lu, Value *b, bool is_adjoint) {
    bool is_right = !flag(call, "left", true);
    Value *x = linalg_lu_solve(call->builder, lu, transposed_if(call->builder, b, is_right), is_adjoint != is_right);
    return transposed_if(call->builder, x, is_right);
}

static Value *lu_solve(Call *call) {
    Factors lu = given_lu(call);
    return solve_with(call, lu, call_value(call, call_either(call, "B", "self")), flag(call, "adjoint", false));
}

static Value *solve(Call *call) {
    Builder *builder = call->builder;
    Factors lu = factor_lu(call);
    Value *b = call_value(call, "B");
    if (builder->failed)
        return NULL;
    Shape of_vectors = call->self->shape;
    of_vectors.rank--;
    bool has_vectors = b->shape.rank == 1 || shape_equal(&b->shape, &of_vectors);
    Value *x =
        solve_with(call, lu, has_vectors ? rearrange_unsqueeze(builder, b, &(Ints){1, {b->shape.rank}}) : b, false);
    call_yield_value(call, has_vectors && x ? rearrange_squeeze(builder, x, &(Ints){1, {x->shape.rank - 1}}) : x);
    if (call->result_names.count > 2)
        yield_lu(call, lu);
    return with_status(call, status_of_lu(builder, lu), "singular");
}

static Value *identity_like(Builder *builder, const Value *square) {
    Sym size = ensure_square(builder, square) ? square->shape.dims[square->shape.rank - 1] : NULL;
    return size ? linalg_identity(builder, size, size) : NULL;
}

static Value *invert(Call *call) {
    Factors lu = factor_lu(call);
    call_yield_value(call, linalg_lu_solve(call->builder, lu, identity_like(call->builder, call->self), false));
    return with_status(call, status_of_lu(call->builder, lu), "singular");
}

/* The diagonal of U, with each entry negated where rows were exchanged. The determinant is its product. */
static Value *signed_diagonal(Builder *builder, Factors lu) {
    Value *diagonal = ensure_square(builder, lu.packed) ? linalg_diagonal(builder, lu.packed) : NULL;
    Value *places = diagonal ? make_arange(builder, diagonal->shape.dims[diagonal->shape.rank - 1], 0, 1) : NULL;
    return broadcast_where(builder, broadcast_binary(builder, &op_eq, lu.steps, places), diagonal,
                           build_unary(builder, &op_neg, diagonal));
}

static Value *determinant(Call *call) {
    Factors lu = factor_lu(call);
    call_yield_value(call, along_last(call->builder, signed_diagonal(call->builder, lu), REDUCE_PRODUCT));
    yield_lu(call, lu);
    return NULL;
}

static Value *log_determinant(Call *call) {
    Builder *builder = call->builder;
    Factors lu = factor_lu(call);
    Value *diagonal = signed_diagonal(builder, lu);
    call_yield_value(call, along_last(builder, broadcast_sign(builder, diagonal), REDUCE_PRODUCT));
    Value *logarithms = build_unary(builder, &op_log, build_unary(builder, &op_abs, diagonal));
    call_yield_value(call, along_last(builder, logarithms, REDUCE_SUM));
    yield_lu(call, lu);
    return NULL;
}

static Value *cholesky(Call *call) {
    Builder *builder = call->builder;
    bool is_upper = flag(call, "upper", false);
    Value *lower = linalg_cholesky(builder, transposed_if(builder, call->self, is_upper));
    Value *diagonal = linalg_diagonal(builder, lower);
    call_yield_value(call, transposed_if(builder, lower, is_upper));
    Value *is_positive = broadcast_binary(builder, &op_lt, build_number(builder, diagonal, 0), diagonal);
    return with_status(call, status_of(builder, is_positive), "not positive definite");
}

/* With no right-hand side, it inverts. */
static Value *cholesky_solve(Call *call) {
    Builder *builder = call->builder;
    Value *factor = call_value(call, call_either(call, "input2", "self"));
    Value *lower = transposed_if(builder, factor, flag(call, "upper", false));
    Value *b = call_has(call, "input2") ? call->self : identity_like(builder, factor);
    b = linalg_substitute(builder, lower, b, (SubstituteAttributes){.upper = false});
    return linalg_substitute(builder, linalg_transpose(builder, lower), b, (SubstituteAttributes){.upper = true});
}

static Value *solve_triangular(Call *call) {
    Builder *builder = call->builder;
    bool is_right = !flag(call, "left", true);
    SubstituteAttributes triangle = {flag(call, "upper", true) != is_right, flag(call, "unitriangular", false)};
    Value *b = transposed_if(builder, call_value(call, "B"), is_right);
    return transposed_if(builder, linalg_substitute(builder, transposed_if(builder, call->self, is_right), b, triangle),
                         is_right);
}

/* The older form also gives its matrices, broadcast as the solutions are. */
static Value *triangular_solve(Call *call) {
    Builder *builder = call->builder;
    bool transposes = flag(call, "transpose", false);
    SubstituteAttributes triangle = {flag(call, "upper", true) != transposes, flag(call, "unitriangular", false)};
    Value *a = call_value(call, "A"),
          *x = linalg_substitute(builder, transposed_if(builder, a, transposes), call->self, triangle);
    if (!x)
        return NULL;
    Shape shape = x->shape;
    shape.dims[shape.rank - 1] = shape.dims[shape.rank - 2];
    call_yield_value(call, x);
    return broadcast_expand(builder, a, &shape);
}

static Value *packed_qr(Call *call) {
    Factors qr = linalg_qr(call->builder, call->self);
    call_yield_value(call, qr.packed);
    return qr.steps;
}

static Value *qr(Call *call) {
    enum { REDUCED, COMPLETE, ONLY_R };
    Builder *builder = call->builder;
    int mode = attribute_choice(&call->attributes, "mode", (const char *const[]){"reduced", "complete", "r", NULL});
    Factors factors = linalg_qr(builder, call->self);
    if (builder->failed)
        return NULL;
    int last = factors.steps->shape.rank - 1;
    Sym rows = call->self->shape.dims[last], kept = mode == COMPLETE ? rows : factors.steps->shape.dims[last];
    call_yield_value(call, mode == ONLY_R
                               ? nothing(builder)
                               : linalg_times_q(builder, factors, linalg_identity(builder, rows, kept), false));
    return rearrange_triangle(builder, linalg_corner(builder, factors.packed, kept, NULL), NULL, true);
}

static Value *householder_product(Call *call) {
    Factors factors = {call->self, call_value(call, call_either(call, "tau", "input2"))};
    if (!ensure_rank_at_least(call->builder, call->self, 2, "the input"))
        return NULL;
    const Sym *sizes = &call->self->shape.dims[call->self->shape.rank - 2];
    return linalg_times_q(call->builder, factors, linalg_identity(call->builder, sizes[0], sizes[1]), false);
}

static Value *times_q(Call *call) {
    Factors factors = {call->self, call_value(call, "input2")};
    bool is_right = !flag(call, "left", true);
    Value *c = transposed_if(call->builder, call_value(call, "input3"), is_right);
    c = linalg_times_q(call->builder, factors, c, flag(call, "transpose", false) != is_right);
    return transposed_if(call->builder, c, is_right);
}

static Value *svd(Call *call) {
    Builder *builder = call->builder;
    bool has_vectors = flag(call, "compute_uv", true);
    Spectrum spectrum = linalg_svd(builder, call->self, flag(call, "full_matrices", call->detail));
    if (call->result_names.count == 1)
        return spectrum.values;
    call_yield_value(call, has_vectors ? spectrum.u : nothing(builder));
    call_yield_value(call, spectrum.values);
    return has_vectors ? linalg_transpose(builder, spectrum.v) : nothing(builder);
}

static Value *eigh(Call *call) {
    int triangle = attribute_choice(&call->attributes, "UPLO", (const char *const[]){"L", "U", "l", "u", NULL});
    Spectrum spectrum = linalg_eigh(call->builder, call->self, triangle % 2);
    call_yield_value(call, spectrum.values);
    return flag(call, "compute_v", true) ? spectrum.v : nothing(call->builder);
}

/* A tolerance for each matrix, beside its values. */
static Value *tolerance(Call *call, const char *name, Value *otherwise) {
    Value *given = call_has(call, name) ? build_cast(call->builder, call_value(call, name), DTYPE_F64) : otherwise;
    return given ? rearrange_unsqueeze(call->builder, given, &(Ints){1, {given->shape.rank}}) : NULL;
}

/* The usual relative tolerance applies unless there is a positive absolute one. */
static Value *pseudo_inverse(Call *call) {
    Builder *builder = call->builder;
    Spectrum spectrum = flag(call, "hermitian", false) ? linalg_eigh(builder, call->self, false)
                                                       : linalg_svd(builder, call->self, false);
    if (builder->failed)
        return NULL;
    int last = call->self->shape.rank - 2;
    Value *zero = build_scalar(builder, DTYPE_F64, 0, (Scalar){0}), *absolute = tolerance(call, "atol", zero);
    Sym side = sym_max(call->self->shape.dims[last], call->self->shape.dims[last + 1]);
    Value *usual = broadcast_with_number(builder, &op_mul, make_size(builder, side, DTYPE_F64),
                                         call->result_type == DTYPE_F64 ? DBL_EPSILON : FLT_EPSILON);
    Value *relative = tolerance(call, call_either(call, "rtol", "rcond"), NULL);
    relative =
        relative ? relative : broadcast_where(builder, broadcast_binary(builder, &op_lt, zero, absolute), zero, usual);
    Value *sizes = build_unary(builder, &op_abs, spectrum.values);
    Value *least = broadcast_mul(builder, relative, statistics_reduce(builder, sizes, REDUCE_MAX, &(Ints){1, {last}}));
    Value *is_dropped = broadcast_binary(builder, &op_le, sizes, broadcast_binary(builder, &op_max, least, absolute));
    Value *factors = broadcast_where(builder, is_dropped, zero, broadcast_reciprocal(builder, spectrum.values));
    factors = factors ? rearrange_unsqueeze(builder, factors, &(Ints){1, {factors->shape.rank - 1}}) : NULL;
    return broadcast_matmul(builder, broadcast_mul(builder, spectrum.v, factors),
                            linalg_transpose(builder, spectrum.u));
}

static Value *exponential(Call *call) {
    return linalg_exponential(call->builder, call->self);
}

static const TorchOperator rows[] = {
    {"_linalg_check_errors", AS_GIVEN, check_errors, NULL},
    {"_linalg_det", AS_GIVEN, determinant, NULL},
    {"_linalg_eigh", AS_GIVEN, eigh, NULL},
    {"_linalg_slogdet", AS_GIVEN, log_determinant, NULL},
    {"_linalg_solve_ex", AS_GIVEN, solve, NULL},
    {"_linalg_svd", AS_GIVEN, svd, NULL},
    {"cholesky", AS_GIVEN, cholesky, NULL},
    {"cholesky_inverse", AS_GIVEN, cholesky_solve, NULL},
    {"cholesky_solve", AS_GIVEN, cholesky_solve, NULL},
    {"det", AS_GIVEN, determinant, NULL},
    {"geqrf", AS_GIVEN, packed_qr, NULL},
    {"inverse", AS_GIVEN, invert, NULL},
    {"linalg_cholesky", AS_GIVEN, cholesky, NULL},
    {"linalg_cholesky_ex", AS_GIVEN, cholesky, NULL},
    {"linalg_det", AS_GIVEN, determinant, NULL},
    {"linalg_eigh", AS_GIVEN, eigh, NULL},
    {"linalg_eigvalsh", AS_GIVEN, eigh, NULL},
    {"linalg_householder_product", AS_GIVEN, householder_product, NULL},
    {"linalg_inv", AS_GIVEN, invert, NULL},
    {"linalg_inv_ex", AS_GIVEN, invert, NULL},
    {"linalg_lu", AS_GIVEN, unpack_lu, NULL},
    {"linalg_lu_factor", AS_GIVEN, lu_factor, NULL},
    {"linalg_lu_factor_ex", AS_GIVEN, lu_factor, NULL},
    {"linalg_lu_solve", NO_SELF, lu_solve, NULL},
    {"linalg_matrix_exp", AS_GIVEN, exponential, NULL},
    {"linalg_pinv", AS_GIVEN, pseudo_inverse, NULL},
    {"linalg_qr", AS_GIVEN, qr, NULL},
    {"linalg_slogdet", AS_GIVEN, log_determinant, NULL},
    {"linalg_solve", AS_GIVEN, solve, NULL},
    {"linalg_solve_ex", AS_GIVEN, solve, NULL},
    {"linalg_solve_triangular", AS_GIVEN, solve_triangular, NULL},
    {"linalg_svd", AS_GIVEN, svd, "full unless told otherwise"},
    {"linalg_svdvals", AS_GIVEN, svd, NULL},
    {"lu_solve", NO_SELF, lu_solve, NULL},
    {"lu_unpack", NO_SELF, unpack_lu, NULL},
    {"matrix_exp", AS_GIVEN, exponential, NULL},
    {"ormqr", AS_GIVEN, times_q, NULL},
    {"slogdet", AS_GIVEN, log_determinant, NULL},
    {"triangular_solve", AS_GIVEN, triangular_solve, NULL},
};

const TorchFamily torch_linalg = {"aten.", rows, COUNT_OF(rows)};
