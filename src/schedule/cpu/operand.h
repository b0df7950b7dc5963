/* The left operand of a product, which tiles read in place wherever they can. */
#ifndef TENON_SCHEDULE_CPU_OPERAND_H
#define TENON_SCHEDULE_CPU_OPERAND_H

#include "ops/ops.h"
#include "schedule/kernel.h"

/* A float32 tensor in memory: the element at `index` is buffer[offset]. */
typedef struct Operand {
    const Buffer *buffer;
    Shape shape;
    Index index;
    Sym offset;
} Operand;

/* An element of a convolution's input, at a position that counts the padding; 0 in the padding. */
Expr operand_read_padded(Kernel *kernel, const Value *value, const Window *window, const Index *position);
/* `value`, padded as `window` says unless that is NULL. It is used where it lies if it is a strided view of float32
 * memory with a dense last axis. Otherwise a stage computes it into a temporary. */
Operand operand_locate(Kernel *kernel, const Value *value, const Window *window);
Sym operand_stride(const Operand *operand, int axis);
/* The offset at `position`, with quotients and remainders of one number put together again where strides allow. */
Sym operand_offset(const Operand *operand, const Index *position);

#endif
