/* Finds the facts about a GEMM's operands that decide which algorithms and micro-kernels can compute it. */
#include "schedule/cpu/traits.h"

#include "base/integer.h"
#include "ops/constant.h"
#include "schedule/cpu/gemm/weight_only.h"
#include "schedule/cpu/winograd/winograd.h"

enum { SMALL_WEIGHT = 64 };

static unsigned traits_of_cpu(const Target *target) {
    return (target->has_vnni ? HAS_BYTE_DOT : 0) | (target->dot_features ? HAS_SIGNED_DOT : 0) |
           (target->has_byte_pairs ? HAS_BYTE_PAIRS : 0);
}

/* Goes through the int8 weights by their first axis, which for a convolution is a filter at a time. */
static void measure_bytes(Pool *pool, Gemm *gemm) {
    Tabulation table = constant_tabulation(pool, gemm->contraction.right);
    int first = gemm->contraction.node->op == &op_conv ? 1 : table.shape.rank - 1;
    int64_t length = shape_product(pool, &table.shape, first, table.shape.rank)->value, largest = 0;
    int64_t total = shape_static_count(&table.shape), piece = int_round_up(INT64_C(1) << 16, length);
    int8_t *weights = arena_alloc(pool->nodes, (size_t)piece);
    gemm->largest_sum = 1;
    for (int64_t begin = 0; begin < total; begin += piece) {
        int64_t count = int_min(piece, total - begin);
        tabulate(&table, begin, begin + count, weights);
        for (const int8_t *filter = weights; filter < weights + count; filter += length) {
            int64_t sum = 0, magnitudes = 0;
            for (int64_t i = 0; i < length; i++) {
                int64_t magnitude = filter[i] < 0 ? -filter[i] : filter[i];
                sum += filter[i];
                magnitudes += magnitude;
                largest = int_max(largest, magnitude);
            }
            gemm->largest_sum = int_max(gemm->largest_sum, UINT8_MAX * (magnitudes + int_max(sum, -sum)) / 2);
        }
    }
    gemm->traits |= largest <= SMALL_WEIGHT ? WEIGHTS_SMALL : 0;
}

/* The type that float weights were last stored in or rounded to. */
static DType exact_type(Pool *pool, const Value *weights) {
    Expr element = constant_tabulation(pool, weights).element;
    return element->op == EXPR_LOAD ? element->buffer->dtype : element->op == EXPR_CAST ? element->format : DTYPE_F32;
}

static void examine_floats(const Kernel *kernel, Gemm *gemm) {
    const Contraction *contraction = &gemm->contraction;
    const Node *node = contraction->node;
    /* A convolution reads each weight many times, so it is bound by arithmetic, and widening would slow it. */
    DType exact = node->op == &op_matmul ? exact_type(kernel->pool, contraction->right) : DTYPE_F32;
    if (contraction_has_weights(contraction) && node->op == &op_matmul)
        gemm->weight_only = weight_only_find(contraction->right);
    gemm->channel_weights = winograd_find(kernel);
    bool pairs =
        kernel->target->uses_bfloat16 && sym_is(contraction->batches, 1) && contraction->channels->value % 2 == 0;
    bool quantizes = node->op == &op_matmul && ((const MatmulAttributes *)node->attributes)->may_quantize;
    gemm->traits |= (exact == DTYPE_F16 && kernel->target->has_fma ? WEIGHTS_FLOAT16 : 0) |
                    (exact == DTYPE_BF16 ? WEIGHTS_BFLOAT16 : 0) | (pairs ? HAS_BFLOAT16 : 0) |
                    (gemm->weight_only.bits ? WEIGHTS_QUANTIZED : 0) | (quantizes ? LEFT_QUANTIZES : 0) |
                    (gemm->weight_only.bits == 4 ? WEIGHTS_4_BIT : 0);
    if (quantizes && (gemm->traits & (HAS_BYTE_PAIRS | HAS_BYTE_DOT)) == HAS_BYTE_PAIRS &&
        weight_only_is_bounded(kernel->pool, gemm))
        gemm->traits |= WEIGHTS_BOUNDED;
}

void gemm_find_traits(const Kernel *kernel, Gemm *gemm) {
    gemm->traits = traits_of_cpu(kernel->target);
    if (!contraction_has_weights(&gemm->contraction))
        return;
    gemm->traits |= WEIGHTS_CONSTANT;
    DType type = dtype_compute(gemm->contraction.node->operands[0]->dtype);
    if (type == DTYPE_F32)
        examine_floats(kernel, gemm);
    else if (type == DTYPE_U8 && !kernel->target->dot_features) /* which need no such facts */
        measure_bytes(kernel->pool, gemm);
}
