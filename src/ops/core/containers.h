/* The ops on sequences and optionals, which the host program runs. A position counts from the end if it is
 * negative. A position out of range is a run-time error, and so is reading an absent optional. */
#ifndef TENON_OPS_CORE_CONTAINERS_H
#define TENON_OPS_CORE_CONTAINERS_H

#include "ops/ops.h"

typedef struct SequenceAttributes {
    DType dtype;
} SequenceAttributes;

typedef struct PositionAttributes {
    Sym position;
} PositionAttributes;

/* With `stacks` the axis is a new one. */
typedef struct JoinAttributes {
    int64_t axis;
    bool stacks;
} JoinAttributes;

typedef struct AbsentAttributes {
    DType dtype;
    bool sequence;
} AbsentAttributes;

/* sequence(tensors...) has SequenceAttributes.
 * sequence_insert(sequence, tensor), sequence_erase(sequence) and sequence_at(sequence) have PositionAttributes.
 * sequence_append(sequence, tensor) inserts at the end.
 * sequence_length(sequence) has no result, and binds a symbol.
 * sequence_join(sequence) has JoinAttributes. The run fails if the sequence is empty, or if the shapes do not match.
 * An op that takes a tensor out binds a symbol to each of its sizes that is ANY_SIZE in the pattern. */
extern const OpDef op_sequence, op_sequence_insert, op_sequence_append, op_sequence_erase, op_sequence_at,
    op_sequence_length, op_sequence_join;

/* optional(tensor or sequence) is present, and `absent`, with AbsentAttributes, is not.
 * optional_has(optional) has no result, and binds a symbol to 0 or 1.
 * optional_get(optional) is what it holds. */
extern const OpDef op_optional, op_absent, op_optional_has, op_optional_get;

#endif
