/* Determinants, by Gaussian elimination with partial pivoting in float64. */
#include "runtime/routines/routine.h"

#include <math.h>

static RoutinePlan plan(const AbiOperand *tensors, const int64_t *parameters) {
    (void)parameters;
    int64_t count = tensors[0].dims[0], size = count ? tensors[0].dims[1] : 0;
    return (RoutinePlan){count, routine_grain(size * size * size + 16), size * size * (int64_t)sizeof(double)};
}

/* A NaN is chosen too, so that it reaches the result. */
static double *find_pivot(double *matrix, int64_t size, int64_t column) {
    double *best = matrix + column * size;
    for (double *row = best + size; row < matrix + size * size; row += size)
        if (fabs(row[column]) > fabs(best[column]) || isnan(row[column]))
            best = row;
    return best;
}

static double eliminate(double *matrix, int64_t size) {
    double product = 1;
    for (int64_t column = 0; column < size; column++) {
        double *top = matrix + column * size, *pivot = find_pivot(matrix, size, column);
        for (int64_t i = column; i < size && pivot != top; i++) {
            double moved = top[i];
            top[i] = pivot[i];
            pivot[i] = moved;
        }
        product *= pivot == top ? top[column] : -top[column];
        for (double *row = top + size; row < matrix + size * size && top[column] != 0; row += size) {
            double factor = row[column] / top[column];
            for (int64_t i = column + 1; i < size; i++)
                row[i] -= factor * top[i];
        }
    }
    return product;
}

static void run(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    int64_t size = job->tensors[0].dims[1];
    double *matrix = scratch;
    for (int64_t item = begin; item < end; item++) {
        for (int64_t i = 0; i < size * size; i++)
            matrix[i] = real_load(&job->tensors[0], item * size * size + i);
        real_store(&job->tensors[1], item, eliminate(matrix, size));
    }
}

const Routine routine_determinant = {plan, run};
