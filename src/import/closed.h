/* Evaluates values that depend on no input. The builder leaves some of them unfolded, such as a large broadcast, since
 * they are cheaper to compute than to store. */
#ifndef TENON_IMPORT_CLOSED_H
#define TENON_IMPORT_CLOSED_H

#include "ir/builder.h"

/* The elements of `value`, or NULL if they are not known while compiling. */
const void *evaluate_closed(Builder *builder, const Value *value);

#endif
