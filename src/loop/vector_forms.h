/* The vector forms of a meaning's leaves: loads, and indices that are linear in the lane. */
#ifndef TENON_LOOP_VECTOR_FORMS_H
#define TENON_LOOP_VECTOR_FORMS_H

#include "loop/scope.h"

/* The offset of lane 0 if the meaning's `offset` is consecutive over the lanes, else NULL. */
Sym consecutive_from(const Scope *scope, Sym offset);
/* Whether it is a cast that is lowered together with its operand: of an index, or of loaded bytes to int32. */
bool is_converted_leaf(Expr meaning);
/* For a load, a condition or such a cast that differs between the lanes. NULL if it has no vector form in this scope.
 */
Expr lower_leaf_as_vector(const Scope *scope, Expr meaning);

#endif
