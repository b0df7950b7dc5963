/* Division of sizes that is known to leave no remainder, such as that which finds a reshape's -1. */
#ifndef TENON_LAYERS_QUOTIENT_H
#define TENON_LAYERS_QUOTIENT_H

#include "ir/shape.h"

/* `dividend` over the product of `divisors`, with common factors cancelled. sym_div cannot cancel them, since n / n is
 * not 1 when n is 0. */
Sym exact_quotient(Sym dividend, const Shape *divisors);

#endif
