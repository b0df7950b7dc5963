/* Checks that importers make as they compose a layer from core ops.
 *
 * Like the builder's own functions, every helper in this folder may be called after a failure, with NULL for a value:
 * it then does nothing and returns NULL or false. */
#ifndef TENON_LAYERS_CHECKS_H
#define TENON_LAYERS_CHECKS_H

#include "ops/ops.h"

/* builder_fail, for a function that returns a value. Returns NULL. */
Value *refuse(Builder *builder, const char *code, const char *format, ...) PRINTF_LIKE(3, 4);

/* builder_require as a truth value, with the message formatted only if it may be needed. */
#define ENSURE(builder, condition, ...) \
    (!(builder)->failed &&              \
     (builder_knows(builder, condition) || builder_require(builder, condition, __VA_ARGS__) == STATUS_OK))

/* Whether a tensor can have `rank` axes. */
bool ensure_rank_fits(Builder *builder, int64_t rank);
/* In these, `what` names the operand in the message: "the bias". */
bool ensure_rank(Builder *builder, const Value *value, int rank, const char *what);
bool ensure_rank_at_least(Builder *builder, const Value *value, int rank, const char *what);
bool ensure_shape(Builder *builder, const Value *value, const Shape *shape, const char *what);
/* Whether `value` is a vector with an element for each of `channels`. */
bool ensure_per_channel(Builder *builder, const Value *value, ValueAxis channels, const char *what);
bool ensure_integer(Builder *builder, const Value *value, const char *what);

/* For messages. */
const char *describe_shape(const Builder *builder, const Shape *shape);
const char *describe_type(const Builder *builder, const Value *value);

#endif
