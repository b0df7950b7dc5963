/* The ops that call the runtime's factorisations. runtime/abi.h says what each computes. */
#ifndef TENON_OPS_ROUTINES_MATRICES_H
#define TENON_OPS_ROUTINES_MATRICES_H

#include "ops/routines/routines.h"

typedef struct RowOrderAttributes {
    Sym rows;
} RowOrderAttributes;

typedef struct SubstituteAttributes {
    bool upper, unit_diagonal;
} SubstituteAttributes;

typedef struct ReflectAttributes {
    bool transposed;
} ReflectAttributes;

extern const OpDef op_lu, op_row_order, op_substitute, op_cholesky, op_qr, op_reflect, op_jacobi;

#endif
