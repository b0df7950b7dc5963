/* The public tensor, as the driver's own files see it. */
#ifndef TENON_DRIVER_TENSOR_H
#define TENON_DRIVER_TENSOR_H

#include "import/import.h"
#include "runtime/context/context.h"
#include "tenon/compiler.h"

struct tenon_tensor {
    GivenConstant value; /* its `input` is the tensor's name */
    TypeText type;
    void *owned; /* the elements, unless they are borrowed */
    char name[];
};

/* A tensor with its own copy of `data`, or of zeros if that is NULL. Returns NULL on failure. */
tenon_tensor *tensor_allocate(const char *name, tenon_dtype dtype, int rank, const int64_t *dims, const void *data,
                              tenon_error **error);

#endif
