/* A tensor that is defined by an expression for its elements. */
#ifndef TENON_LOOP_TABULATION_H
#define TENON_LOOP_TABULATION_H

#include "loop/expr.h"

typedef struct Tabulation {
    DType dtype;
    Shape shape;
    Index index; /* from index_variables(&shape) */
    Expr element;
} Tabulation;

#endif
