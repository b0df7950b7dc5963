/* Factorisations of float64 matrices, with LAPACK's conventions. Each matrix of a batch is one item. */
#include "runtime/carried/carried.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { MAX_SWEEPS = 60 }; /* Jacobi's method converges quadratically, in about ten */

/* A row-major matrix. */
typedef struct Matrix {
    double *at;
    int64_t rows, columns;
} Matrix;

static Matrix matrix_of(const AbiOperand *tensor, int64_t item) {
    int64_t rows = tensor->dims[1], columns = tensor->rank > 2 ? tensor->dims[2] : 1;
    return (Matrix){(double *)tensor->data + item * rows * columns, rows, columns};
}

/* A result, which starts as a copy of an operand. Operands are aligned only to their elements. */
static Matrix copy_of(const RoutineJob *job, int operand, int result, int64_t item) {
    Matrix from = matrix_of(&job->tensors[operand], item), to = matrix_of(&job->tensors[result], item);
    if (to.rows && to.columns)
        memcpy(to.at, from.at, (size_t)(to.rows * to.columns) * sizeof(double));
    return to;
}

static double *row_of(Matrix matrix, int64_t row) {
    return matrix.at + row * matrix.columns;
}

static double dot(const double *a, const double *b, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void subtract_multiple(double *row, double factor, const double *other, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        row[i] -= factor * other[i];
}

static RoutinePlan plan(const AbiOperand *tensors, const int64_t *parameters) {
    (void)parameters;
    int64_t side = tensors[0].dims[1] < 1024 ? tensors[0].dims[1] : 1024;
    return (RoutinePlan){tensors[0].dims[0], routine_grain(side * side * side + 16), 0};
}

/* A NaN is chosen too, so that it reaches the result. */
static int64_t find_pivot(Matrix a, int64_t column) {
    int64_t best = column;
    for (int64_t row = column + 1; row < a.rows; row++)
        if (fabs(row_of(a, row)[column]) > fabs(row_of(a, best)[column]) || isnan(row_of(a, row)[column]))
            best = row;
    return best;
}

static void factor_lu(const RoutineJob *job, int64_t item) {
    Matrix a = copy_of(job, 0, 1, item);
    int64_t steps = job->tensors[2].dims[1], *pivots = (int64_t *)job->tensors[2].data + item * steps;
    for (int64_t k = 0; k < steps; k++) {
        pivots[k] = find_pivot(a, k);
        double *top = row_of(a, k), *chosen = row_of(a, pivots[k]);
        for (int64_t i = 0; i < a.columns; i++) {
            double moved = top[i];
            top[i] = chosen[i];
            chosen[i] = moved;
        }
        for (int64_t row = k + 1; row < a.rows && top[k] != 0; row++) {
            double *below = row_of(a, row);
            below[k] /= top[k];
            subtract_multiple(below + k + 1, below[k], top + k + 1, a.columns - k - 1);
        }
    }
}

static void order_rows(const RoutineJob *job, int64_t item) {
    int64_t steps = job->tensors[0].dims[1], rows = job->tensors[1].dims[1];
    const int64_t *pivots = (const int64_t *)job->tensors[0].data + item * steps;
    int64_t *order = (int64_t *)job->tensors[1].data + item * rows;
    for (int64_t row = 0; row < rows; row++)
        order[row] = row;
    for (int64_t k = 0; k < steps; k++) {
        bool is_valid = pivots[k] >= 0 && pivots[k] < rows;
        int64_t moved = is_valid ? order[pivots[k]] : rows;
        if (is_valid)
            order[pivots[k]] = order[k];
        order[k] = moved;
    }
}

static void substitute(const RoutineJob *job, int64_t item) {
    Matrix a = matrix_of(&job->tensors[0], item), x = copy_of(job, 1, 2, item);
    bool is_upper = job->parameters[0], has_unit_diagonal = job->parameters[1];
    for (int64_t step = 0; step < a.rows; step++) {
        int64_t row = is_upper ? a.rows - 1 - step : step, first = is_upper ? row + 1 : 0;
        for (int64_t solved = first; solved < first + step; solved++)
            subtract_multiple(row_of(x, row), row_of(a, row)[solved], row_of(x, solved), x.columns);
        for (int64_t i = 0; i < x.columns && !has_unit_diagonal; i++)
            row_of(x, row)[i] /= row_of(a, row)[row];
    }
}

static void factor_cholesky(const RoutineJob *job, int64_t item) {
    Matrix a = copy_of(job, 0, 1, item);
    for (int64_t row = 0; row < a.rows; row++) {
        double *own = row_of(a, row);
        for (int64_t i = 0; i < row; i++)
            own[i] = (own[i] - dot(own, row_of(a, i), i)) / row_of(a, i)[i];
        own[row] = sqrt(own[row] - dot(own, own, row));
        for (int64_t i = row + 1; i < a.columns; i++)
            own[i] = 0;
    }
}

/* Applies I - tau v v' to the columns of `c` from `first` on. v is 1 at row k, and then column k of `a`. */
static void reflect(Matrix a, int64_t k, double tau, Matrix c, int64_t first) {
    for (int64_t column = first; column < c.columns; column++) {
        double sum = row_of(c, k)[column];
        for (int64_t row = k + 1; row < a.rows; row++)
            sum += row_of(a, row)[k] * row_of(c, row)[column];
        row_of(c, k)[column] -= tau * sum;
        for (int64_t row = k + 1; row < a.rows; row++)
            row_of(c, row)[column] -= tau * sum * row_of(a, row)[k];
    }
}

static void factor_qr(const RoutineJob *job, int64_t item) {
    Matrix a = copy_of(job, 0, 1, item), taus = matrix_of(&job->tensors[2], item);
    for (int64_t k = 0; k < taus.rows; k++) {
        double first = row_of(a, k)[k], rest = 0;
        for (int64_t row = k + 1; row < a.rows; row++)
            rest = hypot(rest, row_of(a, row)[k]);
        taus.at[k] = 0;
        if (rest == 0)
            continue;
        double diagonal = row_of(a, k)[k] = -copysign(hypot(first, rest), first);
        taus.at[k] = (diagonal - first) / diagonal;
        for (int64_t row = k + 1; row < a.rows; row++)
            row_of(a, row)[k] /= first - diagonal;
        reflect(a, k, taus.at[k], a, k + 1);
    }
}

static void multiply_by_q(const RoutineJob *job, int64_t item) {
    Matrix a = matrix_of(&job->tensors[0], item), taus = matrix_of(&job->tensors[1], item),
           c = copy_of(job, 2, 3, item);
    for (int64_t step = 0; step < taus.rows; step++) {
        int64_t k = job->parameters[0] ? step : taus.rows - 1 - step;
        reflect(a, k, taus.at[k], c, 0);
    }
}

static void rotate(Matrix matrix, int64_t p, int64_t q, double cosine, double sine) {
    double *a = row_of(matrix, p), *b = row_of(matrix, q);
    for (int64_t i = 0; i < matrix.columns; i++) {
        double first = a[i];
        a[i] = cosine * first - sine * b[i];
        b[i] = sine * first + cosine * b[i];
    }
}

/* Returns whether the two rows were not orthogonal yet. */
static bool make_orthogonal(Matrix a, Matrix rotations, int64_t p, int64_t q) {
    const double *x = row_of(a, p), *y = row_of(a, q);
    double xx = dot(x, x, a.columns), yy = dot(y, y, a.columns), xy = dot(x, y, a.columns);
    if (!(fabs(xy) > 4 * DBL_EPSILON * sqrt(xx) * sqrt(yy)))
        return false;
    double ratio = (yy - xx) / (2 * xy), tangent = copysign(1, ratio) / (fabs(ratio) + hypot(1, ratio));
    double cosine = 1 / hypot(1, tangent);
    rotate(a, p, q, cosine, cosine * tangent);
    rotate(rotations, p, q, cosine, cosine * tangent);
    return true;
}

static void orthogonalize(const RoutineJob *job, int64_t item) {
    Matrix a = copy_of(job, 0, 1, item), rotations = matrix_of(&job->tensors[2], item);
    for (int64_t i = 0; i < a.rows * a.rows; i++)
        rotations.at[i] = i % (a.rows + 1) == 0;
    bool has_changed = true;
    for (int sweep = 0; sweep < MAX_SWEEPS && has_changed; sweep++) {
        has_changed = false;
        for (int64_t p = 0; p < a.rows; p++)
            for (int64_t q = p + 1; q < a.rows; q++)
                has_changed |= make_orthogonal(a, rotations, p, q);
    }
}

#define FOR_EACH_MATRIX(name, function)                                                  \
    static void run_##name(RoutineJob *job, int64_t begin, int64_t end, void *scratch) { \
        (void)scratch;                                                                   \
        for (int64_t item = begin; item < end; item++)                                   \
            function(job, item);                                                         \
    }                                                                                    \
    CARRIED const Routine routine_##name = {plan, run_##name}

FOR_EACH_MATRIX(lu, factor_lu);
FOR_EACH_MATRIX(row_order, order_rows);
FOR_EACH_MATRIX(substitute, substitute);
FOR_EACH_MATRIX(cholesky, factor_cholesky);
FOR_EACH_MATRIX(qr, factor_qr);
FOR_EACH_MATRIX(reflect, multiply_by_q);
FOR_EACH_MATRIX(jacobi, orthogonalize);
