/* Random tensors, which stand in for the inputs that a tool was not given. */
#include "driver/call.h"
#include "driver/tensor.h"

/* Uniform in [0, 1), from the high bits of Knuth's 64-bit linear congruential generator. */
static double next_random(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (double)(*state >> 40) / (1 << 24);
}

tenon_status tenon_tensor_random(tenon_dtype dtype, int rank, const int64_t *dims, uint64_t *seed,
                                 tenon_tensor **tensor, tenon_error **error) {
    if (!seed || !tensor || (rank > 0 && !dims))
        return error_null_argument(error, __func__);
    tenon_tensor *made = *tensor = tensor_allocate("", dtype, rank, dims, NULL, error);
    if (!made)
        return TENON_FAILED;
    DType type = made->value.dtype;
    for (int64_t i = 0; i < made->value.count; i++) {
        double number = next_random(seed);
        if (type == DTYPE_STRING)
            ((const char **)made->owned)[i] = number < 0.5 ? "1" : "0";
        else if (dtype_is_float(type))
            scalar_store(type, made->owned, i, scalar_cast((Scalar){.f = number}, DTYPE_F64, type));
        else
            scalar_store(type, made->owned, i, (Scalar){.u = number < 0.5});
    }
    return TENON_OK;
}
