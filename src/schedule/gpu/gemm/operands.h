/* The operands of a contraction: how they are read and rounded, and how weights lie in memory. */
#ifndef TENON_SCHEDULE_GPU_GEMM_OPERANDS_H
#define TENON_SCHEDULE_GPU_GEMM_OPERANDS_H

#include "schedule/gpu/gemm/arithmetic.h"

/* Adds a stage that stores the operand, if it costs too much to compute each time that it is read. */
void operand_prepare(Kernel *kernel, const Value *operand);
/* Packs constant weights so that neighbouring threads read neighbouring columns, for the op's own meaning to read. */
void operand_hold_weights(Kernel *kernel, const Node *node, Arithmetic arithmetic);
/* Sets the element of one side, rounded. */
void operand_read(Kernel *kernel, Contraction *contraction, Side side, const Arithmetic *arithmetic);
/* The same, from an element that the schedule has computed. */
void operand_provide(Contraction *contraction, Side side, const Arithmetic *arithmetic, Expr element);

#endif
