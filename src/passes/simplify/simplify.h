/* The tables of exact rewrites, which several passes share. */
#ifndef TENON_PASSES_SIMPLIFY_SIMPLIFY_H
#define TENON_PASSES_SIMPLIFY_SIMPLIFY_H

#include "passes/rewrite.h"

extern const Rule arithmetic_rules[], movement_rules[], window_rules[], group_rules[], slice_rules[];

/* Whether every element of `value` is `number`. For floats, the sign of a zero counts. */
bool value_is_number(const Value *value, double number);

#endif
