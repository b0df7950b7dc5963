/* How far a quantized model's outputs are from the float model's. */
#ifndef TENON_TOOLS_QUANTIZE_ERROR_H
#define TENON_TOOLS_QUANTIZE_ERROR_H

#include "base/arena.h"
#include "ir/dtype.h"

/* The relative error above which a quantized model counts as broken. */
#define BROKEN_ERROR 0.5

/* The value of a tensor on one sample. If it is not a tensor of numbers, `count` is 0. */
typedef struct Observed {
    DType dtype;
    const void *data;
    int64_t count;
    int64_t rows; /* the size of the sample's batch, if the tensor has that axis; otherwise 1 */
} Observed;

/* The median, over the rows of float tensors, of a row's mean square. */
double typical_power(Arena *arena, const Observed *tensors, int count);
/* For floats: the relative L2 error, or the worst row's if that exceeds BROKEN_ERROR. It is infinite if the counts
 * differ, or if only one side has an infinity or a NaN. `typical` is the typical_power of this output. */
double float_error(Observed actual, Observed expected, double typical);
/* For integers or booleans: the fraction of the elements that differ. */
double discrete_error(Observed actual, Observed expected);
bool observed_has_nan(Observed tensor);

#endif
