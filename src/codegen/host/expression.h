/* The host program's C expressions for sizes, tensors and errors. */
#ifndef TENON_CODEGEN_HOST_EXPRESSION_H
#define TENON_CODEGEN_HOST_EXPRESSION_H

#include "codegen/host/sym.h"

const char *host_bytes(Host *host, DType dtype, const Shape *shape); /* saturates */
const char *host_pointer(const Host *host, const Storage *storage);
const char *host_failure(const Host *host, const Failure *failure); /* an initialiser of an AbiFailure */
int host_first_input_sized(const Host *host);                       /* in frame->pointers */
int host_pointer_count(const Host *host);
/* An array of Syms, or a null pointer if there are none. */
const char *host_syms(Host *host, const Sym *values, int count);
const char *host_data(const Host *host, const Value *value);
/* An element of a small integer or bool tensor. Unless its elements are known, it must have been fetched. */
const char *host_element(Host *host, const Value *value, int index);

/* The field of the frame that the offset of a weight, or of a tensor of static size, counts from. */
const char *host_base(const Storage *storage);
/* A storage's offset, or its number in its table; and its pointer, given that as a C expression. */
int64_t host_position(const Host *host, const Storage *storage);
const char *host_pointer_at(const Host *host, const Storage *storage, const char *position);

#endif
