/* Tensors that a job owns, and small questions about them. */
#include "cli/support/tensors.h"

#include <string.h>

static void release_tensor(void *tensor) {
    tenon_tensor_free(tensor);
}

void job_own_tensor(Job *job, tenon_tensor *tensor) {
    job_defer(job, release_tensor, tensor);
}

tenon_status job_wrap(Job *job, tenon_dtype dtype, int rank, const int64_t *dims, const void *data,
                      const tenon_tensor **tensor) {
    tenon_tensor *made;
    TRY(tenon_tensor_wrap(dtype, rank, dims, data, &made, &job->error));
    job_own_tensor(job, made);
    *tensor = made;
    return TENON_OK;
}

tenon_status job_convert(Job *job, const tenon_tensor *tensor, tenon_dtype dtype, const tenon_tensor **converted) {
    *converted = tensor;
    if (tenon_tensor_dtype(tensor) == dtype)
        return TENON_OK;
    tenon_tensor *made;
    TRY(tenon_tensor_convert_input(tensor, dtype, &made, &job->error));
    job_own_tensor(job, made);
    *converted = made;
    return TENON_OK;
}

tenon_status job_numbers(Job *job, const tenon_tensor *tensor, const double **numbers) {
    tenon_tensor *rounded;
    TRY(tenon_tensor_convert(tensor, TENON_FLOAT64, &rounded, &job->error));
    job_own_tensor(job, rounded);
    *numbers = tenon_tensor_data(rounded);
    return TENON_OK;
}

bool is_float_type(tenon_dtype dtype) {
    return strstr(tenon_dtype_name(dtype), "float") != NULL;
}

size_t tensor_size(const tenon_tensor *tensor) {
    return ((size_t)tenon_tensor_count(tensor) * (size_t)tenon_dtype_bits(tenon_tensor_dtype(tensor)) + 7) / 8;
}

const char *const *tensor_strings(const tenon_tensor *tensor) {
    return tenon_tensor_dtype(tensor) == TENON_STRING ? (const char *const *)tenon_tensor_data(tensor) : NULL;
}
