/* Complex tensors. The graph has no such type, so each is a pair of real tensors. */
#ifndef TENON_IMPORT_TORCH_FAMILIES_COMPLEX_H
#define TENON_IMPORT_TORCH_FAMILIES_COMPLEX_H

#include "import/torch/call.h"

typedef struct Complex {
    Value *real, *imaginary; /* `imaginary` is NULL for zeros */
} Complex;

/* Any tensor or number, in the operands' type. */
Complex complex_read(Call *call, Tensor *tensor);
/* The parts broadcast together. Returns NULL. */
Value *complex_yield(Call *call, Complex z);
/* Convert from and to one tensor whose last axis holds the parts. For a real tensor that axis has size 1. */
Complex complex_unpack(Builder *builder, Value *packed);
Value *complex_pack(Builder *builder, Complex z);

#endif
