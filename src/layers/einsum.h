/* Einstein summation, as transposes and matmuls. */
#ifndef TENON_LAYERS_EINSUM_H
#define TENON_LAYERS_EINSUM_H

#include "layers/broadcasting.h"

/* `equation` is NumPy's, such as "bij,bjk->bik". The operands are contracted from left to right. */
Value *einsum(Builder *builder, const char *equation, Value *const *operands, int count);

#endif
