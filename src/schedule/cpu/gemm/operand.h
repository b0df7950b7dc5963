/* The left operand of a GEMM, which tiles read in place wherever they can. */
#ifndef TENON_SCHEDULE_CPU_GEMM_OPERAND_H
#define TENON_SCHEDULE_CPU_GEMM_OPERAND_H

#include "ops/ops.h"
#include "schedule/kernel.h"

/* A tensor in memory: the element at `index` is buffer[offset]. */
typedef struct Operand {
    const Buffer *buffer;
    Shape shape;
    Index index;
    Sym offset;
} Operand;

typedef enum {
    OPERAND_DENSE,   /* the last axis has stride 1 */
    OPERAND_STRIDED, /* it may have any if it is short, as an image's channels are */
    OPERAND_PAIRED,  /* it is dense and half as long: element i holds elements i and i + length as bfloat16s */
    OPERAND_BYTES,   /* dense uint8s; if the last axis is shorter than a word, the one before it is dense too */
    OPERAND_WORDS,   /* int32s that hold four uint8s each; each group of channels starts a new one */
    OPERAND_SHORTS,  /* int32s: word i of a group's n holds its channels i and i + n, as int16s */
    OPERAND_BLOCKS,  /* quantized to int8 by blocks: see quantized_dot.h */
} OperandForm;

enum { WORD_BYTES = 4 };

typedef struct Padding {
    const Window *window;
    Expr fill;
} Padding;

/* `value`, padded unless `padding` is NULL. It is read in place if it is a strided view of
 * memory in the right form. Otherwise a stage computes it into a temporary. */
Operand operand_locate(Kernel *kernel, const Value *value, const Padding *padding, OperandForm form);
/* `value` in place if it is a view of float32s with any strides. Otherwise it is copied, with its last two axes swapped
 * if `transposes`. */
Operand operand_locate_anywhere(Kernel *kernel, const Value *value, bool transposes);
/* Whether the channels of `value` are not contiguous, as in a channels-first image. */
bool operand_is_planar(Kernel *kernel, const Value *value);
Sym operand_stride(const Operand *operand, int axis);
/* The offset at `position`, with quotients and remainders of one number put together again where strides allow. */
Sym operand_offset(const Operand *operand, const Index *position);
/* Four 8-bit integers as an int32, the first in its low byte. */
Expr word_of_bytes(const Expr *bytes);
/* The same for the low 16 bits of two integers. */
Expr word_of_shorts(Expr low, Expr high);

#endif
