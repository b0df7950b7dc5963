/* Chooses a contraction's arithmetic, from its operands' types and the precision that the user allows. */
#include "schedule/gpu/gemm/arithmetic.h"

#include "base/integer.h"
#include "loop/evaluate.h"
#include "ops/constant.h"
#include "target/gpu.h"

#include <math.h>

enum { CHUNK_ELEMENTS = 1 << 16 };

/* Scales that were folded into weights can take them out of float16's range, or leave it few digits for them. */
static bool fits_float16(Pool *pool, const Value *operand) {
    if (!operand->constant_depth)
        return true;
    Tabulation table = constant_tabulation(pool, operand);
    float *chunk = ARENA_ARRAY(pool->nodes, float, CHUNK_ELEMENTS), largest = 0;
    int64_t count = shape_static_count(&operand->shape);
    for (int64_t begin = 0; begin < count; begin += CHUNK_ELEMENTS) {
        int64_t end = int_min(begin + CHUNK_ELEMENTS, count);
        if (tabulate(&table, begin, end, chunk))
            return false;
        for (int64_t i = 0; i < end - begin; i++)
            largest = fabsf(chunk[i]) > largest ? fabsf(chunk[i]) : largest;
    }
    return largest <= dtype_largest(DTYPE_F16) && (largest >= 0x1p-12F || largest == 0);
}

Arithmetic arithmetic_choose(const Kernel *kernel, const Node *node) {
    const Target *target = kernel->target;
    DType left = node->operands[LEFT]->dtype, right = node->operands[RIGHT]->dtype;
    if (left == DTYPE_F32 && target->precision == PRECISION_BFLOAT16)
        left = right = DTYPE_BF16;
    if (left == DTYPE_F32 && target->precision == PRECISION_FLOAT16 &&
        fits_float16(kernel->pool, node->operands[LEFT]) && fits_float16(kernel->pool, node->operands[RIGHT]))
        left = right = DTYPE_F16;
    bool suits_mma = left == DTYPE_F16 || left == DTYPE_BF16 || (left == DTYPE_U8 && right == DTYPE_I8) ||
                     (left == DTYPE_F32 && target->precision == PRECISION_TF32);
    return (Arithmetic){{left, right}, dtype_compute(node->results[0]->dtype), suits_mma && target->gpu->tensor_lanes};
}
