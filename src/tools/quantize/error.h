/* How far a quantized model's outputs are from the float model's. */
#ifndef TENON_TOOLS_QUANTIZE_ERROR_H
#define TENON_TOOLS_QUANTIZE_ERROR_H

#include "base/arena.h"
#include "ir/dtype.h"

/* The relative error past which an answer is more wrong than right. */
#define BROKEN_ERROR 0.5

/* A tensor on one sample. It has no elements if it is not of numbers. */
typedef struct Answer {
    DType dtype;
    const void *data;
    int64_t count;
    int64_t rows; /* the size of the sample's batch, if the tensor has that axis; otherwise 1 */
} Answer;

/* The median, over the rows of float answers, of a row's mean square. */
double typical_power(Arena *arena, const Answer *answers, int count);
/* Of floats: the relative L2 error, or that of the worst row if that is past BROKEN_ERROR. Another count of elements,
 * or an infinity or a NaN in one alone, is infinitely wrong. `typical` is the typical_power of this output. */
double float_error(Answer actual, Answer expected, double typical);
/* Of integers or booleans: the share of the elements that differ. */
double discrete_error(Answer actual, Answer expected);
bool answer_has_nan(Answer answer);

#endif
