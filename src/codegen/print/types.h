/* The names of element types in generated code. */
#ifndef TENON_CODEGEN_PRINT_TYPES_H
#define TENON_CODEGEN_PRINT_TYPES_H

#include "ir/dtype.h"

/* The C type of an element in memory. */
const char *print_storage_type(DType dtype);
/* Such as "f32", which ends the names of the prelude's functions for that type. */
const char *print_type_suffix(DType dtype);

#endif
