/* A tensor's size in memory. */
#ifndef TENON_RUNTIME_TENSOR_BYTES_H
#define TENON_RUNTIME_TENSOR_BYTES_H

#include "tenon/runtime.h"

/* The size of a dense tensor, or -1 if a dimension is negative or the size overflows. */
int64_t tensor_bytes(tenon_dtype dtype, int rank, const int64_t *dims);

#endif
