/* Tensors that a job owns, and small questions about them. */
#ifndef TENON_CLI_SUPPORT_TENSORS_H
#define TENON_CLI_SUPPORT_TENSORS_H

#include "cli/support/job.h"

/* Tensors that last until job_end. */
void job_own_tensor(Job *job, tenon_tensor *tensor);
tenon_status job_wrap(Job *job, tenon_dtype dtype, int rank, const int64_t *dims, const void *data,
                      const tenon_tensor **tensor);
/* Gives `tensor` itself if it has that type already. */
tenon_status job_convert(Job *job, const tenon_tensor *tensor, tenon_dtype dtype, const tenon_tensor **converted);
/* The elements as doubles. */
tenon_status job_numbers(Job *job, const tenon_tensor *tensor, const double **numbers);

bool is_float_type(tenon_dtype dtype);
size_t tensor_size(const tenon_tensor *tensor);
/* The elements of a tensor of strings; NULL for any other. */
const char *const *tensor_strings(const tenon_tensor *tensor);

#endif
