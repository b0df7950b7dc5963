/* What the definitions of the ops that call routines share. */
#ifndef TENON_OPS_ROUTINES_CHECKS_H
#define TENON_OPS_ROUTINES_CHECKS_H

#include "ops/define.h"
#include "runtime/abi.h"

#define ROUTINE(text, NUMBER, operands) \
    .name = #text, .kind = OP_HOST, .routine = ABI_##NUMBER, .operand_count = (operands)

MUST_CHECK Status check_rank(Builder *builder, const Value *value, int rank);
/* `sizes` has an entry for each axis, which is NULL if any size will do. */
MUST_CHECK Status check_operand(Builder *builder, const Value *value, DType dtype, int rank, const Sym *sizes);
MUST_CHECK Status check_range(Builder *builder, const char *name, Sym value, int64_t least, Sym most);
MUST_CHECK Status check_size(Builder *builder, const char *name, Sym value, int64_t least);

#endif
