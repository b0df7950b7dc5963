/* A tensor's size in memory. */
#include "runtime/tensor_bytes.h"

int64_t tensor_bytes(tenon_dtype dtype, int rank, const int64_t *dims) {
    int64_t bits = tenon_dtype_bits(dtype);
    bool overflowed = false, is_empty = false;
    for (int axis = 0; axis < rank; axis++) {
        if (dims[axis] < 0)
            return -1;
        is_empty |= !dims[axis];
        overflowed |= __builtin_mul_overflow(bits, dims[axis], &bits);
    }
    int64_t bytes = bits / 8 + (bits % 8 != 0);
    return is_empty ? 0 : overflowed || (int64_t)(size_t)bytes != bytes ? -1 : bytes;
}
