/* Describes an attention kernel, and chooses its algorithm. */
#include "schedule/gpu/attention/attention.h"

#include "ops/ops.h"
#include "schedule/gpu/gemm/operands.h"
#include "schedule/gpu/schedule.h"
#include "schedule/softmax.h"

static const Value *first_reduced(const Kernel *kernel, const Node *matmul) {
    const Node *const *node = kernel->nodes.at;
    while (dtype_compute((*node)->results[0]->dtype) != DTYPE_F32 ||
           !kernel_reduces(kernel, (*node)->results[0], matmul))
        node++;
    return (*node)->results[0];
}

/* A 16-bit model often takes its softmax in float32. The second matmul rounds its weights anyway. */
static const Value *before_rounding(const Value *weights) {
    bool narrows = value_producer(weights, &op_cast) || value_producer(weights, &op_demote);
    return narrows && dtype_is_half(weights->dtype) ? weights->node->operands[0] : weights;
}

void gpu_schedule_attention(Kernel *kernel, const Node *first) {
    Pool *pool = kernel->pool;
    const Node *second = kernel->contraction;
    Attention a = {kernel, contraction_squeeze(contraction_of_matmul(pool, first, true)),
                   contraction_squeeze(contraction_of_matmul(pool, second, true)), arithmetic_choose(kernel, first),
                   .masked = first_reduced(kernel, first)};
    if (arithmetic_choose(kernel, second).formats[LEFT] != a.arithmetic.formats[LEFT])
        a.arithmetic = (Arithmetic){{DTYPE_F32, DTYPE_F32}, DTYPE_F32, false};
    operand_prepare(kernel, first->operands[LEFT]);
    operand_prepare(kernel, first->operands[RIGHT]);
    operand_prepare(kernel, second->operands[RIGHT]);
    operand_read(kernel, &a.scores, LEFT, &a.arithmetic);
    operand_read(kernel, &a.scores, RIGHT, &a.arithmetic);
    operand_read(kernel, &a.mixing, RIGHT, &a.arithmetic);
    a.masking = kernel_epilogue(kernel, first, a.masked, &a.scores.result, a.scores.column);
    a.destination = destination_of_result(kernel, &a.mixing);
    if (softmax_operand(before_rounding(second->operands[LEFT])) != a.masked)
        gpu_attention_by_rows(&a);
    else if (!gpu_attention_in_registers(&a))
        gpu_attention_in_shared_memory(&a);
}
