/* Questions that schedules ask about a meaning. */
#ifndef TENON_LOOP_ANALYSIS_H
#define TENON_LOOP_ANALYSIS_H

#include "loop/expr.h"

typedef LIST(Expr) ExprList;

/* Each node of `root` once, arguments first. */
ExprList expr_nodes(Expr root);
bool expr_contains(Expr root, Expr part);
/* Whether it does, and has no test or binding that could guard it. */
bool expr_is_unconditional_part(Expr root, Expr part);
/* Whether vectors of the type can be loaded and stored. In registers, every type but int32 is held as float32. */
bool dtype_has_vectors(DType dtype);
/* Those types, bool, whose vectors are masks, and float64, whose vectors take two registers. */
bool dtype_has_lanes(DType dtype);
/* Whether its vectors can be added, multiplied and folded. */
bool dtype_has_arithmetic(DType dtype);
/* Whether the operator has a vector form for its types. */
bool expr_has_vector_form(Expr expr);
/* The operand of a cast to a type that has no vectors, if the operand's type has; else `expr` itself. */
Expr expr_before_widening(Expr expr);
/* Matches a quantization: round a float32, add a constant zero point, saturate to uint8. Returns the float, or NULL. */
Expr expr_saturated(Expr expr, int *zero);
/* Matches a lookup in a table of bytes by a uint8. Returns the table, or NULL. */
const Buffer *expr_table(Expr expr);
/* Roughly how many instructions one evaluation takes. Reductions that do not depend on `variable` count as hoisted out
 * of its loop; NULL counts them all. */
int64_t expr_cost(Expr root, Sym variable);
/* Whether a loop over `variable` runs faster in vectors. */
bool expr_gains_from_vectors(Expr root, Sym variable);
/* Whether nothing in such a loop would be computed lane by lane. */
bool expr_is_all_vectors(Expr root, Sym variable);
/* Whether `outer` and `inner` occur only as outer * inner's extent + inner, so that their loops can be one. */
bool expr_merges_loops(Expr root, Sym outer, Sym inner);
/* The size that cost models plan for: a static size itself, or a dynamic one with its symbols at a typical value. */
int64_t sym_typical(Sym size);
/* The same, but at least `least` if the size can be. It serves choices that would be slow on a larger size than
 * planned. */
int64_t sym_planned(Sym size, int64_t least);
void sym_set_typical(Sym symbol, int64_t value);
bool sym_has_typical(Sym symbol);

#endif
